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
from waypost_server import harnesses
from waypost_server.conductor.assignment import Assignments
from waypost_server.conductor.conductor import Conductor
from waypost_server.conductor.planner import Planner
from waypost_server.conductor.queue import Queue
from waypost_server.conductor.replans import Replans
from waypost_server.conductor.service import SERVICE_VARIABLE
from waypost_server.config.keys import UserKeys
from waypost_server.config.projects import Projects
from waypost_server.guard.keeper import Guard
from waypost_server.harnesses.hooks import Hooks
from waypost_server.reviews import job
from waypost_server.reviews.checks import Checks
from waypost_server.reviews.consultation import Consultations
from waypost_server.reviews.judgement.judge import Judge
from waypost_server.reviews.judgement.reviewers import Reviewers
from waypost_server.reviews.ladder import Ladder
from waypost_server.reviews.scheduler import Reviews
from waypost_server.reviews.waivers import Waivers
from waypost_server.sessions.registry import Sessions
from waypost_server.store import Store
from waypost_server.tasks import controls, lifecycle, registry
from waypost_server.tasks.environments import Env, Environments
from waypost_server.tasks.intake import Intake
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.sites import Sites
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
        environments = Environments(store)
        self.tasks.observers.append(environments.follow)
        self.intake = Intake(
            store, self.tasks, self.projects, self.snapshots, environments, harnesses.NAMES
        )
        self.sites = Sites(
            home.path / "worktrees", store, self.tasks, self.snapshots, self.processes, environments
        )
        checks = Checks(store, self.processes, home.path / "scratch")
        reviewers = Reviewers(self.projects, self.processes, harnesses.reviewer)
        judge = Judge(reviewers, Sandbox(home.path, self.processes))
        ladder = Ladder(checks, Waivers(store, self.tasks), judge)
        self.reviews = Reviews(store, self.tasks, self.sites, ladder)
        self.consultations = Consultations(self.intake, self.sites, reviewers)
        self.replans = Replans(self.intake, self.sites, Planner(reviewers, checks))
        assignments = Assignments(self.intake, self.sites, self.processes, harnesses.agent)
        self.conductor = Conductor(
            self.tasks, self.intake, self.sites, checks, self.reviews, self.replans, assignments
        )
        self.queue = Queue(self.intake, self.conductor)
        self.guard = Guard(store, self.projects)
        self.sessions = Sessions(self.intake, self.sites, self.reviews, self.guard)
        self.hooks = Hooks(self.sessions)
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
        parts = (self.reviews, self.conductor, self.sessions, self.consultations)
        return any(part.busy for part in (*parts, self.replans, self.queue))

    def environments_in_use(self) -> list[Env]:
        presences = self.hooks.presences.values()
        return [*self.intake.environments.in_use(), *(presence.env for presence in presences)]

    async def until_stopped_or_idle(self) -> None:
        """Also returns if the home is deleted, since no client could find this daemon again."""
        try:
            patience = 60 * self.projects.user().idle_minutes
        except Refusal:
            patience = 60 * UserKeys().idle_minutes
        if os.environ.get(SERVICE_VARIABLE):
            patience = math.inf
        idle, seen, step = 0.0, self.connections, min(patience / 2, 2)
        while idle < patience and self.home.lock.exists() and not self.stopping.is_set():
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
            await self.reviews.close()
            await self.consultations.close()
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
        parts = (self.reviews, self.conductor, self.consultations, self.replans)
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
