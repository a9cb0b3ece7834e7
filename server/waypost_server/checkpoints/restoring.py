"""Brings a checkpoint back, after saving what that replaces in a checkpoint that undoes it.

A file is replaced only if git or a checkpoint has its content. Otherwise it stays as it is, and
the saved version is written beside it.
"""

import asyncio
import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from waypost_protocol.methods.checkpoint import RestoredItem
from waypost_server.checkpoints import contents
from waypost_server.checkpoints.records import (
    SavedCheckout,
    SavedFile,
    SavedStash,
    StoredCheckpoint,
    Version,
)
from waypost_server.checkpoints.storage import Storage
from waypost_server.checkpoints.uncommitted import find_uncommitted
from waypost_server.workspace import caller, commit_settings
from waypost_server.workspace.git import Git, GitError, escape_path
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.repository import Repository

MAX_NAME_BYTES = 200


class _Write(NamedTuple):
    place: Path
    version: Version | None
    """None deletes the file."""
    item: RestoredItem


@dataclass
class Restoring:
    storage: Storage
    checkpoint: StoredCheckpoint
    undo: StoredCheckpoint
    """Empty at first, with a folder of its own."""
    items: list[RestoredItem] = field(default_factory=list)
    head_moved: bool = False

    async def restore(self) -> None:
        writes: list[_Write] = []
        for checkout in self.checkpoint.checkouts:
            clean = await self._clean_files(checkout) if checkout.files else set()
            writes += await asyncio.to_thread(self._plan, checkout, clean)
        if self.undo.checkouts:
            await asyncio.to_thread(self.storage.write, self.undo)
        await asyncio.to_thread(self._write_all, writes)
        for checkout in self.checkpoint.checkouts:
            for stash in reversed(checkout.stashes):
                self.items.append(await self._restore_stash(checkout, stash))

    async def _clean_files(self, checkout: SavedCheckout) -> set[str]:
        """Returns the files whose content is committed."""
        root = checkout.folder
        if not (root / ".git").exists():
            return set()
        found, tracked = await asyncio.gather(
            find_uncommitted(root), Git.at(root).records("ls-files", "-z")
        )
        self.head_moved |= found.head != checkout.head
        return set(map(escape_path, tracked)) - found.files.keys()

    def _plan(self, checkout: SavedCheckout, clean: set[str]) -> list[_Write]:
        root, writes = checkout.folder, []
        deleted: set[Path] = set()
        # Deletions come first, since a folder may need the name of a file.
        for file in sorted(checkout.files, key=lambda file: (bool(file.disk), file.path)):
            place = on_disk(root, file.path)
            blocked = _obstacle(root, place, deleted)
            now = None if blocked or deleted & {*place.parents} else contents.version_of(place)
            is_saved = not now or file.path in clean or now.blob == file.replaced_by
            item = RestoredItem(name=escape_path(place), outcome="restored")
            if file.unsaved:
                item.outcome = "unsaved"
            elif contents.is_same(now, file.disk) and not (blocked and file.disk):
                item.outcome = "unchanged"
            elif not blocked and is_saved and _fits(place):
                writes.append(_Write(place, file.disk, item))
                if not file.disk:
                    item.outcome = "deleted"
                    deleted.add(place)
            elif file.disk:
                item.outcome = "beside"
                writes += self._beside(blocked or place, place, "restored", file.disk, item)
            else:
                item.outcome = "kept"
            self.items.append(item)
            if file.staged:
                self.items.append(staged := RestoredItem(name=item.name, outcome="staged"))
                writes += self._beside(blocked or place, place, "staged", file.staged, staged)
        self._save_for_undo(checkout, writes)
        return writes

    def _beside(
        self, neighbour: Path, place: Path, word: str, version: Version, item: RestoredItem
    ) -> list[_Write]:
        """Plans a copy under a free name, unless an earlier restoring has made it."""
        name = os.fsencode(place.relative_to(neighbour.parent)).replace(b"/", b"-")
        stem = f"{os.fsdecode(name[-MAX_NAME_BYTES:])}.{word}-{self.checkpoint.id}"
        copies = (neighbour.with_name(f"{stem}-{n}" if n > 1 else stem) for n in count(1))
        copy = next(
            each
            for each in copies
            if not os.path.lexists(each) or contents.is_same(contents.version_of(each), version)
        )
        item.copy_path = escape_path(copy)
        return [] if os.path.lexists(copy) else [_Write(copy, version, item)]

    def _save_for_undo(self, checkout: SavedCheckout, writes: list[_Write]) -> None:
        files, deleted = [], {write.place for write in writes if not write.version}
        for place, version, _ in writes:
            path = escape_path(place.relative_to(checkout.folder))
            files.append(
                file := SavedFile(path=path, replaced_by=version.blob if version else None)
            )
            # What seems to lie there may be behind a link that is about to be deleted.
            behind = not deleted.isdisjoint(place.parents)
            if not behind and (status := contents.file_status(place)):
                blob = self.storage.add_blob(self.undo.id, contents.read_content(place, status))
                file.disk = Version(blob=blob, mode=status.st_mode)
        if files:
            self.undo.checkouts.append(checkout.model_copy(update={"files": files, "stashes": []}))

    def _write_all(self, writes: list[_Write]) -> None:
        for place, version, item in writes:
            try:
                if version:
                    self._write(place, version)
                else:
                    place.unlink()
            except OSError as error:
                item.outcome, item.error = "failed", error.strerror

    def _write(self, place: Path, version: Version) -> None:
        """Replaces the file in one step, and never writes through a link."""
        content = self.storage.blob_file(self.checkpoint.id, version.blob).read_bytes()
        for folder in reversed([each for each in place.parents if not each.exists()]):
            folder.mkdir()
            folder.chmod(0o777 & ~caller.umask())
        draft = place.with_name(f".waypost-{self.undo.id}")
        try:
            if stat.S_ISLNK(version.mode):
                draft.symlink_to(os.fsdecode(content))
            else:
                draft.touch(0o600, exist_ok=False)
                draft.write_bytes(content)
                draft.chmod(version.mode & 0o777)
            if place.is_dir() and not place.is_symlink():
                place.rmdir()
            draft.replace(place)
        finally:
            with suppress(OSError):
                draft.unlink()

    async def _restore_stash(self, checkout: SavedCheckout, stash: SavedStash) -> RestoredItem:
        item = RestoredItem(name=stash.subject, outcome="stashed" if stash.pack else "unsaved")
        common = on_disk(Path("/"), checkout.common)
        root = checkout.folder if (checkout.folder / ".git").exists() else common.parent
        repository = Repository(root, common, root)
        if stash.commit in await repository.stash():
            item.outcome = "unchanged"
        elif stash.pack:
            git = repository.git.using(**await commit_settings.fallback_identity(repository, {}))
            try:
                with self.storage.blob_file(self.checkpoint.id, stash.pack).open("rb") as pack:
                    await git.run("unpack-objects", "-q", stdin=pack)
                # A stash whose base git has collected would be a broken ref.
                await git.run("rev-list", "--objects", "--quiet", stash.commit, "--not", "--all")
                await git.run("stash", "store", f"--message={stash.subject}", stash.commit)
            except GitError as error:
                item.outcome, item.error = "failed", str(error)
        return item


def _obstacle(root: Path, place: Path, deleted: set[Path]) -> Path | None:
    """Returns the file or link that stands where a folder should, or the folder in its place."""
    for folder in reversed(place.relative_to(root).parents[:-1]):
        if root / folder in deleted:
            return None
        if contents.file_status(root / folder):
            return root / folder
    is_folder = place.is_dir() and not place.is_symlink()
    return place if is_folder and not {*place.iterdir()} <= deleted else None


def _fits(place: Path) -> bool:
    status = contents.file_status(place)
    return not status or status.st_size <= contents.MAX_FILE_BYTES
