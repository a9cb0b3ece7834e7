"""Making a handoff, and reading its evidence. A manifest refers to records; it never changes."""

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
from waypost_server.guard import ledger
from waypost_server.guard.batches import code
from waypost_server.guard.excerpts import Redact
from waypost_server.guard.handoffs import note, trail
from waypost_server.guard.handoffs.trail import Request, Source, Step, Trail
from waypost_server.guard.windows import Window
from waypost_server.store import Record, Store

KIND = "handoff"
MANIFEST_KIND = "manifest"

INDEX_PAGE = 20
TEXT_PAGE = 4_000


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
class Handoffs:
    store: Store

    async def export(self, window: Window, params: HandoffParams, redact: Redact) -> Handoff:
        head = self.store.head
        requests = await self._requests(window, head)
        wanted = trail.chosen(requests, params.message_ids, params.containing)
        found = Trail(wanted, [r for r in requests if not any(r is one for one in wanted)])
        async for event in self._events(window, head):
            found.add(event)
        references = await asyncio.to_thread(
            lambda: [_freeze(number, step, redact) for number, step in enumerate(found.steps, 1)]
        )
        handoff_id, entries = f"h-{code(7)}", [reference.entry for reference in references]
        handoff = Handoff(
            id=handoff_id,
            session_id=window.session_id,
            ticket=window.binding.ticket if window.binding else None,
            at=datetime.now(UTC),
            message_ids=[id for request in wanted for id in request.message_ids],
            note=note.write(handoff_id, window, params.account, found, entries, redact),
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
            Record(KIND, handoff_id, handoff, _shelf(window)),
            Record(MANIFEST_KIND, handoff_id, manifest, window.session_id),
        ]
        await self.store.commit([event], records)
        return handoff

    async def page(self, window: Window, params: PageParams) -> HandoffList:
        handoffs, cursor = await self.store.page(
            KIND, Handoff, owner=_shelf(window), cursor=params.cursor, limit=params.limit
        )
        return HandoffList(handoffs=handoffs, next_cursor=cursor)

    async def evidence(self, window: Window, params: EvidenceParams, redact: Redact) -> Evidence:
        manifest = await self.store.get(MANIFEST_KIND, params.handoff_id, Manifest)
        if not manifest or manifest.session_id != window.session_id:
            raise Refusal(
                "notFound",
                f"This session made no handoff {params.handoff_id!r}. Evidence can be read only "
                "from the session that the note names.",
            )
        references, start = manifest.references, params.cursor
        if params.entry is None:
            listed = references[start : start + INDEX_PAGE]
            entries = [(await self._read(window, reference))[0] for reference in listed]
            return Evidence(entries=entries, next_cursor=_next(start, INDEX_PAGE, len(references)))
        if params.entry > len(references):
            raise Refusal("notFound", f"That handoff has entries 1 to {len(references)}.")
        entry, whole = await self._read(window, references[params.entry - 1])
        if whole is None:
            return Evidence(entries=[entry])
        # The whole is redacted before it is cut, so that no secret straddles two pages.
        whole = await asyncio.to_thread(redact, whole)
        return Evidence(
            entries=[entry],
            text=whole[start : start + TEXT_PAGE],
            next_cursor=_next(start, TEXT_PAGE, len(whole)),
        )

    async def _requests(self, window: Window, head: int) -> list[Request]:
        """Oldest first, except that a batch follows the prompt that it went with."""
        requests: list[Request] = []
        async for event in self._events(window, head):
            if request := trail.request_in(event):
                carried = requests and requests[-1].carrier == request.carrier
                requests.insert(len(requests) - bool(carried), request)
            elif event.kind == "guard/delivered" and event.data["label"] != "inScope":
                batch = await self.store.get(ledger.KIND, event.data["batchId"], Batch)
                requests += [trail.request_of(batch)] if batch else []
        return requests

    async def _events(self, window: Window, head: int) -> AsyncIterator[Event]:
        cursor: int | None = 0
        while cursor is not None and cursor < head:
            events, cursor = await self.store.events(_subject(window), cursor, 500)
            for event in events:
                if event.seq <= head:
                    yield event

    async def _read(self, window: Window, reference: Reference) -> tuple[EvidenceEntry, str | None]:
        source: Source | None
        if isinstance(reference.record, str):
            source = await self.store.get(ledger.KIND, reference.record, Batch)
        else:
            events, _ = await self.store.events(_subject(window), reference.record - 1, 1)
            source = next((event for event in events if event.seq == reference.record), None)
        if source and trail.digest(source) == reference.entry.sha256:
            return reference.entry, reference.masked or trail.text_of(source)
        return reference.entry.model_copy(update={"available": False, "title": ""}), None


def _freeze(number: int, step: Step, redact: Redact) -> Reference:
    source = step.source
    masked = redact(text := trail.text_of(source))
    return Reference(
        entry=EvidenceEntry(
            number=number,
            kind=step.kind,
            title=note.title(masked),
            mixed=step.mixed,
            sha256=trail.digest(source),
        ),
        record=source.id if isinstance(source, Batch) else source.seq,
        masked=None if masked == text else masked,
    )


def _subject(window: Window) -> str:
    return f"session:{window.session_id}"


def _shelf(window: Window) -> str:
    """A bound session's notes are listed under its ticket, and so travel with it."""
    return f"ticket:{window.binding.ticket}" if window.binding else _subject(window)


def _next(start: int, page: int, length: int) -> int | None:
    return start + page if start + page < length else None
