"""Background work that never reports must not leave a task waiting unseen."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta
from functools import partial

from waypost_server.execution.attached import attachments
from waypost_server.execution.attached.continuation import SILENT
from waypost_server.sessions.session_log import SessionLog
from waypost_server.tasks.commands import controls
from waypost_server.tasks.registry import Tasks

log = logging.getLogger(__name__)

PATIENCE_MINUTES = 30


class BackgroundWatchdog:
    def __init__(self, session_log: SessionLog, tasks: Tasks) -> None:
        self._session_log = session_log
        self._tasks = tasks
        self._watches: dict[str, asyncio.Task[None]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._watches)

    async def close(self) -> None:
        for watch in (watches := list(self._watches.values())):
            watch.cancel()
        await asyncio.gather(*watches, return_exceptions=True)

    def keep(self, session_id: str) -> None:
        self.end(session_id)
        self._watches[session_id] = asyncio.create_task(self._watch(session_id))

    def end(self, session_id: str) -> None:
        if watch := self._watches.pop(session_id, None):
            watch.cancel()

    async def _watch(self, session_id: str) -> None:
        try:
            heard = None
            while heard := await self._session_log.run_to_completion(self._look(session_id, heard)):
                wait_seconds = timedelta(minutes=PATIENCE_MINUTES)
                silence = max(datetime.now(UTC) - heard, timedelta())
                await asyncio.sleep((wait_seconds - silence).total_seconds())
        except Exception:
            log.exception("Watching the background work of session %s failed", session_id)
        del self._watches[session_id]

    async def _look(self, session_id: str, heard: datetime | None) -> datetime | None:
        """The last sign of life, unless that is still `heard`, which has been waited out."""
        async with self._session_log.amend(session_id) as entry:
            state, attached = entry.state, await attachments.attached(entry, self._tasks)
            if state.outcome or not attached or attached.counters.waiting_turn != state.turn:
                return None
            if attached.task.state not in ("planning", "active"):
                return None
            family = [state, *await self._session_log.children(session_id)]
            if (latest := max(each.last_event_at for each in family)) != heard:
                return latest
            jobs = ", ".join(attached.counters.awaited_jobs[:10])
            message = f"{SILENT} for {PATIENCE_MINUTES} minutes ({jobs}), so nothing was reviewed."
            next = "It goes on by itself when the agent does, or when you next write to it."
            pause = partial(controls.pause, reason="stalled", message=message, next=next)
            await self._tasks.change(attached.task.id, pause)
            return None
