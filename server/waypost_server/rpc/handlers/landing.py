"""`task/diff` and `task/land`."""

import asyncio
from pathlib import Path

from waypost_protocol.methods import landing as methods
from waypost_protocol.methods.task import TaskParams
from waypost_protocol.tasks import Task
from waypost_server.execution.landing import requests, task_diff
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.task import resolve_task, task_repository
from waypost_server.workspace.repository import Repository


@handles(methods.DIFF)
async def diff(caller: Caller, params: TaskParams) -> methods.TaskDiff:
    task = await _task(caller, params, is_for_landing=False)
    return await task_diff.diff_of(task, caller.services.workdirs)


@handles(methods.LAND)
async def land(caller: Caller, params: methods.LandParams) -> Task:
    services, task = caller.services, await _task(caller, params, is_for_landing=True)
    commands = await requests.commands_to_land(
        task, params.ending, params.base, caller.env, services.processes
    )
    return await asyncio.shield(
        services.conductor.proceed(task.id, commands, caller.env, params.revision)
    )


async def _task(caller: Caller, params: TaskParams, *, is_for_landing: bool) -> Task:
    if params.task_id or not params.cwd:
        return await resolve_task(caller, params)
    await task_repository(caller, params.cwd)
    repository = await Repository.find(Path(params.cwd))
    return await requests.task_meant(
        caller.services.tasks, repository, is_for_landing=is_for_landing
    )
