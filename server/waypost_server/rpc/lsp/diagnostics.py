"""Publishes the marks of each checkout's latest review as diagnostics, while they hold."""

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
from waypost_protocol.reviews import Review
from waypost_server.guard.safe_text import printable
from waypost_server.rpc.lsp import finding_positions
from waypost_server.rpc.lsp.editor_client import EditorClient, folder_of
from waypost_server.rpc.lsp.marks import Mark, finding_marks, proof_marks
from waypost_server.tasks.lifecycle import UNFINISHED
from waypost_server.workspace.git import GitError
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import MIB

SOURCE = "waypost"
# Agents and git change files behind the editor's back. Only files with marks are looked at.
POLL_SECONDS = 1.0
MAX_REVIEWS_LOADED = 100

Stamp = tuple[int, int] | None


@dataclass(frozen=True)
class MarkedFile:
    """A file with marks. Content is None where it is absent or too large."""

    review: Review
    name: str
    """From the checkout's root."""
    path: Path
    marks: list[Mark]
    base: bytes | None
    reviewed: bytes | None
    reflog_path: Path | None
    """HEAD's reflog, for a review with no open task: a commit of the file leaves that behind."""

    def stamp(self) -> tuple[Stamp, Stamp]:
        return _stamp(self.path), _stamp(self.reflog_path) if self.reflog_path else None

    def has_head_moved(self) -> bool:
        _, reflog = self.stamp()
        return reflog is not None and reflog[0] > self.review.started_at.timestamp() * 1e9

    def diagnostics(self, codec: PositionCodec) -> Iterator[types.Diagnostic]:
        file, present = _stamp(self.path), None
        if file and file[1] <= MIB:
            with suppress(OSError):
                present = self.path.read_bytes()
        if present is None or self.reviewed is None:
            if present == self.reviewed:
                yield from (self._diagnostic(m, finding_positions.FILE_START) for m in self.marks)
            return
        then, now = finding_positions.lines_of(self.reviewed), finding_positions.lines_of(present)
        if now != then and self.base is not None and now == finding_positions.lines_of(self.base):
            return
        for mark in self.marks:
            # What was removed from the end of a file is reported past that end.
            line, count = min(mark.line or 0, len(then)), mark.line_count
            rows = finding_positions.present_rows(then, now, line - 1, count) if line else (0, 0)
            if rows:
                first, last = (finding_positions.line_range(now, row, codec) for row in rows)
                yield self._diagnostic(mark, types.Range(first.start, last.end))

    def _diagnostic(self, mark: Mark, span: types.Range) -> types.Diagnostic:
        finding = {"findingId": mark.finding_id} if mark.finding_id else {}
        return types.Diagnostic(
            span,
            printable(mark.message),
            mark.severity,
            code=mark.code,
            source=SOURCE,
            data={"reviewId": self.review.id, **finding},
        )


