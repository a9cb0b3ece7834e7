"""A folder that work is done in: the person's checkout, or a worktree."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from waypost_server.store import Record, Store
from waypost_server.tasks.artifacts import KIND, CheckArtifacts
from waypost_server.workspace import submodules
from waypost_server.workspace.inventory import PORT_VARIABLE, Inventory, file_time
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.manifests import MANIFEST
from waypost_server.workspace.outside_files import list_outside, on_disk
from waypost_server.workspace.processes import Env, Processes
from waypost_server.workspace.provisions import Provisions
from waypost_server.workspace.scratch_copies import Copy, scratch_copy
from waypost_server.workspace.snapshots import SnapshotStore
from waypost_server.workspace.worktrees import Worktree

SNAPSHOT_SECONDS = 1.0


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
    _last: tuple[float, str] | None = None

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
        self.artifacts = await self.known.present(self.snapshots.repository)
        self._last = now, await self.snapshots.take(sorted(self.artifacts) if self.worktree else ())
        return self._last[1]

    def scratch_copy(self, tree: str) -> Copy:
        return scratch_copy(self.snapshots, tree, self.root, self.env, self.scratch, self.link)

    def forget_snapshot(self) -> None:
        self._last = None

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
            for path in products & await self.known.present(self.snapshots.repository):
                on_disk(self.root, path).unlink(missing_ok=True)
            self.known.contents = {
                p: c for p, c in self.known.contents.items() if p not in products
            }
            await self._store_artifacts()

    async def provide(self) -> None:
        """Gives a worktree what it lacks, and runs a `setup` that it has not had."""
        inventory = self.inventory
        assert inventory
        if inventory.at and inventory.setup == self.provisions.setup:
            self.env = await self.provisions.lend(self.root, self.caller_env)
            if inventory.lent != await self.provisions.lent_paths():
                await self._take_inventory()
        else:
            await self.set_up()

    async def needs_setup(self, tree: str) -> bool:
        """Whether a worktree's manifests differ from those that its `setup` last installed."""
        if not (self.inventory and self.provisions.setup):
            return False
        return self.inventory.manifests != await self.snapshots.digest(tree, MANIFEST)

    async def set_up(self) -> None:
        """Lends to a worktree and runs any `setup`, which may add files and change none."""
        inventory = self.inventory
        assert inventory
        if self.provisions.setup:
            # A first set-up that was killed has left files, which are still nobody's work.
            before = inventory.first_tree or await self.snapshot(fresh=True)
            began = await asyncio.to_thread(file_time, sidecar_of(self.root))
            inventory.manifests, inventory.first_tree = None, None if inventory.at else before
            inventory.save(self.root)
            try:
                self.env = await self.provisions.set_up(self.root, self.caller_env, self.processes)
            finally:
                await asyncio.shield(self._tidy_after_setup(before))
            inventory.manifests = await self.snapshots.digest(before, MANIFEST)
            await self.note_generated(began)
        else:
            self.env = await self.provisions.lend(self.root, self.caller_env)
        inventory.setup = self.provisions.setup
        await self._take_inventory()

    async def note_generated(self, since: float) -> None:
        """Records a worktree's files that no snapshot holds, written since then, as a tool's."""
        if self.inventory:
            outside = await list_outside(self.root)
            edited, new = await submodules.edited_files(self.root)
            entries = [*outside.ignored, *outside.repositories, *edited, *new]
            await asyncio.to_thread(self.inventory.note_generated, self.root, entries, since)
            self.inventory.save(self.root)

    async def _tidy_after_setup(self, before: str) -> None:
        assert self.worktree
        assert self.inventory
        after = await self.snapshot(fresh=True)
        changes = await self.snapshots.changes(before, after) if after != before else []
        added = [c.path for c in changes if c.status in ("added", "renamed")]
        changed = [c.old_path or c.path for c in changes if c.status != "added"]
        if self.inventory.at:  # once work has begun, somebody may have saved a file meanwhile
            added = [path for path in added if path in self.known.contents]
            changed = list(filter(MANIFEST.search, changed))
        await self.add_artifacts(added, by_check=False)
        if changed:
            now = await self.snapshot(fresh=True)
            await self.reset(await self.snapshots.with_files_from(now, before, changed))
        self.inventory.first_tree = None
        self.inventory.save(self.root)

    async def _take_inventory(self) -> None:
        inventory = self.inventory
        assert inventory
        inventory.lent = await self.provisions.lent_paths()
        await asyncio.to_thread(inventory.take, self.root, await list_outside(self.root))
        inventory.at = await asyncio.to_thread(file_time, sidecar_of(self.root))
        inventory.lent_at = inventory.lent_at or inventory.at
        inventory.save(self.root)

    async def _store_artifacts(self) -> None:
        self.forget_snapshot()
        await self.store.commit(records=[Record(KIND, str(self.root), self.known)])
