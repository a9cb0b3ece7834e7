"""Stores batches and logs their events. Memory is updated only after the write is on disk.

Any role can read the event log, so an event here never has a token, held text or a reason.
"""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic_core import to_json

from waypost_protocol.base import Actor
from waypost_protocol.batches import Batch
from waypost_protocol.errors import Refusal
from waypost_protocol.event_kinds import GuardEvent
from waypost_protocol.events import Event
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.guard.batches import is_undelivered
from waypost_server.store import Record, Store

KIND = "batch"
ANSWER_KIND = "guardAnswer"

_SUMMARIES = {
    "checking": "A message is being checked",
    "held": "A message is held: it may be meant for another window",
    "admitted": "Held messages were admitted",
    "cancelled": "Held messages were cancelled",
    "moved": "Held messages were sent to another window",
    "delivered": "Held messages went to the agent",
}
_PUBLIC_FIELDS = {"label", "belongs_to", "moved_to", "moved_from", "delivered_with"}


class BatchStore:
    def __init__(self, store: Store) -> None:
        self.pending: dict[str, Batch] = {}
        """The held batch of each session that has one."""
        self.checking: set[str] = set()
        """The ids of held batches that a model is still classifying."""
        self._undelivered: dict[str, Batch] = {}
        self._store = store

    async def recover(self) -> None:
        for batch in sorted(
            await self._store.live_records(KIND, Batch), key=lambda b: b.messages[0].at
        ):
            self._update_memory(batch)

    def undelivered(self, session_id: str) -> list[Batch]:
        return [batch for batch in self._undelivered.values() if batch.session_id == session_id]

    def waiting_sessions(self) -> set[str]:
        return {*self.pending, *(batch.session_id for batch in self._undelivered.values())}

    def held_in(self, session_id: str) -> Batch:
        if batch := self.pending.get(session_id):
            return batch
        raise Refusal("notFound", "Nothing is held in that window. `/guard history` has the past.")

    async def get(self, batch_id: str, session_id: str | None = None) -> Batch:
        batch = await self._store.get(KIND, batch_id, Batch)
        if not batch or session_id not in (None, batch.session_id):
            raise Refusal(
                "notFound", f"There is no batch {batch_id!r}. `/guard history` lists them."
            )
        return batch

    async def history(
        self, session_id: str, cursor: int | None, limit: int
    ) -> tuple[list[Batch], int | None]:
        return await self._store.page(KIND, Batch, owner=session_id, cursor=cursor, limit=limit)

    async def held(self, cursor: int | None, limit: int) -> tuple[list[Batch], int | None]:
        while True:
            live, cursor = await self._store.page(
                KIND, Batch, live=True, cursor=cursor, limit=limit
            )
            held = [b for b in live if b.state == "held" and b.id not in self.checking]
            if held or cursor is None:
                return held, cursor

    async def stored_answer(self, params: PromptParams) -> PromptResult | None:
        """Returns the answer that this message got before, if it changed a batch."""
        return await self._store.get(ANSWER_KIND, _answer_id(params), PromptResult)

    async def write(
        self,
        batches: Sequence[Batch],
        by: Actor = "waypost",
        answered: tuple[PromptParams, PromptResult] | None = None,
    ) -> None:
        """Commits batches together with the answer, so that a message sent again acts only once."""
        records = [
            Record(KIND, b.id, b, b.session_id, b.state == "held" or is_undelivered(b))
            for b in batches
        ]
        if answered:
            params, result = answered
            records.append(Record(ANSWER_KIND, _answer_id(params), result, params.session_id))
        events = [self._event(b, kind, by) for b in batches for kind in self._event_kinds(b)]
        await self._store.commit(events, records)
        for batch in batches:
            self._update_memory(batch)

    def _event_kinds(self, batch: Batch) -> list[GuardEvent]:
        if batch.id in self.checking:
            return ["checking"]
        if batch.delivered_with is None:
            return [batch.state]
        return ["delivered"] if batch.id in self._undelivered else ["admitted", "delivered"]

    def _event(self, batch: Batch, kind: GuardEvent, by: Actor) -> Event:
        return Event(
            subject=f"session:{batch.session_id}",
            kind=f"guard/{kind}",
            summary=_SUMMARIES[kind],
            at=datetime.now(UTC),
            by=by,
            data={
                "batchId": batch.id,
                "messageIds": [message.id for message in batch.messages],
                **batch.model_dump(include=_PUBLIC_FIELDS, exclude_none=True),
            },
        )

    def _update_memory(self, batch: Batch) -> None:
        if batch.state == "held":
            self.pending[batch.session_id] = batch
        elif (pending := self.pending.get(batch.session_id)) and pending.id == batch.id:
            del self.pending[batch.session_id]
        if is_undelivered(batch):
            self._undelivered[batch.id] = batch
        else:
            self._undelivered.pop(batch.id, None)


def _answer_id(params: PromptParams) -> str:
    """Returns a key that covers the text, so that a reused id swallows no new message."""
    message = to_json([params.session_id, params.message_id, params.text])
    return hashlib.sha256(message).hexdigest()
