"""Steps, plans, the queue and worktrees: the methods that serve long runs."""

import asyncio
import sys
from functools import partial

from waypost_protocol.base import Empty
from waypost_protocol.methods import conduct as methods
from waypost_protocol.methods.task import ChangeParams
from waypost_protocol.tasks import Task
from waypost_server.execution.queue import service_unit
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.task import change, request, resolve_task, service, task_repository
from waypost_server.tasks.commands import invariants, runs, step_edits


@handles(methods.ADD_STEP)
async def add_step(caller: Caller, params: methods.AddStepParams) -> Task:
    command = partial(step_edits.add, step=params.step, before=params.before, after=params.after)
    return await change(caller, params, command)


@handles(methods.EDIT_STEP)
async def edit_step(caller: Caller, params: methods.EditStepParams) -> Task:
    command = partial(
        step_edits.edit,
        node_id=params.node_id,
        step=params.step,
        before=params.before,
        after=params.after,
    )
    return await change(caller, params, command)


@handles(methods.REMOVE_STEP)
async def remove_step(caller: Caller, params: methods.RemoveStepParams) -> Task:
    return await change(caller, params, partial(step_edits.remove, node_id=params.node_id))


@handles(methods.ADD_INVARIANT)
async def add_invariant(caller: Caller, params: methods.InvariantParams) -> Task:
    return await change(caller, params, partial(invariants.add, texts=[params.text]))


@handles(methods.REPLAN)
async def replan(caller: Caller, params: methods.ReplanParams) -> Task:
    task, plan_jobs = await resolve_task(caller, params), caller.services.plan_jobs
    return await asyncio.shield(
        plan_jobs.request(task, params.note, params.preview, caller.env, params.revision)
    )


@handles(methods.CONFIRM_REPLAN)
async def confirm_replan(caller: Caller, params: ChangeParams) -> Task:
    return await service(caller).confirm_replan(await request(caller, params, "paused"))


@handles(methods.DISMISS_REPLAN)
async def dismiss_replan(caller: Caller, params: ChangeParams) -> Task:
    return await change(caller, params, step_edits.dismiss_replan, "paused")


@handles(methods.CLEAN)
async def clean(caller: Caller, params: methods.CleanParams) -> methods.Cleaning:
    repository = await task_repository(caller, params.cwd)
    found = await asyncio.shield(caller.services.conductor.clean(repository, params.dry_run))
    return methods.Cleaning(worktrees=found)


@handles(methods.DRAFT)
async def draft(caller: Caller, params: methods.DraftParams) -> methods.PlanDraft:
    return await caller.services.plan_jobs.draft(params, caller.env)


@handles(methods.WAIT_FOR_DRAFT)
async def wait_for_draft(caller: Caller, params: methods.DraftWaitParams) -> methods.PlanDraft:
    return await caller.services.plan_jobs.wait_for_draft(params.draft_id, params.wait_ms / 1000)


@handles(methods.ENQUEUE)
async def enqueue(caller: Caller, params: methods.EnqueueParams) -> Task:
    task = None if params.create else await resolve_task(caller, params)
    return await asyncio.shield(caller.services.queue.add(task, params, caller.env))


@handles(methods.DEQUEUE)
async def dequeue(caller: Caller, params: ChangeParams) -> Task:
    return await change(caller, params, runs.dequeue)


@handles(methods.LIST_QUEUE)
async def list_queue(caller: Caller, _: Empty) -> methods.QueueListing:
    return await caller.services.queue.listing()


@handles(methods.SERVICE)
async def print_service_unit(caller: Caller, params: methods.ServiceParams) -> methods.ServiceUnit:
    system = params.system or ("launchd" if sys.platform == "darwin" else "systemd")
    return service_unit.unit(system, sys.executable, caller.env)
