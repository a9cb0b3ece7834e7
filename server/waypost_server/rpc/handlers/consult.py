"""The `consult/*` methods, behind `waypost ask`."""

import asyncio

from waypost_protocol.errors import Refusal
from waypost_protocol.methods import consult as methods
from waypost_protocol.tasks import Task
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.rpc.handlers.project import repository_of


@handles(methods.ASK)
async def ask(caller: Caller, params: methods.AskParams) -> methods.Exchange:
    return await asyncio.shield(caller.services.consultations.ask(params, caller.env))


@handles(methods.WAIT)
async def wait(caller: Caller, params: methods.WaitParams) -> methods.Exchange:
    return await caller.services.consultations.get(params.exchange_id, params.wait_ms / 1000)


@handles(methods.LIST)
async def list_exchanges(caller: Caller, params: methods.ListParams) -> methods.ExchangeList:
    if not (about := params.task_id or await repository_of(params.cwd)):
        raise Refusal("invalidParams", "Give `taskId` or `cwd`.")
    exchanges, cursor = await caller.services.consultations.page(about, params.cursor, params.limit)
    return methods.ExchangeList(exchanges=exchanges, next_cursor=cursor)


@handles(methods.APPLY)
async def apply(caller: Caller, params: methods.ExchangeParams) -> Task:
    return await asyncio.shield(caller.services.consultations.apply(params.exchange_id, caller.env))
