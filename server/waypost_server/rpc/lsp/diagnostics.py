"""Findings on their lines. A checkout shows its latest verdict, for as long as that holds."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace.position_codec import PositionCodec

from waypost_protocol.errors import Refusal
from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Review
from waypost_server.guard.excerpts import printable
from waypost_server.rpc.lsp import anchors
from waypost_server.rpc.lsp.window import Window, folder_of
from waypost_server.tasks.lifecycle import UNFINISHED
from waypost_server.workspace.git import GitError
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import MIB

SOURCE = "waypost"
# Agents and git change files behind the editor's back. Only files with findings are looked at.
LOOK_SECONDS = 1.0
REVIEWS_RECALLED = 100

Stamp = tuple[int, int] | None


@dataclass(frozen=True)
class Marked:
    """A file with findings. Content is None where it is absent or too large."""

    review: Review
    name: str
    """From the checkout's root."""
    path: Path
    findings: list[Finding]
    base: bytes | None
    reviewed: bytes | None
    history: Path | None
    """HEAD's reflog, for a review with no task: a commit of the file leaves that behind."""

    def stamp(self) -> tuple[Stamp, Stamp]:
        return _stamp(self.path), _stamp(self.history) if self.history else None

    def has_head_moved(self) -> bool:
        _, history = self.stamp()
        return history is not None and history[0] > self.review.started_at.timestamp() * 1e9

    def diagnostics(self, codec: PositionCodec) -> Iterator[types.Diagnostic]:
        file, present = _stamp(self.path), None
        if file and file[1] <= MIB:
            with suppress(OSError):
                present = self.path.read_bytes()
        if present is None or self.reviewed is None:
            if present == self.reviewed:
                yield from (self._diagnostic(f, anchors.FILE_START) for f in self.findings)
            return
        then, now = anchors.lines_of(self.reviewed), anchors.lines_of(present)
        if now != then and self.base is not None and now == anchors.lines_of(self.base):
            return
        for finding in self.findings:
            # What was removed from the end of a file is reported past that end.
            line = min(finding.line or 0, len(then))
            if (index := anchors.follow(then, now, line - 1) if line else 0) is not None:
                yield self._diagnostic(finding, anchors.span(now, index, codec))

    def _diagnostic(self, finding: Finding, span: types.Range) -> types.Diagnostic:
        severity = types.DiagnosticSeverity
        return types.Diagnostic(
            span,
            printable(finding.message),
            severity.Error if finding.blocking else severity.Information,
            code=finding.rule,
            source=SOURCE,
            data={"reviewId": self.review.id, **({"findingId": finding.id} if finding.id else {})},
        )


