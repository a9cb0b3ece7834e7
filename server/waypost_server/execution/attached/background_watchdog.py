"""Pauses a task whose session waits for background work that never reports."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from waypost_server.background_jobs import JobGroup
from waypost_server.execution.attached.attached_task import AttachedTasks
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.sessions.session_log import SessionLog
from waypost_server.tasks.commands import controls
from waypost_server.tasks.lifecycle import AGENT_STATES

MAX_SILENT_MINUTES = 30


@dataclass(frozen=True)
class BackgroundWatchdog:
    session_log: SessionLog
    attached_tasks: AttachedTasks
    updates: TaskUpdates
    jobs: JobGroup

    def start(self, session_id: str) -> None:
        self.stop(session_id)
        self.jobs.start(session_id, self._watch(session_id))

    def stop(self, session_id: str) -> None:
        self.jobs.cancel(session_id)

    async def _watch(self, session_id: str) -> None:
        last_seen = None
        while last_seen := await self.session_log.run_to_completion(
            self._check(session_id, last_seen)
        ):
            silence = max(datetime.now(UTC) - last_seen, timedelta())
            await asyncio.sleep(60 * MAX_SILENT_MINUTES - silence.total_seconds())

    async def _check(self, session_id: str, last_seen: datetime | None) -> datetime | None:
        """Returns the last sign of life or, if that is still `last_seen`, pauses the task."""
        async with self.session_log.amend(session_id) as entry:
            state, attached = entry.state, await self.attached_tasks.of(entry)
            if state.outcome or not attached or attached.counters.waiting_turn != state.turn:
                return None
            if attached.task.state not in AGENT_STATES:
                return None
            family = [state, *await self.session_log.children(session_id)]
            if (latest := max(each.last_event_at for each in family)) != last_seen:
                return latest
            jobs = ", ".join(attached.counters.awaited_jobs[:10])
            message = f"Background work has not reported for {MAX_SILENT_MINUTES} minutes ({jobs})"
            message += ", so nothing was reviewed."
            next = "It goes on by itself when the agent does, or when you next write to it."
            pause = partial(
                controls.pause,
                reason="stalled",
                message=message,
                next=next,
                code="silentBackgroundWork",
            )
            await self.updates.apply(attached.task.id, pause)
            return None
