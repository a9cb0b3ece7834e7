"""A folder that work is done in: the person's checkout, or a worktree."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from pathlib import Path

from waypost_server.store import Record, Store
from waypost_server.tasks.artifacts import KIND, CheckArtifacts
from waypost_server.workspace import bytecode
from waypost_server.workspace.inventory import PORT_VARIABLE, Inventory, ToolRun
from waypost_server.workspace.outside_files import Outside, list_outside, on_disk
from waypost_server.workspace.processes import Env, Processes
from waypost_server.workspace.provisions import Provisions
from waypost_server.workspace.scratch_copies import Copy, scratch_copy
from waypost_server.workspace.snapshots import SnapshotStore
from waypost_server.workspace.worktrees import Worktree

SNAPSHOT_SECONDS = 1.0
CLOCK_TICK_SECONDS = 0.01
"""By this much a file's time can lag behind the clock."""


@dataclass
class Workdir:
    """The folder's snapshots, its environment, what it was provided with, and its artifacts."""

    snapshots: SnapshotStore
    caller_env: Env
    """That of whoever asked for the work."""
    provisions: Provisions
    store: Store
    processes: Processes
    scratch: Path
    """Where its copies go."""
    known: CheckArtifacts
    worktree: Worktree | None = None
    """Present only where the files are Waypost's to reset."""
    inventory: Inventory | None = None
    """Of a worktree."""
    artifacts: set[str] = field(default_factory=set)
    """As of the last snapshot. A worktree's snapshots lack them, and a checkout's hold them."""
    snapshot_at: float = 0
    """When the last one was finished."""
    _last: tuple[float, str] | None = None
    _outside: Outside | None = None
    _may_write_bytecode: bool | None = None

    def __post_init__(self) -> None:
        port = {PORT_VARIABLE: str(self.inventory.port)} if self.inventory else {}
        self.env = self.caller_env = {**self.caller_env, **port}

    @property
    def root(self) -> Path:
        return self.snapshots.repository.root

    @property
    def link(self) -> Sequence[str]:
        """The ignored files and folders that its copies get."""
        return self.inventory.lent if self.inventory else self.provisions.link

    async def snapshot(self, *, fresh: bool = False) -> str:
        """Returns the files as a tree. A worktree's last one is reused if no child has run since.

        Anyone else's edit in that moment could as well have come right after. Only what is about
        to destroy files needs a `fresh` one.
        """
        now = time.monotonic()
        if self.worktree and self._last and not fresh:
            taken, tree = self._last
            if now - taken < SNAPSHOT_SECONDS and not self.worktree.was_used_since(taken):
                return tree
        self._outside = None
        self.artifacts = await self.known.present(self.snapshots.repository)
        self._last = now, await self.snapshots.take(sorted(self.artifacts) if self.worktree else ())
        self.snapshot_at = time.time()
        return self._last[1]

    async def outside(self) -> Outside:
        """Returns what the last snapshot left out."""
        self._outside = self._outside or await list_outside(self.root)
        return self._outside

    def note_tool_run(self, began: float, *, is_build: bool = False) -> None:
        """Records that the set-up or a check has been writing in a worktree since then."""
        if self.inventory:
            # Starting a tool takes the other half of the tick, and so does ending an agent.
            began -= CLOCK_TICK_SECONDS / 2
            self.inventory.note_tool_run(ToolRun(began, time.time(), is_build))
            self.inventory.save(self.root)

    async def prepare_bytecode(self, root: Path) -> bool:
        """Readies the workdir or a copy for a check. Returns whether that may write bytecode."""
        if root != self.root and not (root / ".git").exists():
            return not self.caller_env.get(bytecode.NO_WRITING)
        if root == self.root or self._may_write_bytecode is None:
            may_write = await bytecode.prepare_workdir(self.snapshots, self.caller_env)
            self._may_write_bytecode = may_write
        return self._may_write_bytecode

    def scratch_copy(self, tree: str) -> Copy:
        return scratch_copy(self.snapshots, tree, self.root, self.env, self.scratch, self.link)

    def forget_snapshot(self) -> None:
        self._last = self._outside = None

    async def reset(self, tree: str) -> None:
        assert self.worktree
        artifacts = await self.known.present(self.snapshots.repository)
        if artifacts:
            artifacts.difference_update(await self.snapshots.paths(tree))
        try:
            await self.worktree.restore(tree, sorted(artifacts))
        finally:
            self.forget_snapshot()

    async def add_artifacts(self, paths: Iterable[str], *, by_check: bool = True) -> None:
        await asyncio.to_thread(self.known.add, self.root, paths, by_check=by_check)
        await self._store_artifacts()

    async def remove_products(self) -> None:
        """Removes a worktree's artifacts that could be work, so that any which return are."""
        if self.worktree and (products := self.known.contents.keys() & self.known.products):
            await self.remove_artifacts(products)

    async def remove_artifacts(self, paths: AbstractSet[str]) -> None:
        """Removes those of the files that are artifacts, and forgets what was left there."""
        for path in paths & await self.known.present(self.snapshots.repository):
            on_disk(self.root, path).unlink(missing_ok=True)
        self.known.contents = {p: c for p, c in self.known.contents.items() if p not in paths}
        await self._store_artifacts()

    async def _store_artifacts(self) -> None:
        self.forget_snapshot()
        await self.store.commit(records=[Record(KIND, str(self.root), self.known)])