class Diagnostics:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._latest: dict[str, Review] = {}
        self._marked: dict[str, list[Marked]] = {}
        """Both by checkout."""
        self._published: dict[str, list[types.Diagnostic]] = {}
        self._due = asyncio.Event()

    def look_again(self) -> None:
        self._due.set()

    def at(self, asked: types.CodeActionParams) -> list[types.Diagnostic]:
        """Those on these lines, and those that the editor shows there after unsaved edits."""
        path, span = to_fs_path(asked.text_document.uri), asked.range
        shown = [(each.source, each.message, each.data) for each in asked.context.diagnostics]
        return [
            diagnostic
            for published, diagnostics in self._published.items()
            if to_fs_path(published) == path
            for diagnostic in diagnostics
            if span.start.line <= diagnostic.range.start.line <= span.end.line
            or (SOURCE, diagnostic.message, diagnostic.data) in shown
        ]

    async def recall(self) -> None:
        """Start afresh from what is stored, for the folders that the window has now."""
        reviews = self._window.services.reviews
        found, _ = await reviews.page(None, None, REVIEWS_RECALLED)
        for folder in {folder_of(place) for place in self._window.places()}:
            with suppress(Refusal, OSError):
                repository = await Repository.find(folder)
                found += (await reviews.page(str(repository.common), None, REVIEWS_RECALLED))[0]
        self._latest, self._marked = {}, {}
        for review in sorted(found, key=lambda review: review.started_at, reverse=True):
            if review.cwd not in self._latest and await self._window.concerns(review):
                await self.take(review)
        self.look_again()

    async def take(self, review: Review) -> None:
        if review.state != "done" or review.kind not in ("node", "completion"):
            return
        known = self._latest.get(review.cwd)
        if not known or known.started_at <= review.started_at:
            self._latest[review.cwd] = review
            self._marked[review.cwd] = await self._mark(review)
            self.look_again()

    async def reconsider(self, task_id: str) -> None:
        """A task that was accepted or ended says so with no word of its last review."""
        reviews = self._window.services.reviews
        for review in list(self._latest.values()):
            if review.task_id == task_id and self._marked[review.cwd]:
                # A person's acceptance waives the findings after its event, within this turn.
                async with reviews.waivers.lock(task_id):
                    present = await reviews.get(review.id)
                await self.take(present)

    async def keep_current(self) -> None:
        codec, seen = self._window.server.workspace.position_codec, None
        is_settled = True
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS if any(self._marked.values()) else None):
                    await self._due.wait()
            marked = [file for files in self._marked.values() for file in files]
            stamps = [file.stamp() for file in marked]
            if self._due.is_set() or stamps != seen or not is_settled:
                self._due.clear()
                # Git writes its log before it moves HEAD, so each change gets a second look.
                seen, is_settled = stamps, stamps == seen
                checkouts = list(self._marked.values())
                standing = [file for files in checkouts for file in await self._uncommitted(files)]
                self._publish(await asyncio.to_thread(_by_path, standing, codec))

    async def _uncommitted(self, files: list[Marked]) -> list[Marked]:
        """A stash, a new branch or a commit of other files moves HEAD too, and settles nothing."""
        if not files or not files[0].has_head_moved():
            return files
        try:
            repository = await Repository.find(Path(files[0].review.cwd))
            snapshots, head = (
                self._window.services.snapshots.of(repository),
                await repository.head(),
            )
            committed = await snapshots.read(head, [file.name for file in files]) if head else {}
        except (Refusal, GitError):
            return []
        return [file for file in files if committed.get(file.name) == file.base]

    def _publish(self, found: dict[Path, list[types.Diagnostic]]) -> None:
        before = self._published
        self._published = {self._window.uri(path): items for path, items in found.items()}
        for uri in {**before, **self._published}:
            if (items := self._published.get(uri, [])) != before.get(uri):
                params = types.PublishDiagnosticsParams(uri, items)
                self._window.server.text_document_publish_diagnostics(params)

    async def _mark(self, review: Review) -> list[Marked]:
        services = self._window.services
        by_path: dict[str, list[Finding]] = defaultdict(list)
        for finding in review.findings:
            if (
                finding.path
                and not finding.waived
                and not (finding.blocking and review.accepted_at)
            ):
                by_path[finding.path].append(finding)
        if not by_path or not review.base or not review.tree:
            return []
        if review.task_id and (await services.tasks.get(review.task_id)).state not in UNFINISHED:
            return []
        try:
            repository = await Repository.find(Path(review.cwd))
            snapshots = services.snapshots.of(repository)
            base = await snapshots.read(review.base, list(by_path))
            tree = await snapshots.read(review.tree, list(by_path))
            reflog = await repository.git.text("rev-parse", "--git-path", "logs/HEAD")
        except (Refusal, GitError):
            return []
        history = None if review.task_id else repository.root / reflog
        return [
            Marked(
                review, path, repository.root / path, found, base.get(path), tree.get(path), history
            )
            for path, found in by_path.items()
        ]


def _by_path(marked: list[Marked], codec: PositionCodec) -> dict[Path, list[types.Diagnostic]]:
    return {file.path: found for file in marked if (found := list(file.diagnostics(codec)))}


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    # Reading a pipe would never end.
    return (status.st_mtime_ns, status.st_size) if S_ISREG(status.st_mode) else None
