"""Keeps a watched checkout's base, so that only the session's own work differs from it."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.reviews.change_set import PROSE_OR_LOCK, paths_of
from waypost_server.sessions.watch_record import WatchedCheckout
from waypost_server.watching.others_work import OthersWork
from waypost_server.workspace.git import GitError
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import MIB, SnapshotStore

MAX_FILE_BYTES = 5 * MIB
MAX_UNTRACKED_BYTES = 200 * MIB
MAX_UNTRACKED_FILES = 20_000
MAX_MOVES = 200
MAX_STASH_ENTRIES = 3

_NOTHING_PASSES = {"checks_pass": False, "passing_tests": []}
_HALF_DONE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


@dataclass(frozen=True)
class Baselines:
    snapshots: SnapshotStore

    async def at_start(self, known: WatchedCheckout | None) -> WatchedCheckout:
        """Returns the checkout as a turn finds it. What others did since is no news."""
        tree, moves, stash = await asyncio.gather(self._snapshot(), self._moves(1), self._stash())
        now = {"tree": tree, "reflog": next(iter(moves), None), "stash": stash}
        if known and tree == known.tree:
            return known.model_copy(update=now)
        if not known or (known.is_checked and not known.told_problems):
            told = known.told_others if known else []
            return WatchedCheckout(base=tree, tree=tree, told_others=told).model_copy(update=now)
        # The rest of the base stays, since a check is still to end or a problem still stands.
        edited = paths_of(await self.snapshots.changes(known.tree, tree))
        base = await self.snapshots.with_files_from(known.base, tree, edited)
        may_be_mended = known.is_checked and not all(map(PROSE_OR_LOCK.search, edited))
        news = [] if may_be_mended else known.news
        return known.model_copy(update={**now, "base": base, "news": news, **_NOTHING_PASSES})

    async def at_end(self, known: WatchedCheckout) -> WatchedCheckout | None:
        """Returns the checkout as a turn leaves it, or None in the middle of a merge or rebase."""
        if (tree := await self._snapshot()) == known.tree:
            return known
        git_folder = Path(await self._repository.git.text("rev-parse", "--absolute-git-dir"))
        if any((git_folder / name).exists() for name in _HALF_DONE):
            return None
        moves, stash, changes = await asyncio.gather(
            self._moves(MAX_MOVES), self._stash(), self.snapshots.changes(known.tree, tree)
        )
        others = OthersWork(self.snapshots, known.base, tree, set(paths_of(changes)))
        since = moves[: moves.index(known.reflog) + 1] if known.reflog in moves else moves
        await others.add_commits(since[::-1])
        with suppress(GitError):  # an entry that was dropped may be gone for good
            await others.add_stashes(known.stash, stash)
        now = {"base": others.base, "tree": tree, "reflog": next(iter(moves), None), "stash": stash}
        return known.model_copy(update={**now, "is_checked": False, "news": [], **_NOTHING_PASSES})

    @property
    def _repository(self) -> Repository:
        return self.snapshots.repository

    async def _stash(self) -> list[str]:
        return list(await self._repository.stash())[:MAX_STASH_ENTRIES]

    async def _moves(self, most: int) -> list[str]:
        """Returns HEAD's latest moves, newest first, each as its commit, time and reason."""
        shown = ("--format=%H %gd %gs", "--date=unix", "--no-show-signature", f"-{most}")
        listing = await self._repository.git.run(
            "reflog", "show", *shown, "HEAD", "--", ok=(0, 128)
        )
        return [line[:200] for line in listing.decode(errors="replace").split("\n") if line]

    async def _snapshot(self) -> str:
        return await self.snapshots.take(choose=partial(_small_files, self._repository.root))


def _small_files(root: Path, untracked: set[bytes]) -> set[bytes]:
    """Returns those that are worth storing unasked. Refuses a checkout with too many."""
    sizes = {}
    for path in untracked if len(untracked) <= MAX_UNTRACKED_FILES else ():
        with suppress(OSError):
            if (size := (root / os.fsdecode(path)).lstat().st_size) <= MAX_FILE_BYTES:
                sizes[path] = size
    if len(untracked) > MAX_UNTRACKED_FILES or sum(sizes.values()) > MAX_UNTRACKED_BYTES:
        raise Refusal("limit", "It has too many untracked files. Have git ignore them.")
    return set(sizes)
