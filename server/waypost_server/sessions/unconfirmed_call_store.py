"""Which holds bind which session.

A family of sessions shares all of its holds. One whose outcome was lost also binds the other
sessions of its folder for a day, since after a crash the work often goes on in a new session.
"""

from datetime import UTC, datetime, timedelta

from waypost_server.runtime.reconcile import UnconfirmedCall
from waypost_server.sessions import records
from waypost_server.sessions.records import StoredSession
from waypost_server.store import Record, Store

SHARED_FOR = timedelta(days=1)
MOST_LOADED = 10_000


class UnconfirmedCallStore:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._families: dict[str, dict[str, UnconfirmedCall]] = {}
        self._shared: dict[str, UnconfirmedCall] = {}

    async def recover(self) -> list[Record]:
        """Marks the calls that were in flight as cut off, since their results are lost."""
        changes = []
        for hold in await self._store.live(records.HOLD, UnconfirmedCall):
            state = "cutOff" if hold.state == "inFlight" else hold.state
            changes.append(self.put(hold, hold.model_copy(update={"state": state})))
        return changes

    async def load(self, family: str) -> None:
        if family not in self._families:
            holds, _ = await self._store.page(
                records.HOLD, UnconfirmedCall, owner=family, limit=MOST_LOADED
            )
            self._families.setdefault(family, {hold.id: hold for hold in reversed(holds)})

    def forget(self, family: str) -> None:
        self._families.pop(family, None)

    def over(self, state: StoredSession, now: datetime) -> dict[str, UnconfirmedCall]:
        own = self._families.get(state.family, {})
        shared = {
            id: hold
            for id, hold in self._shared.items()
            if hold.folder == state.cwd and now - hold.at < SHARED_FOR
        }
        return shared | own if shared else own

    def put(self, hold: UnconfirmedCall, after: UnconfirmedCall | None) -> Record:
        """Replaces a call in memory, or drops it. Returns the change for the store."""
        family = self._families.get(hold.family, {})
        if after:
            family[hold.id] = after
        else:
            family.pop(hold.id, None)
        lapsed = datetime.now(UTC) - SHARED_FOR
        self._shared = {id: h for id, h in self._shared.items() if id != hold.id and h.at > lapsed}
        if after and after.folder and after.state not in ("inFlight", "ran") and after.at > lapsed:
            self._shared[hold.id] = after
        live = hold.id in self._shared or (after is not None and after.state == "inFlight")
        return Record(records.HOLD, hold.id, after, hold.family, live=live)
