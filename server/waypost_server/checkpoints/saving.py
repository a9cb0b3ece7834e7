"""Copies the uncommitted work that a call's discards reach, within the limits of size and time."""

import asyncio
import os
import stat
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from waypost_server.checkpoints import contents
from waypost_server.checkpoints.authorship import Authorship
from waypost_server.checkpoints.discards import Discard
from waypost_server.checkpoints.records import SavedCheckout, SavedFile, SavedStash, Version
from waypost_server.checkpoints.scopes import Scopes
from waypost_server.checkpoints.storage import Storage
from waypost_server.checkpoints.uncommitted import (
    FileState,
    Uncommitted,
    changes_in,
    find_uncommitted,
    newly_ignored,
    recent_heads,
)
from waypost_server.sessions.edit_scope import within
from waypost_server.sessions.session_config import find_repository
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.repository import Repository

MAX_BYTES = 100 * 2**20
MAX_FILES = 5000
MAX_CHECKOUTS = 16


class _Candidate(NamedTuple):
    file: SavedFile
    state: FileState
    status: os.stat_result | None

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        """Puts first the person's, then what is surely reached, the tracked and the small."""
        size = self.status.st_size if self.status else 0
        return self.file.origins == [], self.file.only_if_gone, not self.state.tracked, size


@dataclass
class Saving:
    """The taking of one checkpoint. What does not fit is recorded as unsaved."""

    storage: Storage
    id: str
    authorship: Authorship
    earlier_files: Callable[[Repository], Awaitable[set[str]]]
    """Gives the files that a checkout is known to have had when the turn began."""
    deadline: float
    """When copying stops, by the monotonic clock."""
    bytes_left: int = MAX_BYTES
    files_left: int = MAX_FILES

    async def save(self, scopes: Scopes) -> list[SavedCheckout]:
        """Returns the checkouts in which something is at stake."""
        saved, waiting, seen = [], list(scopes.items()), set(scopes)
        while waiting:
            repository, discards = waiting.pop(0)
            of_files = [each for each in discards if each.kind != "stash"]
            checkout = SavedCheckout(
                root=escape_path(repository.root), common=escape_path(repository.common)
            )
            found, heads = await asyncio.gather(
                find_uncommitted(repository.root, _relative(repository.root, discards)),
                recent_heads(repository.root),
            )
            checkout.head, checkout.reflog = found.head, [*heads]
            checkout.files = await self._files(repository, found, of_files)
            if entries := {each.entry for each in discards if each.kind == "stash"}:
                for number, (commit, subject) in enumerate((await repository.stash()).items()):
                    if entries & {number, None}:
                        checkout.stashes.append(await self._stash(repository, commit, subject))
            if checkout.files or checkout.stashes:
                saved.append(checkout)
            for inner, reaching in _nested(repository.root, found, of_files):
                if inner not in seen and len(seen) < MAX_CHECKOUTS:
                    seen.add(inner)
                    waiting.append((inner, reaching))
        return saved

    async def _files(
        self, repository: Repository, found: Uncommitted, discards: list[Discard]
    ) -> list[SavedFile]:
        candidates, root, ignored = [], repository.root, set()
        if any(map(_may_reach_ignored, discards)):
            ignored = await newly_ignored(root, found) - found.files.keys()
        files = dict.fromkeys(ignored, FileState(untracked=True)) | found.files
        has_untracked = any(not state.tracked for state in files.values())
        earlier = await self.earlier_files(repository) if has_untracked else set()
        for number, (path, state) in enumerate(files.items()):
            if candidate := self._candidate(root, path, state, discards, path in earlier):
                candidate.file.only_if_gone |= path in ignored
                candidates.append(candidate)
            if not number % 200:
                await asyncio.sleep(0)
        candidates.sort(key=lambda candidate: candidate.rank)
        await asyncio.to_thread(self._copy, repository.root, candidates)
        for file, state, _ in candidates:
            if state.staged and state.edited and (room := self._room()):
                content = await repository.git.run(
                    "cat-file", "blob", state.staged.blob, limit=room
                )
                if len(content) <= room:
                    file.staged = Version(blob=self._add(content), mode=state.staged.mode)
        return [
            file
            for file, state, _ in candidates
            if file.staged or file.unsaved or not contents.is_same(file.disk, state.committed)
        ]

    def _candidate(
        self, root: Path, path: str, state: FileState, discards: list[Discard], existed: bool
    ) -> _Candidate | None:
        place = on_disk(root, path)
        # After `git rm --cached`, a file is both in the commit and untracked.
        spared = "tracked" if not state.tracked else None if state.untracked else "untracked"
        around = [each for each in discards if within(str(place), each.path)]
        reaching = [each for each in around if each.kind != spared]
        if not reaching and not any(each.follows_change for each in around):
            return None
        certain = any(
            each.exact and (state.tracked or each.kind != "overwritten" or each.path == str(place))
            for each in reaching
        )
        by_name = any(each.kind == "removed" and each.path == str(place) for each in reaching)
        origins = self.authorship.origins(
            place, tracked=state.tracked, by_name=by_name, existed=existed
        )
        if origins and state.committed and state.committed.blob in origins:
            origins = []
        file = SavedFile(path=path, certain=certain, only_if_gone=not reaching, origins=origins)
        return _Candidate(file, state, contents.file_status(place))

    def _copy(self, root: Path, candidates: list[_Candidate]) -> None:
        for file, _, status in candidates:
            if not status:
                continue
            if status.st_size < self._room():
                with suppress(PermissionError, FileNotFoundError):
                    content = contents.read_content(on_disk(root, file.path), status)
                    mode = stat.S_IFMT(status.st_mode) | status.st_mode & 0o777
                    file.disk = Version(blob=self._add(content), mode=mode)
            if not file.disk:
                file.unsaved = contents.stamp(status)

    async def _stash(self, repository: Repository, commit: str, subject: str) -> SavedStash:
        git, stash = repository.git, SavedStash(commit=commit, subject=subject)
        revisions, room = [commit, f"^{commit}^"], self._room()
        if not room:
            return stash
        asked = "\n".join([*revisions, ""]).encode()
        changes, pack = await asyncio.gather(
            changes_in(repository.root, revisions),
            git.run("pack-objects", "-q", "--revs", "--stdout", stdin=asked, limit=room),
        )
        stash.pack = self._add(pack) if len(pack) <= room else None
        stash.theirs = {}
        # The first word on a file is that of the stash's own commit against its base.
        for path, old, new in reversed(changes):
            stash.theirs[path] = new
            if self.authorship.wrote(on_disk(repository.root, path), new, old):
                del stash.theirs[path]
        return stash

    def _room(self) -> int:
        """Returns the size of the largest file that can still be saved."""
        if self.files_left <= 0 or time.monotonic() > self.deadline:
            return 0
        return min(self.bytes_left, contents.MAX_FILE_BYTES + 1)

    def _add(self, content: bytes) -> str:
        self.bytes_left -= len(content)
        self.files_left -= 1
        return self.storage.add_blob(self.id, content)


def _may_reach_ignored(discard: Discard) -> bool:
    return discard.follows_change and discard.kind == "untracked"


def _relative(root: Path, discards: list[Discard]) -> list[str]:
    """Returns the paths to ask git about. None at all stands for the whole checkout."""
    paths = {Path(each.path).relative_to(root) for each in discards}
    whole = Path() in paths or any(map(_may_reach_ignored, discards))
    return [] if whole else [*map(escape_path, paths)]


def _nested(
    root: Path, found: Uncommitted, discards: list[Discard]
) -> Iterator[tuple[Repository, list[Discard]]]:
    for path in found.nested:
        folder = on_disk(root, path)
        reaching = [each for each in discards if each.nested and within(str(folder), each.path)]
        if reaching and (inner := find_repository(str(folder))) and inner.root == folder:
            yield inner, [d._replace(path=str(folder), kind="overwritten") for d in reaching]
