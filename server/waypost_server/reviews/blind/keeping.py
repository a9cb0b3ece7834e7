"""Adds the blind tests that passed to work that has passed, and has the two reviewed together.

They join no sooner, since work that is sent back would show them to its worker. And they cannot
stop it: if it does not pass with them, they leave again, and it is accepted as it was.
"""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.reviews import verdict
from waypost_server.reviews.blind import sources
from waypost_server.reviews.blind.trials import forget_bytecode, is_inside
from waypost_server.reviews.evidence import BlindTestResult, Evidence, note
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks import blind_tests, landing_status
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import listed
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.tree_changes import changed_paths

Gather = Callable[[], Awaitable[tuple[Review, Evidence]]]


class NotKept(Exception):
    """Its message says why, in a sentence."""


async def withdraw(task: Task | None, workdir: Workdir) -> None:
    """Removes the files that a review wrote and then reached no verdict on, as after a crash."""
    written = task.internal.blind_tests if isinstance(task, TaskRecord) else None
    if written and written.joining:
        files = {on_disk(workdir.root, path): digest for path, digest in written.joining.items()}
        await asyncio.to_thread(_remove, (f for f in files if _digest_of(f) == files[f]))
        workdir.forget_snapshot()


@dataclass
class Joining:
    review: Review
    spec: ReviewSpec
    workdir: Workdir
    tasks: Tasks
    _files: dict[str, str] = field(default_factory=dict)
    _obstacles: dict[str, str] = field(default_factory=dict)
    """Why a file does not join, by its path."""

    async def run(self, evidence: Evidence, gather_again: Gather) -> Evidence:
        """Returns the evidence on the tree that the verdict is to be about."""
        task, results = self.spec.task, evidence.blind_tests
        passed = [each for each in results if each.test.state == "passed" and not each.test.reason]
        # What is being landed was accepted as it is.
        if not (task and task.keep_blind_tests and passed) or landing_status.has_begun(task):
            return evidence
        if verdict.decide(self.spec, evidence).verdict != "pass":
            return evidence
        await asyncio.to_thread(self._choose_files, passed)
        if self._files:
            evidence = await self._join(task, gather_again) or evidence
        reasons = dict.fromkeys(self._obstacles.values())
        notes = [note("blindTestsNotKept", f"Some blind tests were not kept. {r}") for r in reasons]
        ended = [self._ended(each) if each in passed else each for each in results]
        return replace(evidence, blind_tests=ended) + Evidence(notes)

    def _choose_files(self, passed: Sequence[BlindTestResult]) -> None:
        """Cuts each file down to its tests that passed. The worker may have that very file."""
        root = self.workdir.root
        for path, written in {each.test.path: each.file for each in passed}.items():
            names = [each.test.name for each in passed if each.test.path == path]
            text, file = sources.with_only(path, written, names), on_disk(root, path)
            if is_inside(root, path) and not file.is_symlink() and not file.exists():
                self._files[path] = text
            elif _digest_of(file) != _digest(text.encode()):
                self._obstacles[path] = "The work has a file of the same name."

    async def _join(self, task: Task, gather_again: Gather) -> Evidence | None:
        files = {on_disk(self.workdir.root, path): text for path, text in self._files.items()}
        folders = {folder for file in files for folder in file.parents if not folder.exists()}
        digests = {path: _digest(text.encode()) for path, text in self._files.items()}
        await self.tasks.change(task.id, partial(blind_tests.begin_joining, digests=digests))
        try:
            for file, text in files.items():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, "utf-8", newline="")
            self.workdir.forget_snapshot()
            joined, evidence = await gather_again()
            await self._require_pass(joined.tree or "", evidence)
        except BaseException as obstacle:
            _remove(files, folders)
            self.workdir.forget_snapshot()
            if not isinstance(obstacle, NotKept | ReviewFault | OSError):
                raise
            cause = "" if isinstance(obstacle, NotKept) else "They could not be checked: "
            self._obstacles |= dict.fromkeys(self._files, f"{cause}{obstacle}")
            return None
        review = self.review
        review.tree, review.changes = joined.tree, joined.changes
        review.change_count = joined.change_count
        return evidence

    async def _require_pass(self, tree: str, evidence: Evidence) -> None:
        """Raises NotKept unless the tree is the judged one with the files, and passes."""
        snapshots = self.workdir.snapshots
        changed = await changed_paths(snapshots, self.review.tree or "", tree)
        if others := sorted(changed.difference(self._files, self.workdir.artifacts)):
            raise NotKept(f"{listed(others)} changed meanwhile.")
        if not changed.issuperset(self._files):
            raise NotKept("Git ignores their files.")
        if (decision := verdict.decide(self.spec, evidence)).verdict != "pass":
            raise NotKept(f"With them, the work would not pass: {decision.summary}")

    def _ended(self, result: BlindTestResult) -> BlindTestResult:
        why = self._obstacles.get(result.test.path)
        return result.now("passed" if why else "kept", why)


def _remove(files: Iterable[Path], folders: Iterable[Path] = ()) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()
        forget_bytecode(file)
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # it holds something else by now
            folder.rmdir()


def _digest_of(file: Path) -> str | None:
    return _digest(file.read_bytes()) if file.is_file() else None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
