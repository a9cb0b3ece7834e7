"""A task's log as a model may read it: the latest entries, an index of all, and any one whole."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from waypost_protocol.events import Event
from waypost_protocol.tasks import Task
from waypost_server.llm.evidence_packet import MAX_LOG_ENTRIES, EvidencePacket
from waypost_server.store import Store
from waypost_server.tasks.lifecycle import subject
from waypost_server.tasks.public_view import public_event

MAX_INDEX_LINES = 50
MAX_INDEX_WORDS_CHARS = 60
PAGE_EVENTS = 200

_NUMBER = re.compile(r"[0-9]{1,17}")
_RANGE = re.compile(r"([0-9]{0,17})-([0-9]{0,17})")


@dataclass(frozen=True)
class TaskLog:
    store: Store
    task: Task
    cutoff: int | None = None
    """The number of the last entry that may be read."""

    async def latest(self) -> list[Event]:
        logs = [await self.store.latest_events(s, 4 * MAX_LOG_ENTRIES) for s in self._subjects]
        return self._readable([event for log in logs for event in log])

    async def look_up(self, packet: EvidencePacket, target: str, limit: int) -> None:
        """Adds the entry that `target` numbers, or else an index: of its range, or of all."""
        wanted = re.sub(r"[#\s]", "", target)
        if _NUMBER.fullmatch(wanted):
            events, _ = await self.store.events(None, int(wanted) - 1, 1)
            text = "There is no such entry in what you may read. Ask for the `index`."
            if found := self._readable([e for e in events if e.seq == int(wanted)]):
                text = found[0].model_dump_json(include={"kind", "summary", "data"})
            packet.add("log", f"Log entry {wanted}", text, limit)
        else:
            span = _RANGE.fullmatch(wanted)
            first, last = span.groups() if span else ("", "")
            events = await self._between(int(first or 1), int(last) if last else math.inf)
            title = f"Index of the log, {wanted}" if span else "Index of the log"
            packet.add("log", title, _index(events, packet), limit)

    async def _between(self, first: int, last: float) -> list[Event]:
        """Returns the entries in order, without their data, which may be large."""
        found: list[Event] = []
        # A session's log may begin long before the task's.
        opening, _ = await self.store.events(subject(self.task.id), 0, 1)
        for name in self._subjects:
            cursor: int | None = max([first, *(event.seq for event in opening)]) - 1
            while cursor is not None and cursor < min(last, self.cutoff or last):
                page, cursor = await self.store.events(name, cursor, PAGE_EVENTS)
                wanted = (event for event in self._readable(page) if event.seq <= last)
                found += [event.model_copy(update={"data": {}}) for event in wanted]
        return sorted(found, key=lambda event: event.seq)

    def _readable(self, events: Sequence[Event]) -> list[Event]:
        # Agents can read all that a model was shown, so it gets no more than any client does.
        return [public_event(event) for event in events if self._may_be_shown(event)]

    def _may_be_shown(self, event: Event) -> bool:
        # What the guard holds has not reached the agent, and must not reach it through a verdict.
        held = event.kind.startswith("guard/") or event.data.get("decision") == "hold"
        routine = event.kind.startswith("review/") or event.kind == "task/spent"
        in_time = event.at >= self.task.created_at and event.seq <= (self.cutoff or event.seq)
        return event.subject in self._subjects and in_time and not held and not routine

    @property
    def _subjects(self) -> list[str]:
        session = self.task.session_id
        return [subject(self.task.id), *([f"session:{session}"] if session else [])]


def _index(events: Sequence[Event], packet: EvidencePacket) -> str:
    """Returns a line for each entry or, of too many, for each range of them."""
    if not events:
        return "There are no such entries in what you may read."
    size = math.ceil(len(events) / MAX_INDEX_LINES)
    lines = [f"{len(events)} entries, in ranges that you may ask for."] if size > 1 else []
    for group in (events[at : at + size] for at in range(0, len(events), size)):
        first = packet.log_line(group[0], MAX_INDEX_WORDS_CHARS)
        lines.append(f"{group[0].seq}-{group[-1].seq} begins with {first}" if group[1:] else first)
    return "\n".join(lines)
