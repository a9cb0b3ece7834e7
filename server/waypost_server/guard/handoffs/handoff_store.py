"""Creates and stores handoffs, and pages through their evidence. A manifest never changes."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import BaseModel

from waypost_protocol.base import PageParams
from waypost_protocol.batches import Batch
from waypost_protocol.errors import Refusal
from waypost_protocol.events import Event
from waypost_protocol.handoffs import EvidenceEntry, Handoff
from waypost_protocol.methods.guard import Evidence, EvidenceParams, HandoffList, HandoffParams
from waypost_server.guard import batch_store
from waypost_server.guard.batches import random_code
from waypost_server.guard.handoffs import linked_records, markdown
from waypost_server.guard.handoffs.linked_records import LinkedRecord, LinkedRecords, UserRequest
from waypost_server.guard.safe_text import Redact, safe_line
from waypost_server.guard.windows import GuardWindow
from waypost_server.store import Record, Store

KIND = "handoff"
MANIFEST_KIND = "manifest"

ENTRIES_PER_PAGE = 20
CHARACTERS_PER_PAGE = 4_000


class Reference(BaseModel):
    entry: EvidenceEntry
    record: int | str
    """An event's `seq`, or a batch's id."""
    masked: str | None = None
    """The text, if it had a secret: a later reader may not know that it is one."""


class Manifest(BaseModel):
    session_id: str
    references: list[Reference]


@dataclass
class HandoffStore:
    store: Store

    async def export(self, window: GuardWindow, params: HandoffParams, redact: Redact) -> Handoff:
        head = self.store.head
        requests = await self._requests(window, head)
        wanted = linked_records.select_requests(requests, params.message_ids, params.containing)
        found = LinkedRecords(wanted, [r for r in requests if not any(r is one for one in wanted)])
        async for event in self._events(window, head):
            found.add(event)
        references = await asyncio.to_thread(
            lambda: [_reference(n, linked, redact) for n, linked in enumerate(found.records, 1)]
        )
        handoff_id, entries = f"h-{random_code(7)}", [reference.entry for reference in references]
        handoff = Handoff(
            id=handoff_id,
            session_id=window.session_id,
            ticket=window.binding.ticket if window.binding else None,
            at=datetime.now(UTC),
            message_ids=[id for request in wanted for id in request.message_ids],
            note=markdown.handoff_note(handoff_id, window, params.account, found, entries, redact),
            entries=len(entries),
        )
        manifest = Manifest(session_id=window.session_id, references=references)
        event = Event(
            subject=_subject(window),
            kind="guard/handoff",
            summary=f"Handoff {handoff_id} was written",
            at=handoff.at,
            data=handoff.model_dump(include={"ticket"}, exclude_none=True)
            | {"handoffId": handoff_id},
        )
        records = [
            Record(KIND, handoff_id, handoff, _owner(window)),
            Record(MANIFEST_KIND, handoff_id, manifest, window.session_id),
        ]
        await self.store.commit([event], records)
        return handoff

    async def page(self, window: GuardWindow, params: PageParams) -> HandoffList:
        handoffs, cursor = await self.store.page(
            KIND, Handoff, owner=_owner(window), cursor=params.cursor, limit=params.limit
        )
        return HandoffList(handoffs=handoffs, next_cursor=cursor)

    async def evidence(
        self, window: GuardWindow, params: EvidenceParams, redact: Redact
    ) -> Evidence:
        manifest = await self.store.get(MANIFEST_KIND, params.handoff_id, Manifest)
        if not manifest or manifest.session_id != window.session_id:
            raise Refusal(
                "notFound",
                f"This session made no handoff {params.handoff_id!r}. Evidence can be read only "
                "from the session that the note names.",
            )
        references, start = manifest.references, params.cursor
        if params.entry is None:
            listed = references[start : start + ENTRIES_PER_PAGE]
            entries = [(await self._read(window, reference))[0] for reference in listed]
            cursor = _next_cursor(start, ENTRIES_PER_PAGE, len(references))
            return Evidence(entries=entries, next_cursor=cursor)
        if params.entry > len(references):
            raise Refusal("notFound", f"That handoff has entries 1 to {len(references)}.")
        entry, text = await self._read(window, references[params.entry - 1])
        if text is None:
            return Evidence(entries=[entry])
        # The whole text is redacted before it is cut, so that no secret straddles two pages.
        text = await asyncio.to_thread(redact, text)
        page = text[start : start + CHARACTERS_PER_PAGE]
        cursor = _next_cursor(start, CHARACTERS_PER_PAGE, len(text))
        return Evidence(entries=[entry], text=page, next_cursor=cursor)

    async def _requests(self, window: GuardWindow, head: int) -> list[UserRequest]:
        """Returns the requests, oldest first, but each batch after the prompt it went with."""
        requests: list[UserRequest] = []
        async for event in self._events(window, head):
            if request := linked_records.prompt_request(event):
                same_prompt = requests and requests[-1].work_id == request.work_id
                requests.insert(len(requests) - bool(same_prompt), request)
            elif event.kind == "guard/delivered" and event.data["label"] != "inScope":
                batch = await self.store.get(batch_store.KIND, event.data["batchId"], Batch)
                requests += [linked_records.batch_request(batch)] if batch else []
        return requests

    async def _events(self, window: GuardWindow, head: int) -> AsyncIterator[Event]:
        cursor: int | None = 0
        while cursor is not None and cursor < head:
            events, cursor = await self.store.events(_subject(window), cursor, 500)
            for event in events:
                if event.seq <= head:
                    yield event

    async def _read(
        self, window: GuardWindow, reference: Reference
    ) -> tuple[EvidenceEntry, str | None]:
        source: linked_records.Source | None
        if isinstance(reference.record, str):
            source = await self.store.get(batch_store.KIND, reference.record, Batch)
        else:
            events, _ = await self.store.events(_subject(window), reference.record - 1, 1)
            source = next((event for event in events if event.seq == reference.record), None)
        if source and linked_records.digest(source) == reference.entry.sha256:
            return reference.entry, reference.masked or linked_records.record_text(source)
        return reference.entry.model_copy(update={"available": False, "title": ""}), None


def _reference(number: int, linked: LinkedRecord, redact: Redact) -> Reference:
    source = linked.source
    masked = redact(text := linked_records.record_text(source))
    return Reference(
        entry=EvidenceEntry(
            number=number,
            kind=linked.kind,
            title=safe_line(masked.strip().partition("\n")[0], 100),
            mixed=linked.mixed,
            sha256=linked_records.digest(source),
        ),
        record=source.id if isinstance(source, Batch) else source.seq,
        masked=None if masked == text else masked,
    )


def _subject(window: GuardWindow) -> str:
    return f"session:{window.session_id}"


def _owner(window: GuardWindow) -> str:
    """Returns what a handoff is listed under: a bound session's ticket, or else the session."""
    return f"ticket:{window.binding.ticket}" if window.binding else _subject(window)


def _next_cursor(start: int, page: int, length: int) -> int | None:
    return start + page if start + page < length else None
