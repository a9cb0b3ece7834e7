"""Handles `guard/*`."""

from waypost_protocol.base import PageParams
from waypost_protocol.batches import Batch, Binding, WindowStatus
from waypost_protocol.handoffs import Handoff
from waypost_protocol.methods import guard as methods
from waypost_server.guard.windows import GuardWindow
from waypost_server.rpc.dispatch import Caller, handles


@handles(methods.ASSESS)
async def assess(caller: Caller, params: methods.AssessParams) -> methods.Assessment:
    objective = _objective(caller, params.session_id)
    return await caller.services.guard.assess(params.session_id, params.text, caller.env, objective)


@handles(methods.STATUS)
async def status(caller: Caller, params: methods.StatusParams) -> methods.GuardStatus:
    return methods.GuardStatus(windows=await caller.services.guard.status(params.session_id))


@handles(methods.PENDING)
async def pending(caller: Caller, params: PageParams) -> methods.BatchList:
    batches, cursor = await caller.services.guard.batch_store.held(params.cursor, params.limit)
    return methods.BatchList(batches=batches, next_cursor=cursor)


@handles(methods.REVIEW)
async def review(caller: Caller, params: methods.BatchParams) -> Batch:
    batch_store = caller.services.guard.batch_store
    if params.batch_id:
        return await batch_store.get(params.batch_id, params.session_id)
    return batch_store.held_in((await _window(caller, params)).session_id)


@handles(methods.HISTORY)
async def history(caller: Caller, params: methods.HistoryParams) -> methods.BatchList:
    window, batch_store = await _window(caller, params), caller.services.guard.batch_store
    batches, cursor = await batch_store.history(window.session_id, params.cursor, params.limit)
    return methods.BatchList(batches=batches, next_cursor=cursor)


@handles(methods.ALLOW)
async def allow(caller: Caller, params: methods.DecisionParams) -> Batch:
    return await caller.services.guard.allow(params)


@handles(methods.CANCEL)
async def cancel(caller: Caller, params: methods.DecisionParams) -> Batch:
    return await caller.services.guard.cancel(params)


@handles(methods.MOVE)
async def move(caller: Caller, params: methods.MoveParams) -> Batch:
    return await caller.services.guard.move(params)


@handles(methods.TASK)
async def task(caller: Caller, params: methods.GoalParams) -> WindowStatus:
    window = await _window(caller, params)
    objective = _objective(caller, window.session_id)
    return await caller.services.guard.set_subject(window, params.goal, caller.env, objective)


@handles(methods.BIND)
async def bind(caller: Caller, params: methods.BindParams) -> WindowStatus:
    binding = Binding.model_validate(params.model_dump())
    return await caller.services.guard.bind(params.session_id, binding, caller.env)


@handles(methods.HANDOFF)
async def handoff(caller: Caller, params: methods.HandoffParams) -> Handoff:
    window, guard = await _window(caller, params), caller.services.guard
    return await guard.handoffs.export(window, params, guard.redactor(window, caller.env))


@handles(methods.HANDOFFS)
async def handoffs(caller: Caller, params: methods.HistoryParams) -> methods.HandoffList:
    return await caller.services.guard.handoffs.page(await _window(caller, params), params)


@handles(methods.EVIDENCE)
async def evidence(caller: Caller, params: methods.EvidenceParams) -> methods.Evidence:
    window, guard = await _window(caller, params), caller.services.guard
    return await guard.handoffs.evidence(window, params, guard.redactor(window, caller.env))


async def _window(caller: Caller, params: methods.WindowParams) -> GuardWindow:
    return await caller.services.guard.windows.resolve(params.session_id, params.cwd)


def _objective(caller: Caller, session_id: str) -> str | None:
    found = caller.services.tasks.of_session(session_id)
    return found.objective if found else None
