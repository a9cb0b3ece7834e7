import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import task as methods
from waypost_protocol.tasks import Task, TaskState
from waypost_server.redaction import Redactor
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.project import repository_of
from waypost_server.tasks.commands import controls, requirements, runs, submissions, verdicts
from waypost_server.tasks.factory import plan_of
from waypost_server.tasks.lifecycle import Command, Draft, is_conducted, is_replanning
from waypost_server.tasks.registry import review_id
from waypost_server.tasks.review_options import usable_reviewer
from waypost_server.workspace.repository import Repository


async def meant(caller: Caller, params: methods.TaskParams, *states: TaskState) -> Task:
    """The task named. With no name, one that is in one of `states` is the likelier."""
    tasks = caller.services.tasks
    if params.task_id:
        return await tasks.get(params.task_id)
    if not (repository := await repository_of(params.cwd)):
        raise Refusal("invalidParams", "Give `taskId`, or `cwd` if only one task can be meant.")
    return await tasks.meant(repository, states)


async def change(
    caller: Caller, params: methods.ChangeParams, command: Command, *states: TaskState
) -> Task:
    task = await meant(caller, params, *states)
    return await caller.services.tasks.change(
        task.id, command, by=caller.role, revision=params.revision
    )


async def _proceed(
    caller: Caller, params: methods.ChangeParams, command: Command, *states: TaskState
) -> Task:
    task = await meant(caller, params, *states)
    conductor = caller.services.conductor
    return await asyncio.shield(conductor.proceed(task.id, [command], caller.env, params.revision))


@handles(methods.CREATE)
async def create(caller: Caller, params: methods.CreateParams) -> Task:
    services, session_id = caller.services, params.session_id
    harness = await services.sessions.harness_of(session_id) if session_id else None
    return await asyncio.shield(services.factory.create(params, caller.role, caller.env, harness))


@handles(methods.GET)
async def get(caller: Caller, params: methods.TaskParams) -> Task:
    return await meant(caller, params)


@handles(methods.LIST)
async def list_tasks(caller: Caller, params: methods.ListParams) -> methods.TaskList:
    tasks, cursor = await caller.services.tasks.page(
        await repository_of(params.cwd), params.unfinished, params.cursor, params.limit
    )
    return methods.TaskList(tasks=tasks, next_cursor=cursor)


@handles(methods.WAIT)
async def wait(caller: Caller, params: methods.WaitParams) -> Task:
    tasks, task = caller.services.tasks, await meant(caller, params)
    with suppress(TimeoutError):
        async with asyncio.timeout(params.wait_ms / 1000):
            return await tasks.until(
                task.id,
                lambda t: not (t.state == "reviewing" or is_conducted(t) or is_replanning(t)),
            )
    return await tasks.get(task.id)


@handles(methods.EDIT)
async def edit(caller: Caller, params: methods.EditParams) -> Task:
    if params.objective is None and params.checks is None and params.checklist is None:
        raise Refusal("invalidParams", "Give a new objective, checks or checklist.")
    command = partial(
        requirements.edit,
        objective=params.objective,
        checks=params.checks,
        checklist=params.checklist,
    )
    return await change(caller, params, command)


@handles(methods.SUBMIT_PLAN)
async def submit_plan(caller: Caller, params: methods.PlanParams) -> Task:
    if not (plan := plan_of(params)):
        raise Refusal("invalidParams", "Give `plan` or `planFile`.")
    Redactor(caller.env).refuse_keys(plan)
    command = partial(requirements.submit_plan, plan=plan, review_id=review_id())
    return await change(caller, params, command, "planning")


@handles(methods.APPROVE)
async def approve(caller: Caller, params: methods.ChangeParams) -> Task:
    return await _proceed(caller, params, requirements.approve, "awaitingApproval")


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
    return await _proceed(caller, params, controls.confirm_repair, "complete")


@handles(methods.DISMISS_REPAIR)
async def dismiss_repair(caller: Caller, params: methods.ChangeParams) -> Task:
    return await change(caller, params, controls.dismiss_repair, "complete")


@handles(methods.ANSWER)
async def answer(caller: Caller, params: methods.AnswerParams) -> Task:
    return await _proceed(caller, params, partial(controls.answer, text=params.text), "paused")


@handles(methods.ACCEPT)
async def accept(caller: Caller, params: methods.NodeParams) -> Task:
    before = await meant(caller, params, "paused")
    params.task_id = before.id
    reviews = caller.services.reviews

    def overrule(draft: Draft) -> None:
        overruled.append(verdicts.accept(draft, params.node_id))

    overruled: list[str] = []
    # Held until the findings are waived, so that the next review does not raise them again.
    async with reviews.waivers.lock(before.id):
        task = await _proceed(caller, params, overrule)
        await asyncio.shield(reviews.waivers.overrule(await reviews.get(overruled[0])))
    return task


@handles(methods.REBASE)
async def rebase(caller: Caller, params: methods.ChangeParams) -> Task:
    task = await meant(caller, params, "paused")
    base = await caller.services.factory.head_of(await Repository.find(Path(task.cwd)))
    return await change(caller, params, partial(requirements.rebase, base=base), "paused")


@handles(methods.ATTACH)
async def attach(caller: Caller, params: methods.AttachParams) -> Task:
    return await change(caller, params, partial(controls.attach, session_id=params.session_id))


@handles(methods.PAUSE)
async def pause(caller: Caller, params: methods.PauseParams) -> Task:
    if not params.interrupt:
        return await change(caller, params, controls.pause, "active", "reviewing")
    task = await meant(caller, params, "active", "reviewing")
    return await asyncio.shield(
        caller.services.conductor.halt(task.id, controls.pause, params.revision)
    )


@handles(methods.CANCEL)
async def cancel(caller: Caller, params: methods.ChangeParams) -> Task:
    task = await meant(caller, params)
    return await asyncio.shield(
        caller.services.conductor.halt(task.id, controls.cancel, params.revision)
    )


@handles(methods.RESUME)
async def resume(caller: Caller, params: methods.ResumeParams) -> Task:
    services, task = caller.services, await meant(caller, params, "paused")
    commands = await services.conductor.bounds(task, params)
    if params.reviewer:
        config = await services.projects.config(None)
        reviewer = usable_reviewer(params.reviewer, config, caller.env)
        commands.append(partial(controls.change_reviewer, reviewer=reviewer))
    # A run that ended with work left, as after an edit, goes on with no pause to lift.
    if not task.run or not runs.is_due(task) or params.note:
        commands.append(partial(controls.resume, note=params.note))
    elif task.queued:
        commands.append(runs.dequeue)
    if params.from_saved:
        commands.append(runs.restore)
    return await asyncio.shield(
        services.conductor.proceed(task.id, commands, caller.env, params.revision)
    )


@handles(methods.RUN)
async def run(caller: Caller, params: methods.RunParams) -> Task:
    conductor = caller.services.conductor
    if params.create:
        return await asyncio.shield(conductor.create(params, caller.env, runs.begin))
    task = await meant(caller, params, "active")
    return await asyncio.shield(conductor.run(task, params, caller.env, runs.begin))
