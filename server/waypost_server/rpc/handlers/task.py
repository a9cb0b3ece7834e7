"""`task/*`: creating, reading and steering a task."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import task as methods
from waypost_protocol.tasks import Task, TaskState
from waypost_server.execution.conducted import relocation
from waypost_server.execution.task_service import TaskRequest, TaskService
from waypost_server.redaction import Redactor
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.tasks.commands import (
    controls,
    executors,
    requirements,
    runs,
    submissions,
)
from waypost_server.tasks.factory import plan_of
from waypost_server.tasks.lifecycle import Command, is_conducted, is_replanning
from waypost_server.tasks.registry import review_id
from waypost_server.workspace.repository import Repository


async def task_repository(caller: Caller, cwd: str | None) -> str | None:
    """Returns what this folder's tasks are listed under, once any have followed it here."""
    if not cwd:
        return None
    repository = await Repository.find(Path(cwd))
    await relocation.follow(repository, caller.services.tasks, caller.services.workdirs)
    return str(repository.common)


async def resolve_task(caller: Caller, params: methods.TaskParams, *states: TaskState) -> Task:
    """Returns the task named. With no name, one that is in one of `states` is preferred."""
    tasks = caller.services.tasks
    if params.task_id:
        task = await tasks.get(params.task_id)
        if task.branch and not Path(task.repository).exists():
            with suppress(Refusal):
                await task_repository(caller, params.cwd or caller.env.get("PWD"))
        return await tasks.get(task.id)
    if not (repository := await task_repository(caller, params.cwd)):
        raise Refusal("invalidParams", "Give `taskId`, or `cwd` if only one task can be meant.")
    return await tasks.resolve(repository, states)


async def request(caller: Caller, params: methods.ChangeParams, *states: TaskState) -> TaskRequest:
    task = await resolve_task(caller, params, *states)
    return TaskRequest(task, caller.role, caller.env, params.revision)


async def change(
    caller: Caller, params: methods.ChangeParams, command: Command, *states: TaskState
) -> Task:
    return await service(caller).change(await request(caller, params, *states), command)


def service(caller: Caller) -> TaskService:
    return caller.services.task_service


@handles(methods.CREATE)
async def create(caller: Caller, params: methods.CreateParams) -> Task:
    session = (
        await caller.services.session_log.find(params.session_id) if params.session_id else None
    )
    harness = session.state.harness if session else None
    return await service(caller).create(params, caller.role, caller.env, harness)


@handles(methods.GET)
async def get(caller: Caller, params: methods.TaskParams) -> Task:
    return await resolve_task(caller, params)


@handles(methods.LIST)
async def list_tasks(caller: Caller, params: methods.ListParams) -> methods.TaskList:
    tasks, cursor = await caller.services.tasks.page(
        await task_repository(caller, params.cwd), params.unfinished, params.cursor, params.limit
    )
    return methods.TaskList(tasks=[*tasks], next_cursor=cursor)


@handles(methods.WAIT)
async def wait(caller: Caller, params: methods.WaitParams) -> Task:
    tasks, task = caller.services.tasks, await resolve_task(caller, params)
    with suppress(TimeoutError):
        async with asyncio.timeout(params.wait_ms / 1000):
            return await tasks.until(
                task.id,
                lambda t: not (t.state == "reviewing" or is_conducted(t) or is_replanning(t)),
            )
    return await tasks.get(task.id)


@handles(methods.EDIT)
async def edit(caller: Caller, params: methods.EditParams) -> Task:
    return await service(caller).edit(await request(caller, params), params)


@handles(methods.SUBMIT_PLAN)
async def submit_plan(caller: Caller, params: methods.PlanParams) -> Task:
    if not (plan := plan_of(params)):
        raise Refusal("invalidParams", "Give `plan` or `planFile`.")
    Redactor(caller.env).refuse_keys(plan)
    command = partial(requirements.submit_plan, plan=plan, review_id=review_id())
    return await change(caller, params, command, "planning")


