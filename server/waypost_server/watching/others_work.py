"""Moves into a base what git brought or took away during a turn, which is not the agent's work."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from waypost_server.reviews.change_set import paths_of
from waypost_server.workspace.snapshots import SnapshotStore

_OWN_COMMIT = re.compile(r"(?:commit(?: \((?:amend|initial)\))?|revert):")
_LEAVES_COMMITS = re.compile(r"checkout:|reset:|[^:]*\(start\):")


@dataclass
class OthersWork:
    snapshots: SnapshotStore
    base: str
    tree: str
    """The files as the turn leaves them."""
    changed: set[str]
    """The paths that differ from how the turn found them."""

    async def add_commits(self, moves: Sequence[str]) -> None:
        """Adds what pulls, merges and switches brought. `moves` is HEAD's reflog, oldest first.

        What the agent committed stays its own through a rebase, and through a merge of its branch.
        """
        own_commits: list[str] = []
        own_paths: set[str] = set()
        for before, move in pairwise(moves):
            old, (new, _, reason) = before.split()[0], move.split(" ", 2)
            if old == new:
                continue
            paths = self.changed & await self._differing(old, new)
            if _OWN_COMMIT.match(reason):
                own_commits.append(new)
                own_paths |= paths
            elif paths & own_paths and await self._leaves_behind(own_commits[-1], new, reason):
                await self._take(new, paths)
            else:
                await self._take(new, paths - own_paths)

    async def add_stashes(self, before: Sequence[str], after: Sequence[str]) -> None:
        """Adds what was put into a new entry of the stash, or brought back from an old one."""
        repository = self.snapshots.repository
        for entry in dict.fromkeys([*before, *after]):
            _, head, _, *untracked = (
                await repository.git.text("rev-list", "--parents", "-1", entry)
            ).split()
            stashed = entry
            for commit in untracked:
                paths = await self.snapshots.paths(commit)
                stashed = await self.snapshots.with_files_from(stashed, commit, paths)
            paths_now = await self._differing(self.tree, stashed if entry in before else head)
            moved = (self.changed & await self._differing(head, stashed)) - paths_now
            await self._take(self.tree, moved)

    async def _leaves_behind(self, own_commit: str, new: str, reason: str) -> bool:
        is_ancestor = self.snapshots.repository.is_ancestor
        return bool(_LEAVES_COMMITS.match(reason)) and not await is_ancestor(own_commit, new)

    async def _differing(self, old: str, new: str) -> set[str]:
        return set(paths_of(await self.snapshots.changes(old, new)))

    async def _take(self, source: str, paths: set[str]) -> None:
        if paths:
            self.base = await self.snapshots.with_files_from(self.base, source, sorted(paths))
