"""Removes the worktrees of finished tasks. Their branches and saved attempts stay."""

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.conduct import FinishedWorktree
from waypost_protocol.tasks import Task
from waypost_server.locks import KeyedLocks
from waypost_server.tasks.lifecycle import UNFINISHED, is_conducted
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.git import GitError


async def clean(
    tasks: Tasks, workdirs: Workdirs, run_locks: KeyedLocks, repository: str | None, dry_run: bool
) -> list[FinishedWorktree]:
    found = []
    for id in workdirs.task_ids():
        # A repair must not reopen the task between the look and the removal.
        async with run_locks.of(id):
            try:
                task = await tasks.get(id)
            except Refusal:
                continue
            finished = task.state not in UNFINISHED and not is_conducted(task)
            if finished and task.run and repository in (None, task.repository):
                lanes = [
                    lane for lane in (*workdirs.lanes(task), None) if workdirs.exists(task, lane)
                ]
                found += [await _remove(workdirs, task, lane, dry_run) for lane in lanes]
    return found


async def _remove(
    workdirs: Workdirs, task: Task, lane: int | None, dry_run: bool
) -> FinishedWorktree:
    try:
        kept = await workdirs.unsaved(task, lane)
        if not kept and not dry_run:
            await workdirs.close(task, lane=lane, delete_branch=lane is not None)
    except (Refusal, GitError) as error:
        kept = f"Git cannot tell whether it holds work: {error}"
    return FinishedWorktree(task_id=task.id, path=str(workdirs.path(task, lane)), kept=kept)
