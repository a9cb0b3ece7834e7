"""Provides for a worktree: lends to it, runs its `setup` when due, and keeps its inventory."""

import asyncio
import re
import time

from waypost_server.tasks.workdir import CLOCK_TICK_SECONDS, Workdir
from waypost_server.workspace import submodules
from waypost_server.workspace.inventory import Inventory
from waypost_server.workspace.manifests import MANIFEST
from waypost_server.workspace.outside_files import is_installed, on_disk

_ANY_FILE = re.compile("")


async def provide(workdir: Workdir) -> None:
    """Gives it what it lacks, and runs a `setup` that it has not had."""
    inventory, provisions = _inventory(workdir), workdir.provisions
    if provisions.setup and not (inventory.at and inventory.setup.command == provisions.setup):
        await set_up(workdir)
        return
    workdir.env = await provisions.lend(workdir.root, workdir.caller_env)
    await _take_inventory(workdir, is_new=not inventory.at)


async def is_due(workdir: Workdir, tree: str) -> bool:
    """Whether what its `setup` installs or builds from has changed since that last ran."""
    if not (workdir.inventory and workdir.provisions.setup):
        return False
    return workdir.inventory.setup.inputs != await _digest_of_inputs(workdir, tree)


async def set_up(workdir: Workdir) -> None:
    """Runs its `setup`. Raises SetupFailed."""
    inventory = _inventory(workdir)
    setup, is_first = inventory.setup, not inventory.at
    # A first set-up that was killed has left files, which are still nobody's work.
    before = setup.first_tree or await workdir.snapshot(fresh=True)
    setup.inputs, setup.first_tree = None, before if is_first else None
    inventory.save(workdir.root)
    began = time.time()
    try:
        workdir.env = await workdir.provisions.set_up(
            workdir.root, workdir.caller_env, workdir.processes
        )
    finally:
        workdir.note_tool_run(began)
        await asyncio.shield(_tidy(workdir, before, is_first))
    made = await note_generated(workdir, began)
    setup.builds |= is_first and any(_is_built(workdir, entry) for entry in made)
    setup.command = workdir.provisions.setup
    setup.inputs = await _digest_of_inputs(workdir, await workdir.snapshot())
    await _take_inventory(workdir, is_new=True)


async def note_baseline(workdir: Workdir, began: float, tree: str) -> None:
    """Records what the first run of the checks wrote outside the snapshot."""
    if inventory := workdir.inventory:
        made = await note_generated(workdir, began)
        if inventory.setup.builds and any(_is_built(workdir, entry) for entry in made):
            inventory.setup.builds = False
            inventory.setup.inputs = await _digest_of_inputs(workdir, tree)
        inventory.save(workdir.root)


async def note_generated(workdir: Workdir, since: float) -> list[str]:
    outside, root = await workdir.outside(), workdir.root
    edited, new = await submodules.edited_files(root)
    entries = [*outside.ignored, *outside.repositories, *outside.empty, *edited, *new]
    present = [entry for entry in entries if on_disk(root, entry).exists()]
    note = _inventory(workdir).note_generated
    return await asyncio.to_thread(note, root, present, since - CLOCK_TICK_SECONDS)


def _is_built(workdir: Workdir, entry: str) -> bool:
    """Whether it is a folder that a build may have made from the sources."""
    is_hidden = entry.startswith(".") or "/." in entry
    is_given = _inventory(workdir).is_lent(entry) or is_installed(on_disk(workdir.root, entry))
    return entry.endswith("/") and not is_hidden and not is_given


async def _digest_of_inputs(workdir: Workdir, tree: str) -> str:
    builds = _inventory(workdir).setup.builds
    return await workdir.snapshots.digest(tree, _ANY_FILE if builds else MANIFEST)


async def _tidy(workdir: Workdir, before: str, is_first: bool) -> None:
    """Keeps out of the work what the set-up does to any tree.

    The rest of what changes during a later run is work: an updated lock file, or a person's save.
    """
    inventory, store = _inventory(workdir), workdir.snapshots
    after = await workdir.snapshot(fresh=True)
    changes = await store.changes(before, after) if after != before else []
    added = [c.path for c in changes if c.status in ("added", "renamed")]
    changed = [c.old_path or c.path for c in changes if c.status != "added"]
    if is_first:
        inventory.setup.rewrites = changed
    artifacts = (path for path in added if is_first or path in workdir.known.contents)
    await workdir.add_artifacts(artifacts, by_check=False)
    if undone := [path for path in changed if path in inventory.setup.rewrites]:
        now = await workdir.snapshot(fresh=True)
        await workdir.reset(await store.with_files_from(now, before, undone))
    inventory.setup.first_tree = None
    inventory.save(workdir.root)


async def _take_inventory(workdir: Workdir, *, is_new: bool) -> None:
    inventory, provisions, root = _inventory(workdir), workdir.provisions, workdir.root
    inventory.lent = await provisions.lent_paths()
    await asyncio.to_thread(inventory.refresh_lent, root, provisions.checkout)
    if is_new:
        workdir.forget_snapshot()
        await asyncio.to_thread(inventory.note_dependencies, root, await workdir.outside())
        inventory.at = time.time()
        await asyncio.sleep(CLOCK_TICK_SECONDS)  # so that any later write bears a later time
    inventory.save(root)


def _inventory(workdir: Workdir) -> Inventory:
    assert workdir.inventory
    return workdir.inventory
