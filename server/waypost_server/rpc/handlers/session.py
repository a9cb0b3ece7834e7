"""Handles `session/*`."""

from waypost_protocol.base import Empty
from waypost_protocol.methods import session as methods
from waypost_protocol.sessions import Session
from waypost_server.rpc.dispatch import Caller, handles


@handles(methods.OPEN)
async def open_session(caller: Caller, params: methods.OpenParams) -> methods.OpenResult:
    return await caller.services.sessions.open(params, caller.role, caller.env)


@handles(methods.PROMPT)
async def prompt(caller: Caller, params: methods.PromptParams) -> methods.PromptResult:
    return await caller.services.sessions.prompt(params, caller.role, caller.env)


@handles(methods.BEFORE_TOOL)
async def before_tool(caller: Caller, params: methods.BeforeToolParams) -> methods.BeforeToolResult:
    return await caller.services.sessions.before_tool(params, caller.role, caller.env)


@handles(methods.AFTER_TOOL)
async def after_tool(caller: Caller, params: methods.AfterToolParams) -> methods.AfterToolResult:
    return await caller.services.sessions.after_tool(params, caller.role, caller.env)


@handles(methods.TURN_END)
async def turn_end(caller: Caller, params: methods.TurnEndParams) -> methods.TurnEndResult:
    return await caller.services.sessions.turn_end(params, caller.role, caller.env)


@handles(methods.CLOSE)
async def close(caller: Caller, params: methods.CloseParams) -> Empty:
    await caller.services.sessions.close_session(params, caller.role, caller.env)
    return Empty()


@handles(methods.GET)
async def get(caller: Caller, params: methods.GetParams) -> Session:
    queries = caller.services.session_queries
    return await queries.get(await queries.resolve(params))


@handles(methods.LIST)
async def list_sessions(caller: Caller, params: methods.ListParams) -> methods.SessionList:
    return await caller.services.session_queries.page(params)
