"""Applies commands to a task, then starts the reviews that they submitted work to."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass

from waypost_protocol.base import Actor
from waypost_server.reviews.scheduler import Reviews
from waypost_server.store import Record
from waypost_server.tasks.lifecycle import Command
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import Tasks


@dataclass(frozen=True)
class TaskUpdates:
    """The only way in which executors and the task service change a task."""

    tasks: Tasks
    reviews: Reviews

    async def apply(
        self,
        task_id: str,
        *commands: Command,
        by: Actor = "waypost",
        revision: int | None = None,
        records: Sequence[Record] = (),
    ) -> TaskRecord:
        change = self.tasks.change(task_id, *commands, by=by, revision=revision, records=records)
        return await self.then_review(change)

    async def then_review(self, change: Awaitable[TaskRecord]) -> TaskRecord:
        """Awaits a change, then starts and cancels reviews to match, even if the caller leaves."""

        async def finish() -> TaskRecord:
            self.reviews.sync(task := await change)
            return task

        return await asyncio.shield(finish())