@handles(methods.APPROVE)
async def approve(caller: Caller, params: methods.ChangeParams) -> Task:
    return await service(caller).approve(await request(caller, params, "awaitingApproval"))


@handles(methods.START_NODE)
async def start_node(caller: Caller, params: methods.StartParams) -> Task:
    command = partial(submissions.start, node_id=params.node_id, worker=params.worker)
    return await change(caller, params, command, "active")


@handles(methods.SUBMIT_NODE)
async def submit_node(caller: Caller, params: methods.SubmitParams) -> Task:
    command = partial(
        submissions.submit,
        review_id=review_id(),
        node_id=params.node_id,
        attempt=params.attempt,
        report=params.report,
    )
    return await change(caller, params, command, "active")


@handles(methods.REWORK_NODE)
async def rework_node(caller: Caller, params: methods.ReworkParams) -> Task:
    command = partial(submissions.rework, reason=params.reason, node_id=params.node_id)
    return await change(caller, params, command)


@handles(methods.REQUEST_COMPLETION)
async def request_completion(caller: Caller, params: methods.CompletionParams) -> Task:
    command = partial(submissions.request_completion, review_id=review_id(), report=params.report)
    return await change(caller, params, command, "active")


@handles(methods.PROPOSE_REPAIR)
async def propose_repair(caller: Caller, params: methods.RepairParams) -> Task:
    command = partial(submissions.propose_repair, reason=params.reason, roots=params.node_ids)
    return await change(caller, params, command, "complete")


@handles(methods.CONFIRM_REPAIR)
async def confirm_repair(caller: Caller, params: methods.ChangeParams) -> Task:
    return await service(caller).confirm_repair(await request(caller, params, "complete"))


@handles(methods.DISMISS_REPAIR)
async def dismiss_repair(caller: Caller, params: methods.ChangeParams) -> Task:
    return await change(caller, params, controls.dismiss_repair, "complete")


@handles(methods.ANSWER)
async def answer(caller: Caller, params: methods.AnswerParams) -> Task:
    return await service(caller).answer(await request(caller, params, "paused"), params.text)


@handles(methods.TELL)
async def tell(caller: Caller, params: methods.TellParams) -> Task:
    """With no name, the one task that has a question is preferred to other unfinished ones."""
    if not params.task_id:
        repository = await task_repository(caller, params.cwd)
        here = (t for t in caller.services.tasks.unfinished() if t.repository == repository)
        asking = [task.id for task in here if task.pause and task.pause.reason == "decision"]
        params.task_id = asking[0] if len(asking) == 1 else None
    told = await request(caller, params)
    return await service(caller).tell(told, params.text, params.node_id, params.confirm)


@handles(methods.ACCEPT)
async def accept(caller: Caller, params: methods.NodeParams) -> Task:
    return await service(caller).accept(await request(caller, params, "paused"), params.node_id)


@handles(methods.REBASE)
async def rebase(caller: Caller, params: methods.ChangeParams) -> Task:
    return await service(caller).rebase(await request(caller, params, "paused"))


@handles(methods.ATTACH)
async def attach(caller: Caller, params: methods.AttachParams) -> Task:
    return await change(
        caller, params, partial(executors.attach_session, session_id=params.session_id)
    )


@handles(methods.PAUSE)
async def pause(caller: Caller, params: methods.PauseParams) -> Task:
    return await service(caller).pause(
        await request(caller, params, "active", "reviewing"), params.interrupt
    )


@handles(methods.CANCEL)
async def cancel(caller: Caller, params: methods.ChangeParams) -> Task:
    return await service(caller).cancel(await request(caller, params))


@handles(methods.RESUME)
async def resume(caller: Caller, params: methods.ResumeParams) -> Task:
    return await service(caller).resume(await request(caller, params, "paused"), params)


@handles(methods.RUN)
async def run(caller: Caller, params: methods.RunParams) -> Task:
    conductor = caller.services.conductor
    if params.create:
        return await asyncio.shield(conductor.create(params, caller.env, runs.begin))
    task = await resolve_task(caller, params, "active")
    return await asyncio.shield(conductor.run(task, params, caller.env, runs.begin))
