"""Ids for the calls of a harness that gives none, so that each result finds its call."""

import asyncio
import secrets

from pydantic import BaseModel

from waypost_protocol.methods.session import BeforeToolParams
from waypost_server.runtime.call_identity import digest
from waypost_server.store import Record, Store

KIND = "hookCalls"
MAX_ALIKE = 16


class Running(BaseModel):
    """Identical calls with no result yet. Stored, since a call may outlast the daemon."""

    ids: list[str] = []


class CallIds:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = asyncio.Lock()

    async def began(self, call: BeforeToolParams) -> None:
        async with self._turn:
            ids = [id for id in await self._running(call) if id != call.call_id]
            await self._save(call, [*ids, call.call_id][-MAX_ALIKE:])

    async def ended(self, call: BeforeToolParams) -> str | None:
        """Returns the newest such call's id, because one that the person refused never ends."""
        async with self._turn:
            if not (ids := await self._running(call)):
                return None
            await self._save(call, ids[:-1])
            return ids[-1]

    async def _running(self, call: BeforeToolParams) -> list[str]:
        return (await self._store.get(KIND, _key(call), Running) or Running()).ids

    async def _save(self, call: BeforeToolParams, ids: list[str]) -> None:
        record = Record(KIND, _key(call), Running(ids=ids) if ids else None, call.session_id)
        await self._store.commit(records=[record])


def new_call_id() -> str:
    return f"c-{secrets.token_hex(6)}"


def _key(call: BeforeToolParams) -> str:
    """Identifies a call. An edit's text is left out: the person may change it before allowing."""
    tool = call.tool
    target = tool.command or (tool.kind == "edit" and tool.paths) or tool.input
    return digest(call.session_id, tool.name, target)
