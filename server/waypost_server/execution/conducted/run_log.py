"""Records a run's events and its changes to the task."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.event_kinds import RunEvent
from waypost_protocol.events import Event
from waypost_protocol.tasks import PauseReason, Task
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.store import Store
from waypost_server.tasks.commands import controls
from waypost_server.tasks.lifecycle import Command, subject
from waypost_server.tasks.record import TaskRecord


@dataclass(frozen=True)
class RunLog:
    task_id: str
    store: Store
    updates: TaskUpdates

    async def task(self) -> TaskRecord:
        return await self.updates.tasks.get(self.task_id)

    async def apply(self, *commands: Command) -> Task:
        return await self.updates.apply(self.task_id, *commands)

    async def change(self, *commands: Command, is_quiet: bool = False) -> Task | None:
        """Applies commands. Returns None if a person has changed the task so that they fail."""
        try:
            return await self.apply(*commands)
        except Refusal as refusal:
            if refusal.reason not in ("stale", "invalidState", "notFound"):
                raise
            if not is_quiet:
                await self.emit("superseded", refusal.message)
            return None

    async def pause(self, reason: PauseReason, message: str, advice: str | None = None) -> None:
        await self.change(partial(controls.pause, reason=reason, message=message, next=advice))

    def emit(self, kind: RunEvent, summary: str) -> asyncio.Future[None]:
        return self._write(f"run/{kind}", summary)

    def emit_activity(self, summary: str) -> asyncio.Future[None]:
        return self._write("agent/activity", summary)

    def _write(self, kind: str, summary: str) -> asyncio.Future[None]:
        now = datetime.now(UTC)
        event = Event(subject=subject(self.task_id), kind=kind, summary=summary, at=now)
        return self.store.commit([event])
