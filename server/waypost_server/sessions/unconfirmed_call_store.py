"""Stores unconfirmed calls, and finds those that bind a session.

A family of sessions shares all of its own. One whose outcome was lost also binds the other
sessions of its folder for a day, since after a crash the work often goes on in a new session.
"""

from datetime import UTC, datetime, timedelta

from waypost_server.runtime.repeat_protection import UnconfirmedCall
from waypost_server.sessions import records
from waypost_server.sessions.records import StoredSession
from waypost_server.store import Record, Store

SHARED_FOR = timedelta(days=1)
MAX_LOADED = 10_000


class UnconfirmedCallStore:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._families: dict[str, dict[str, UnconfirmedCall]] = {}
        self._shared: dict[str, UnconfirmedCall] = {}

    async def recover(self) -> list[Record]:
        """Marks the calls that were in flight as cut off, since their results are lost."""
        changes = []
        for tracked in await self._store.live_records(records.UNCONFIRMED_CALL, UnconfirmedCall):
            state = "cutOff" if tracked.state == "inFlight" else tracked.state
            changes.append(self.put(tracked, tracked.model_copy(update={"state": state})))
        return changes

    async def load(self, family: str) -> None:
        if family not in self._families:
            unconfirmed, _ = await self._store.page(
                records.UNCONFIRMED_CALL, UnconfirmedCall, owner=family, limit=MAX_LOADED
            )
            self._families.setdefault(
                family, {tracked.id: tracked for tracked in reversed(unconfirmed)}
            )

    def forget(self, family: str) -> None:
        self._families.pop(family, None)

    def over(self, state: StoredSession, now: datetime) -> dict[str, UnconfirmedCall]:
        own = self._families.get(state.family, {})
        shared = {
            id: tracked
            for id, tracked in self._shared.items()
            if tracked.folder == state.cwd and now - tracked.at < SHARED_FOR
        }
        return shared | own if shared else own

    def put(self, tracked: UnconfirmedCall, after: UnconfirmedCall | None) -> Record:
        """Replaces a call in memory, or drops it. Returns the change for the store."""
        family = self._families.get(tracked.family, {})
        if after:
            family[tracked.id] = after
        else:
            family.pop(tracked.id, None)
        lapsed = datetime.now(UTC) - SHARED_FOR
        self._shared = {
            id: h for id, h in self._shared.items() if id != tracked.id and h.at > lapsed
        }
        if after and after.folder and after.state not in ("inFlight", "ran") and after.at > lapsed:
            self._shared[tracked.id] = after
        live = tracked.id in self._shared or (after is not None and after.state == "inFlight")
        return Record(records.UNCONFIRMED_CALL, tracked.id, after, tracked.family, live=live)
