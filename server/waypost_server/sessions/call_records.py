"""Stores a session's tool calls, and finds the call that a result belongs to."""

from waypost_protocol.base import Model
from waypost_protocol.tools import Tool
from waypost_server.runtime.call_identity import call_identity
from waypost_server.sessions import records
from waypost_server.sessions.records import Call
from waypost_server.sessions.session_log import Entry
from waypost_server.store import Store

MAX_RUNNING = 64
MAX_RUNNING_CHARS = 2**20
"""A larger call is not kept in memory until its result, which is then taken for a change."""
MAX_RECENT = 1000
"""A call that is announced again after so many others is taken for a new one."""


class _CallId(Model):
    id: str


async def find(store: Store, entry: Entry, call_id: str) -> Call | None:
    live = entry.live
    if running := live.running.get(call_id):
        return running[0]
    return await store.get(records.CALL, records.key(live.state.id, call_id), Call)


async def recent_ids(store: Store, entry: Entry) -> dict[str, None]:
    live = entry.live
    if live.recent is None:
        calls, _ = await store.page(records.CALL, _CallId, owner=live.state.id, limit=MAX_RECENT)
        live.recent = dict.fromkeys(call.id for call in reversed(calls))
    return live.recent


def remember_running(entry: Entry, call: Call, tool: Tool) -> None:
    running = entry.live.running
    if len(tool.model_dump_json()) <= MAX_RUNNING_CHARS:
        running[call.id] = call, tool
    if len(running) > MAX_RUNNING:
        del running[next(iter(running))]


def take_tool(entry: Entry, call: Call) -> Tool | None:
    """Returns the call's tool in full. After a restart the logged form serves, if it is uncut."""
    if running := entry.live.running.pop(call.id, None):
        return running[1]
    return call.tool if call.tool and call_identity(call.tool, call.cwd) == call.identity else None


def save(entry: Entry, call: Call) -> None:
    entry.save_record(records.CALL, call.id, call)
    if (recent := entry.live.recent) is not None:
        recent[call.id] = None
        if len(recent) > MAX_RECENT:
            del recent[next(iter(recent))]
