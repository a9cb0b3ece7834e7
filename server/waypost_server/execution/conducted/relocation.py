"""Lets tasks that have a worktree follow their repository when a person moves it."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.tasks.commands import runs
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.repository import Repository


async def follow(repository: Repository, tasks: Tasks, workdirs: Workdirs) -> None:
    """Moves to this repository the tasks whose worktrees it lists, if their own is gone."""
    for pointer in repository.common.glob("worktrees/*/gitdir"):
        with suppress(OSError, Refusal):
            worktree = Path(os.fsdecode(pointer.read_bytes()).removesuffix("\n")).parent
            if worktree.parent.parent not in workdirs.folders:
                continue
            task = await tasks.get(worktree.parent.name.partition("-")[0])
            if not Path(task.repository).exists():
                lanes = (None, *workdirs.lanes(task))
                paths = [workdirs.path(task, n) for n in lanes if workdirs.exists(task, n)]
                await repository.git.run("worktree", "repair", *paths)
                workdirs.snapshots.move(Path(task.repository), repository.common)
                cwd, common = str(repository.root), str(repository.common)
                await tasks.change(task.id, partial(runs.relocate, cwd=cwd, repository=common))
