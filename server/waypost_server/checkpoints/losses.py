"""Finds what a call has discarded, by holding its checkpoint against the checkout."""

import asyncio
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from waypost_server.checkpoints import contents
from waypost_server.checkpoints.records import (
    SavedCheckout,
    SavedFile,
    SavedStash,
    StoredCheckpoint,
    Version,
)
from waypost_server.checkpoints.storage import Storage
from waypost_server.checkpoints.uncommitted import (
    FileState,
    Uncommitted,
    changes_in,
    find_uncommitted,
    recent_heads,
    unreachable,
)
from waypost_server.workspace.git import Git, GitError, unescape_path
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.repository import Repository

MAX_FILTERED = 100

_EMPTY = contents.blob_name(b"")
# How the reflog begins where a commit is made out of an earlier one.
_REWRITE = re.compile(
    r"commit \(amend\)|cherry-pick|[^:]*\((?:pick|continue|squash|fixup|reword)\)"
)


@dataclass
class Loss:
    """What went from one checkout."""

    went: SavedCheckout
    files: list[SavedFile] = field(default_factory=list)
    stashes: list[SavedStash] = field(default_factory=list)
    """These two are the part that was the person's, and is nowhere else."""


@dataclass
class _Afterwards:
    """A checkout after the call. If git can no longer read it, all of this is empty."""

    uncommitted: Uncommitted = field(default_factory=Uncommitted)
    stash: dict[str, str] = field(default_factory=dict)
    committed: dict[str, set[str]] = field(default_factory=dict)
    """By path, the blobs in the stash and in the new commits that something still leads to."""
    authored: set[str] = field(default_factory=set)
    """The paths in those that were made here, and not merely checked out."""


@dataclass(frozen=True)
class Comparison:
    storage: Storage
    checkpoint: StoredCheckpoint
    ran: bool
    """False if the call has no result, so that others may have changed the files since."""

    async def losses(self) -> list[Loss]:
        # Calls that overlap, or a refused call and its retry, have saved the same work.
        since = self.checkpoint.at
        others = await asyncio.to_thread(self.storage.read, since=since.timestamp() - 1)
        settled = [
            c for each in others if (each.settled_at or since) > since for c in each.checkouts
        ]
        found = []
        for checkout in self.checkpoint.checkouts:
            loss = await self._loss(checkout, [c for c in settled if c.root == checkout.root])
            if loss.went.files or loss.went.stashes:
                found.append(loss)
        return found

    async def _loss(self, checkout: SavedCheckout, settled: list[SavedCheckout]) -> Loss:
        root = checkout.folder
        loss = Loss(checkout.model_copy(update={"files": [], "stashes": [], "reflog": []}))
        taken = {_identity(file) for each in settled for file in each.files}
        files = [file for file in checkout.files if _identity(file) not in taken]
        now = await asyncio.to_thread(lambda: {f.path: _present(root, f) for f in files})
        changed = [file for file in files if file.staged or not _is_intact(file, now[file.path])]
        if not changed and not checkout.stashes:
            return loss
        after = await _afterwards(checkout)
        await self._add_filtered(root, changed, after)
        copies = await asyncio.to_thread(self._copies, root, changed, after)
        for file in changed:
            state = after.uncommitted.files.get(file.path)
            if went := self._went(file, now[file.path], state, after):
                loss.went.files.append(went)
                if _is_news(went, now[file.path], copies):
                    loss.files.append(went)
        known = {*after.stash, *(stash.commit for each in settled for stash in each.stashes)}
        loss.went.stashes = [stash for stash in checkout.stashes if stash.commit not in known]
        for stash in loss.went.stashes:
            if not await _is_applied(root, stash, after):
                loss.stashes.append(stash)
        return loss

    def _went(
        self, file: SavedFile, now: Version | None, state: FileState | None, after: _Afterwards
    ) -> SavedFile | None:
        """Returns the file, with its staged version only if that went, or None if nothing did."""
        committed = after.committed.get(file.path, set())
        kept = committed | {v.blob for v in (now, state and state.staged) if v}
        staged = file.staged if file.staged and file.staged.blob not in kept else None
        if now and file.only_if_gone:
            return None
        reverted = not now or not state or not state.edited
        if now and not self.ran:
            # Others may have gone on with the work, and staged or committed it.
            restaged = state and state.staged and now.blob != (file.staged and file.staged.blob)
            reverted &= not restaged and file.path not in after.authored
        if not (reverted or (file.certain and self.ran)):
            return None
        is_safe = _is_intact(file, now) or (
            file.disk.blob in committed if file.disk else bool(file.unsaved and committed)
        )
        return file.model_copy(update={"staged": staged}) if staged or not is_safe else None

    async def _add_filtered(self, root: Path, files: list[SavedFile], after: _Afterwards) -> None:
        """Counts a file as committed that is so once git has filtered it, as for line ends."""
        doubtful = [
            (file.path, file.disk.blob)
            for file in files
            if file.disk and file.disk.blob not in after.committed.get(file.path, [file.disk.blob])
        ]
        for path, blob in doubtful[:MAX_FILTERED]:
            copy = self.storage.blob_file(self.checkpoint.id, blob)
            with suppress(GitError):
                name = await Git.at(root).run("hash-object", b"--path=" + unescape_path(path), copy)
                if name.decode().strip() in after.committed[path]:
                    after.committed[path].add(blob)

    def _copies(self, root: Path, changed: list[SavedFile], after: _Afterwards) -> set[str]:
        """Returns the blobs in the places to which the call may have moved or copied a file."""
        paths = {file.path for file in changed}
        names = set(map(posixpath.basename, paths))
        others = after.uncommitted.files.keys() - paths
        places = [on_disk(root, path) for path in others if posixpath.basename(path) in names]
        for path in (on_disk(Path("/"), each) for each in self.checkpoint.written):
            places += [path / name for name in names] if path.is_dir() else [path]
        places = list({*places} - {on_disk(root, path) for path in paths})
        on_disk_now = {version.blob for version in map(contents.version_of, places) if version}
        return on_disk_now.union(*after.committed.values())


