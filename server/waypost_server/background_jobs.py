"""Owns the daemon's background jobs: logs their failures, and ends them when the daemon stops."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

log = logging.getLogger(__name__)

CANCEL_AGAIN_SECONDS = 1

R = TypeVar("R")


class JobGroup:
    """Jobs of one kind, each under a key. The group is true while any of them runs."""

    def __init__(self, kind: str, keeps_daemon_alive: bool) -> None:
        self.kind = kind
        self.keeps_daemon_alive = keeps_daemon_alive
        self.is_closed = False
        self._running: dict[asyncio.Task[Any], str] = {}
        self._latest: dict[str, asyncio.Task[Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._running)

    def keys(self) -> set[str]:
        return set(self._latest)

    def get(self, key: str) -> asyncio.Task[Any] | None:
        return self._latest.get(key)

    def start(self, key: str, work: Coroutine[Any, Any, R]) -> asyncio.Task[R]:
        """Starts a job. An earlier one with this key runs on, but is no longer found by it."""
        job = self._latest[key] = asyncio.create_task(work)
        self._running[job] = key
        job.add_done_callback(self._finished)
        if self.is_closed:
            job.cancel()
        return job

    def shield(self, work: Coroutine[Any, Any, R]) -> asyncio.Future[R]:
        """Runs `work` to its end even if the caller is cancelled. The caller gets its errors."""
        self._running[job := asyncio.create_task(work)] = ""
        job.add_done_callback(self._running.pop)
        return asyncio.shield(job)

    def cancel(self, key: str) -> None:
        if job := self._latest.get(key):
            job.cancel()

    async def wait(self, key: str, timeout: float | None = None) -> None:
        if job := self._latest.get(key):
            await asyncio.wait([job], timeout=timeout)

    async def close(self) -> None:
        self.is_closed = True
        for job in (jobs := list(self._running)):
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)

    def _finished(self, job: asyncio.Task[Any]) -> None:
        if self._latest.get(key := self._running.pop(job)) is job:
            del self._latest[key]
        if not job.cancelled() and (error := job.exception()):
            log.error("The %s of %s failed", self.kind, key, exc_info=error)


class BackgroundJobs:
    def __init__(self) -> None:
        self._groups: list[JobGroup] = []

    @property
    def busy(self) -> bool:
        return any(group and group.keeps_daemon_alive for group in self._groups)

    def group(self, kind: str, *, keeps_daemon_alive: bool = True) -> JobGroup:
        self._groups.append(group := JobGroup(kind, keeps_daemon_alive))
        return group

    async def close(self) -> None:
        """Ends the newest group first, since its jobs may be waiting for those of an older one."""
        for group in reversed(self._groups):
            await group.close()


async def cancel_other_tasks() -> None:
    """Cancels every asyncio task but this one, again and again until all have ended.

    `asyncio.run` cancels them once. A task that was just starting a child then waits for ever for
    the child's pipes, since the task that connects them was cancelled too.
    """
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=CANCEL_AGAIN_SECONDS)
