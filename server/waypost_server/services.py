"""The daemon's parts, put together."""

import asyncio
import logging
import math
import os
import shutil
from contextlib import suppress
from functools import partial
from typing import Self

from waypost_protocol.errors import Refusal
from waypost_protocol.home import Home
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.background_jobs import BackgroundJobs
from waypost_server.config.keys import UserKeys
from waypost_server.config.projects import Projects
from waypost_server.execution.conducted.conductor import Conductor
from waypost_server.execution.conducted.run_factory import RunFactory
from waypost_server.execution.planning.planner import Planner
from waypost_server.execution.planning.replans import Replans
from waypost_server.execution.queue.service_unit import SERVICE_VARIABLE
from waypost_server.execution.queue.task_queue import TaskQueue
from waypost_server.guard.service import Guard
from waypost_server.harnesses.hooks import Hooks
from waypost_server.harnesses.session_api import SessionApi
from waypost_server.reviews import job
from waypost_server.reviews.check_runner import CheckRunner
from waypost_server.reviews.consultation import Consultations
from waypost_server.reviews.reviewer.reviewers import Reviewers
from waypost_server.reviews.scheduler import Reviews
from waypost_server.reviews.verify_command import Verification
from waypost_server.store import Store
from waypost_server.tasks import lifecycle, registry
from waypost_server.tasks.commands import controls
from waypost_server.tasks.environments import Env, Environments
from waypost_server.tasks.factory import TaskFactory
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.processes import Processes
from waypost_server.workspace.sandbox import Sandbox
from waypost_server.workspace.snapshots import Snapshots

log = logging.getLogger(__name__)

# Time for a refusal, and the notice of its cause, to reach the clients before the daemon leaves.
LAST_WORDS_SECONDS = 0.5


class Services:
    def __init__(self, home: Home, store: Store) -> None:
        self.home = home
        self.store = store
        self.clients = 0
        self.connections = 0
        """How many there have ever been."""
        self.stopping = asyncio.Event()
        self.processes = Processes(home.path / "processes")
        self.snapshots = Snapshots(home.path / "snapshots")
        self.projects = Projects(store, home.config)
        self.tasks = Tasks(store)
        self.jobs = BackgroundJobs()
        self.retention_lock = asyncio.Lock()
        self.sandbox = Sandbox(home.path, self.processes)
        self.environments = environments = Environments(store)
        self.tasks.observers.append(environments.follow)
        self.factory = TaskFactory(store, self.tasks, self.projects, self.snapshots, environments)
        self.workdirs = Workdirs(
            home.path / "worktrees", store, self.snapshots, self.processes, environments
        )
        checks = CheckRunner(store, self.processes, home.path / "scratch")
        reviewers = Reviewers(self.projects, self.processes)
        self._asking, self._reviewing = self.jobs.group("consultation"), self.jobs.group("review")
        self.consultations = Consultations(
            store, self.projects, self.tasks, self.factory, self.workdirs, reviewers, self._asking
        )
        self.reviews = Reviews(
            store, self.tasks, self.workdirs, checks, reviewers, self.sandbox, self._reviewing
        )
        self.tasks.observers.append(self.reviews.sync)
        self.verification = Verification(self.projects, self.tasks, self.workdirs, self.reviews)
        self.replans = Replans(self.factory, self.workdirs, Planner(reviewers, checks))
        run_factory = RunFactory(self.factory, self.workdirs, self.processes)
        self.conductor = Conductor(
            self.tasks, self.factory, self.workdirs, checks, self.reviews, self.replans, run_factory
        )
        self.queue = TaskQueue(self.factory, self.conductor)
        self.guard = Guard(store, self.projects)
        self.sessions = SessionApi(self.factory, self.workdirs, self.reviews, self.guard)
        self.hooks = Hooks(self.sessions, environments, self.projects)
        self.session_queries, self.session_configs = self.sessions.queries, self.sessions.configs
        self._fault: Refusal | None = None
        self._leaving: asyncio.Task[None] | None = None
        store.menders[registry.KIND] = self._replayed

    @classmethod
    async def start(cls, home: Home) -> Self:
        """Only the holder of the home's lock may call this: it clears up after the last one."""
        services = cls(home, await Store.open(home.database))
        try:
            services.processes.reap()
            shutil.rmtree(home.path / "scratch", ignore_errors=True)
            await services.tasks.recover()
            await services.reviews.recover()
            await services.guard.recover()
            await services.sessions.recover()
        except BaseException:
            await services.store.close()
            raise
        services.store.on_fault = services._on_fault
        services.queue.open()
        return services

    @property
    def busy(self) -> bool:
        parts = (self.jobs, self.conductor, self.sessions, self.replans, self.queue)
        return any(part.busy for part in parts)

    def environments_in_use(self) -> list[Env]:
        cache = self.hooks.cache.values()
        return [*self.factory.environments.in_use(), *(cached.env for cached in cache)]

    async def until_stopped_or_idle(self) -> None:
        """Also returns if the home is deleted, since no client could find this daemon again."""
        try:
            wait_seconds = 60 * self.projects.user().idle_minutes
        except Refusal:
            wait_seconds = 60 * UserKeys().idle_minutes
        if os.environ.get(SERVICE_VARIABLE):
            wait_seconds = math.inf
        idle, seen, step = 0.0, self.connections, min(wait_seconds / 2, 2)
        while idle < wait_seconds and self.home.lock.exists() and not self.stopping.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), step)
            in_use = self.clients or self.busy or seen != self.connections
            idle, seen = 0 if in_use else idle + step, self.connections

    async def close(self) -> None:
        try:
            await self.sessions.close()
            await self.queue.close()
            await self.conductor.close()
            await self.replans.close()
            await self.jobs.close()
            if self._fault:
                pause = partial(controls.pause, reason="setup", message=self._fault.message)
                for task in self.tasks.under_way():
                    if task.state in lifecycle.UNFINISHED:
                        await self.tasks.change(task.id, pause)
            await self.tasks.interrupt()
        finally:
            await self.store.close()

    def _on_fault(self, fault: Refusal) -> None:
        """Work whose end may never be recorded would be waited for in vain, so the daemon leaves.

        The next one clears up as after a crash. With no work under way, a refusal is enough.
        """
        parts = (self.jobs, self.conductor, self.replans)
        if not self._fault and (self.tasks.under_way() or any(part.busy for part in parts)):
            log.error("Stopping. %s", fault.message)
            self._fault, self._leaving = fault, asyncio.create_task(self._leave(fault))

    async def _leave(self, fault: Refusal) -> None:
        subjects = [lifecycle.subject(task.id) for task in self.tasks.under_way()]
        try:
            with suppress(Refusal):
                running = await self.store.live(job.KIND, Review)
                subjects += [f"review:{review.id}" for review in running if not review.task_id]
            self.store.give_notice(subjects, fault.message)
            await asyncio.sleep(LAST_WORDS_SECONDS)
        finally:
            self.stopping.set()

    async def _replayed(self, task_id: str) -> Task | None:
        """None if its log has a gap too."""
        events = await self.store.whole_log(lifecycle.subject(task_id))
        if any(event.kind == "store/damaged" for event in events):
            return None
        with suppress(KeyError, ValueError):
            return lifecycle.replay(events)
        return None