class Diagnostics:
    def __init__(self, editor: EditorClient) -> None:
        self._editor = editor
        self._latest: dict[str, Review] = {}
        self._files: dict[str, list[MarkedFile]] = {}
        """Both by checkout."""
        self._published: dict[str, list[types.Diagnostic]] = {}
        self._refresh_due = asyncio.Event()

    def request_refresh(self) -> None:
        self._refresh_due.set()

    def at(self, asked: types.CodeActionParams) -> list[types.Diagnostic]:
        """Returns those on these lines, and those that unsaved edits have moved there."""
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

    async def reload(self) -> None:
        """Starts afresh from what is stored, for the folders that the editor has now."""
        reviews = self._editor.services.reviews
        found, _ = await reviews.page(None, None, MAX_REVIEWS_LOADED)
        for folder in {folder_of(place) for place in self._editor.paths()}:
            with suppress(Refusal, OSError):
                repository = await Repository.find(folder)
                found += (await reviews.page(str(repository.common), None, MAX_REVIEWS_LOADED))[0]
        self._latest, self._files = {}, {}
        for review in sorted(found, key=lambda review: review.started_at, reverse=True):
            if review.cwd not in self._latest and await self._editor.concerns(review):
                await self.add_review(review)
        self.request_refresh()

    async def add_review(self, review: Review) -> None:
        if review.state != "done" or review.kind not in ("node", "completion"):
            return
        known = self._latest.get(review.cwd)
        if not known or known.started_at <= review.started_at:
            self._latest[review.cwd] = review
            self._files[review.cwd] = await self._marked_files(review)
            self.request_refresh()

    async def reload_task(self, task_id: str) -> None:
        """Reads the task's reviews again: its acceptance or end does not name them."""
        reviews = self._editor.services.reviews
        for review in list(self._latest.values()):
            if review.task_id == task_id and self._files[review.cwd]:
                # A person's acceptance waives the findings after its event, within this turn.
                async with reviews.waivers.lock(task_id):
                    present = await reviews.get(review.id)
                await self.add_review(present)

    async def keep_current(self) -> None:
        """Publishes again whenever a review or a file with marks changes."""
        codec, seen = self._editor.server.workspace.position_codec, None
        is_settled = True
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS if any(self._files.values()) else None):
                    await self._refresh_due.wait()
            stamps = [file.stamp() for files in self._files.values() for file in files]
            if self._refresh_due.is_set() or stamps != seen or not is_settled:
                self._refresh_due.clear()
                # Git writes its log before it moves HEAD, so each change gets a second look.
                seen, is_settled = stamps, stamps == seen
                checkouts = list(self._files.values())
                open_files = [
                    file for files in checkouts for file in await self._uncommitted(files)
                ]
                self._publish(await asyncio.to_thread(_by_path, open_files, codec))

    async def _uncommitted(self, files: list[MarkedFile]) -> list[MarkedFile]:
        """Leaves out the files that were committed. A stash or a new branch moves HEAD too."""
        if not files or not files[0].has_head_moved():
            return files
        try:
            repository = await Repository.find(Path(files[0].review.cwd))
            snapshots, head = (
                self._editor.services.snapshots.of(repository),
                await repository.head(),
            )
            committed = await snapshots.read(head, [file.name for file in files]) if head else {}
        except (Refusal, GitError, OSError):
            return []
        return [file for file in files if committed.get(file.name) == file.base]

    def _publish(self, found: dict[Path, list[types.Diagnostic]]) -> None:
        before = self._published
        self._published = {self._editor.uri(path): items for path, items in found.items()}
        for uri in {**before, **self._published}:
            if (items := self._published.get(uri, [])) != before.get(uri):
                params = types.PublishDiagnosticsParams(uri, items)
                self._editor.server.text_document_publish_diagnostics(params)

    async def _marked_files(self, review: Review) -> list[MarkedFile]:
        services = self._editor.services
        marks, hints = (
            [*finding_marks(review)],
            [*proof_marks(review.proof)] if review.proof else [],
        )
        if not (marks or hints) or not review.base or not review.tree:
            return []
        state = (await services.tasks.get(review.task_id)).state if review.task_id else None
        if state and state not in UNFINISHED:
            # A pass ends the task, which is just when its hints are of use.
            marks, hints = [], hints if state == "complete" else []
        by_path: dict[str, list[Mark]] = defaultdict(list)
        for mark in (*marks, *hints):
            by_path[mark.path].append(mark)
        if not by_path:
            return []
        try:
            repository = await Repository.find(Path(review.cwd))
            snapshots = services.snapshots.of(repository)
            base = await snapshots.read(review.base, list(by_path))
            tree = await snapshots.read(review.tree, list(by_path))
            reflog = await repository.git.text("rev-parse", "--git-path", "logs/HEAD")
        except (Refusal, GitError, OSError):
            return []
        reflog_path = None if state in UNFINISHED else repository.root / reflog
        return [
            MarkedFile(
                review,
                path,
                repository.root / path,
                found,
                base.get(path),
                tree.get(path),
                reflog_path,
            )
            for path, found in by_path.items()
        ]


def _by_path(files: list[MarkedFile], codec: PositionCodec) -> dict[Path, list[types.Diagnostic]]:
    return {file.path: found for file in files if (found := list(file.diagnostics(codec)))}


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    # Reading a pipe would never end.
    return (status.st_mtime_ns, status.st_size) if S_ISREG(status.st_mode) else None
