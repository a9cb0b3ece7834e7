"""Keeps a watched checkout's base, so that only the session's own work differs from it."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.reviews.change_set import paths_of
from waypost_server.sessions.watch_record import WatchedCheckout
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import MIB, SnapshotStore

MAX_FILE_BYTES = 5 * MIB
MAX_UNTRACKED_BYTES = 200 * MIB
MAX_UNTRACKED_FILES = 20_000
MAX_MOVES = 200

_OWN_COMMIT = re.compile(r"commit(?: \((?:amend|initial)\))?:")
_HALF_DONE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply", "BISECT_LOG")


@dataclass(frozen=True)
class Baselines:
    snapshots: SnapshotStore

    async def at_start(self, known: WatchedCheckout | None) -> WatchedCheckout:
        """Returns the checkout as a turn finds it. What others did since is no news."""
        tree, moves = await asyncio.gather(self._snapshot(), self._moves(1))
        reflog = next(iter(moves), None)
        if not known or (known.is_checked and tree != known.tree):
            told = known.told_others if known else []
            return WatchedCheckout(base=tree, tree=tree, reflog=reflog, told_others=told)
        return known.model_copy(update={"tree": tree, "reflog": reflog})

    async def at_end(self, known: WatchedCheckout) -> WatchedCheckout | None:
        """Returns the checkout as a turn leaves it, or None in the middle of a merge or rebase."""
        if (tree := await self._snapshot()) == known.tree:
            return known
        git_folder = Path(await self._repository.git.text("rev-parse", "--absolute-git-dir"))
        if any((git_folder / name).exists() for name in _HALF_DONE):
            return None
        moves = await self._moves(MAX_MOVES)
        base = await self._with_others_commits(known, tree, moves)
        fresh = {"is_checked": False, "checks_pass": False, "news": []}
        where = {"base": base, "tree": tree, "reflog": next(iter(moves), None)}
        return known.model_copy(update=fresh | where)

    @property
    def _repository(self) -> Repository:
        return self.snapshots.repository

    async def _with_others_commits(
        self, known: WatchedCheckout, tree: str, moves: list[str]
    ) -> str:
        """Returns the base with what a pull, a merge or a switch of branch has brought."""
        recent = list(takewhile(lambda move: move != known.reflog, moves))
        steps = [
            (before.split()[0], move.split()[0])
            for move, before in zip(recent, moves[1:], strict=False)
            if not _OWN_COMMIT.match(move.split(" ", 2)[2])
        ]
        if not (steps := [step for step in steps if step[0] != step[1]]):
            return known.base
        base, changed = known.base, {*paths_of(await self.snapshots.changes(known.tree, tree))}
        for old, new in reversed(steps):
            brought = changed.intersection(paths_of(await self.snapshots.changes(old, new)))
            if brought:
                base = await self.snapshots.with_files_from(base, new, sorted(brought))
        return base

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
