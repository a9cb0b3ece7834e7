"""Adds the blind tests that passed to work that has passed, and has the two reviewed together.

They join no sooner, since work that is sent back would show them to its worker. And they cannot
stop it: if it does not pass with them, they leave again, and it is accepted as it was.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from waypost_protocol.reviews import Review
from waypost_server.reviews import verdict
from waypost_server.reviews.blind import sources
from waypost_server.reviews.blind.trials import forget_bytecode, is_inside
from waypost_server.reviews.context import FilesMoved
from waypost_server.reviews.evidence import BlindTestResult, Evidence, note
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.record import ReviewProgress
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import listed
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.tree_changes import changed_paths

Gather = Callable[[], Awaitable[Evidence]]


class NotKept(Exception):
    """Its message says why, in a sentence."""


@dataclass
class Keeping:
    review: Review
    spec: ReviewSpec
    workdir: Workdir
    progress: ReviewProgress
    _files: dict[str, str] = field(default_factory=dict)
    _obstacles: dict[str, str] = field(default_factory=dict)
    """Why a file does not join, by its path."""

    async def run(self, evidence: Evidence, gather_again: Gather) -> Evidence:
        """Returns the evidence on the tree that the verdict is to be about."""
        task, results = self.spec.task, evidence.blind_tests
        passed = [each for each in results if each.test.state == "passed"]
        if not (task and task.keep_blind_tests and passed):
            return evidence
        if verdict.decide(self.spec, evidence).verdict != "pass":
            return evidence
        await asyncio.to_thread(self._choose_files, passed)
        if self._files:
            evidence = await self._join(gather_again) or evidence
        reasons = dict.fromkeys(self._obstacles.values())
        notes = [note("blindTestsNotKept", f"Some blind tests were not kept. {r}") for r in reasons]
        evidence = replace(evidence, blind_tests=list(map(self._ended, results))) + Evidence(notes)
        self.progress.show(evidence)
        return evidence

    def _choose_files(self, passed: Sequence[BlindTestResult]) -> None:
        """Cuts each file down to its tests that passed."""
        root = self.workdir.root
        for path, written in {each.test.path: each.file for each in passed}.items():
            names = [each.test.name for each in passed if each.test.path == path]
            text, file = sources.with_only(path, written, names), on_disk(root, path)
            is_taken = file.is_symlink() or (file.exists() and not _holds(file, text))
            if is_taken or not is_inside(root, path):
                self._obstacles[path] = "The work has a file of the same name."
            else:
                self._files[path] = text

    async def _join(self, gather_again: Gather) -> Evidence | None:
        review = self.review
        judged = review.tree, review.changes, review.change_count
        await self.progress.emit("stage", "Adding the blind tests that passed, and checking again")
        try:
            with self._in_workdir():
                evidence = await gather_again()
                await self._require_pass(judged[0] or "", evidence)
                return evidence
        except NotKept as obstacle:
            why = str(obstacle)
        except (FilesMoved, ReviewFault, OSError) as obstacle:
            why = f"The work could not be checked with them: {obstacle}"
        self._obstacles |= dict.fromkeys(self._files, why)
        review.tree, review.changes, review.change_count = judged
        return None

    async def _require_pass(self, judged: str, evidence: Evidence) -> None:
        """Raises NotKept unless the tree is the judged one with the files, and passes."""
        snapshots, tree = self.workdir.snapshots, self.review.tree or ""
        changed = await changed_paths(snapshots, judged, tree)
        if others := sorted(changed.difference(self._files, self.workdir.artifacts)):
            raise NotKept(f"{listed(others)} changed meanwhile.")
        if len(await snapshots.object_ids(tree, list(self._files))) < len(self._files):
            raise NotKept("Git ignores their files.")
        if (decision := verdict.decide(self.spec, evidence)).verdict != "pass":
            raise NotKept(f"With them, the work would not pass: {decision.summary}")

    @contextmanager
    def _in_workdir(self) -> Iterator[None]:
        """Writes the files. Any exception removes them, unless somebody has edited one."""
        files = {on_disk(self.workdir.root, path): text for path, text in self._files.items()}
        folders = {folder for file in files for folder in file.parents if not folder.exists()}
        try:
            for file, text in files.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, "utf-8", newline="")
            self.workdir.forget_snapshot()
            yield
        except BaseException:
            for file in (file for file, text in files.items() if _holds(file, text)):
                file.unlink()
                forget_bytecode(file)
            for folder in sorted(folders, reverse=True):
                with suppress(OSError):
                    folder.rmdir()
            self.workdir.forget_snapshot()
            raise

    def _ended(self, result: BlindTestResult) -> BlindTestResult:
        if result.test.state != "passed":
            return result
        why = self._obstacles.get(result.test.path)
        update = {"reason": why} if why else {"state": "kept", "is_shown": True}
        return replace(result, test=result.test.model_copy(update=update))


def _holds(file: Path, text: str) -> bool:
    return file.is_file() and file.read_bytes() == text.encode()
