"""Removes the worktrees of finished tasks. Their branches stay, and what else they held is kept."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.execution.conducted.kept_credentials import keep_credentials
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.locks import KeyedLocks
from waypost_server.tasks.lifecycle import UNFINISHED, is_conducted
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import listed
from waypost_server.workspace.outside_files import list_outside, on_disk

MAX_KEPT_BYTES = 100 * 2**20


async def finished_tasks(
    tasks: Tasks, workdirs: Workdirs, run_locks: KeyedLocks
) -> AsyncIterator[TaskRecord]:
    """Yields the finished tasks that have a worktree, each while no repair can reopen it."""
    for id in workdirs.task_ids():
        async with run_locks.of(id):
            try:
                task = await tasks.get(id)
            except Refusal:
                continue
            if task.run and task.state not in UNFINISHED and not is_conducted(task):
                yield task


async def keep_ignored_files(workdir: Workdir, task: Task, home: Path) -> list[str]:
    """Saves the ignored files that somebody wrote in a worktree. Returns what to say of that."""
    assert workdir.worktree
    assert workdir.inventory
    root, said = workdir.root, []
    outside = await list_outside(root)
    paths = await asyncio.to_thread(workdir.inventory.written_by_hand, root, outside)
    paths = [path for path in paths if on_disk(root, path).is_file()]
    if sum(on_disk(root, path).stat().st_size for path in paths) > MAX_KEPT_BYTES:
        raise Refusal("limit", f"It has ignored files that are too large to save: {listed(paths)}.")
    if secret := list(filter(holds_credentials, paths)):
        folder = keep_credentials(home, task.id, {p: on_disk(root, p).read_bytes() for p in secret})
        said.append(f"Ignored, and so not committed: {listed(secret)}. Kept in {folder}")
    if others := [path for path in paths if path not in secret]:
        tree = await workdir.snapshots.with_files_on_disk(await workdir.snapshot(), others)
        ref = await workdir.worktree.keep(tree, "ignored")
        said.append(f"Ignored, and so not committed: {listed(others)}. Kept as {ref}")
    return said