def _identity(file: SavedFile) -> tuple[str, str | None]:
    return file.path, file.disk.blob if file.disk else file.unsaved


def _present(root: Path, file: SavedFile) -> Version | None:
    """Returns the file as it is. An unsaved one is known by its stamp."""
    place = on_disk(root, file.path)
    return contents.version_of(place, -1) if file.unsaved else contents.version_of(place)


def _is_intact(file: SavedFile, now: Version | None) -> bool:
    if file.unsaved:
        return now is not None and now.blob == file.unsaved
    return contents.is_same(file.disk, now)


def _is_news(file: SavedFile, now: Version | None, copies: set[str]) -> bool:
    """Whether work of the person's went with it. A deletion that is undone takes none."""
    if file.origins is not None and (not file.origins or (now and now.blob in file.origins)):
        return False
    elsewhere = file.disk and file.disk.blob in {_EMPTY, *copies}
    return bool(file.staged or file.unsaved or (file.disk and not elsewhere))


async def _afterwards(checkout: SavedCheckout) -> _Afterwards:
    root, after = checkout.folder, _Afterwards()
    if not (root / ".git").exists():
        return after
    repository = Repository(root, on_disk(Path("/"), checkout.common), root)
    with suppress(GitError):
        after.uncommitted, after.stash, heads = await asyncio.gather(
            find_uncommitted(root), repository.stash(), recent_heads(root)
        )
        new = {*filter(None, (after.uncommitted.head, *heads))} - {checkout.head, *checkout.reflog}
        dropped = await unreachable(root, new) if new else set()
        how = {commit: heads.get(commit, "") for commit in new - dropped}
        if how or after.stash:
            revisions = [*how, *after.stash, *([f"^{checkout.head}"] if checkout.head else [])]
            for path, _, blob in await changes_in(root, revisions):
                after.committed.setdefault(path, set()).add(blob)
        made = await _blobs_in(root, [c for c in how if how[c].startswith("commit")])
        rewritten = dict(await _blobs_in(root, [c for c in how if _REWRITE.match(how[c])]))
        after.authored = {*dict(made), *rewritten}
        # A commit that was amended or rebased lives on in the new one.
        for path, blob in await _blobs_in(root, [*dropped] if rewritten else []):
            if path in rewritten:
                after.committed.setdefault(path, set()).add(blob)
    return after


async def _blobs_in(root: Path, commits: list[str]) -> list[tuple[str, str]]:
    """Returns the path and blob of each file that these very commits add or change."""
    changes = await changes_in(root, commits, "--no-walk") if commits else []
    return [(path, blob) for path, _, blob in changes]


async def _is_applied(root: Path, stash: SavedStash, after: _Afterwards) -> bool:
    """Whether the person's work in a stash is in the files, a commit or another stash."""
    if stash.theirs is None:
        return False
    for path, blob in stash.theirs.items():
        if blob in after.committed.get(path, ()):
            continue
        now = await asyncio.to_thread(contents.version_of, on_disk(root, path))
        if not now or (now.blob != blob and not await _holds_change(root, stash.commit, path)):
            return False
    return True


async def _holds_change(root: Path, commit: str, path: str) -> bool:
    """Whether a file has the stash's change among others, as after applying it to a newer base."""
    git = Git.at(root)
    try:
        patch = await git.run("diff-tree", "-p", f"{commit}^", commit, "--", unescape_path(path))
        await git.run("apply", "--reverse", "--check", "-C1", stdin=patch)
    except GitError:
        return False
    return True
