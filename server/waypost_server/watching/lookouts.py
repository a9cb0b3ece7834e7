"""The background work of watching: snapshots as a turn begins and ends, and the checks after it."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from waypost_protocol.errors import Refusal
from waypost_server.background_jobs import JobGroup
from waypost_server.config.keys import Config
from waypost_server.config.loader import ConfigLoader
from waypost_server.locks import KeyedLocks
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.check_runner import CheckRunner
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.sessions.records import key
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.sessions.watch_record import News, WatchedCheckout
from waypost_server.tasks.environments import Env
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import headline
from waypost_server.watching import integrity_news, wording
from waypost_server.watching.baseline import Baselines
from waypost_server.watching.check_news import CheckNews
from waypost_server.workspace.git import GitError
from waypost_server.workspace.repository import Repository

MAX_CHECKOUTS = 4
HANDOVER_SECONDS = 300


@dataclass(frozen=True)
class Target:
    """One checkout, as one session works in it."""

    session_id: str
    repository: Repository
    env: Env

    @property
    def root(self) -> str:
        return str(self.repository.root)

    @property
    def key(self) -> str:
        return key(self.session_id, self.root)


@dataclass
class Look:
    """The look at one checkout after one turn."""

    target: Target
    requests: str
    """What the person has lately asked for."""
    has_changed: bool = False
    expected_seconds: float = 0
    """How long its checks are known to take."""
    is_under_way: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once all is done but the checks."""


@dataclass(frozen=True)
class Lookouts:
    session_log: SessionLog
    projects: ConfigLoader
    workdirs: Workdirs
    checks: CheckRunner
    snapshot_jobs: JobGroup
    check_jobs: JobGroup
    _locks: KeyedLocks = field(default_factory=KeyedLocks)
    _left: dict[str, tuple[float, WatchedCheckout]] = field(default_factory=dict)

    def begin(self, target: Target) -> None:
        """Notes, in the background, how the files are before the agent touches them."""
        self.snapshot_jobs.start(target.key, self._begin(target))

    def end(self, target: Target, requests: str) -> Look:
        """Has the files looked at, and checked if they have changed."""
        look = Look(target, requests)
        self.snapshot_jobs.start(target.key, self._end(look))
        return look

    def leave(self, root: str, watched: WatchedCheckout) -> None:
        """Keeps what a closing session has yet to tell, for one that follows it on /clear."""
        now = time.monotonic()
        for old in [each for each, (at, _) in self._left.items() if now - at > HANDOVER_SECONDS]:
            del self._left[old]
        if watched.untold or not watched.is_checked:
            self._left[root] = now, watched

    async def _begin(self, target: Target) -> None:
        async with self._locks.of(target.key), self._noting_obstacles(target):
            known = await self._known(target)
            left_at, left = self._left.pop(target.root, (0, None)) if not known else (0, None)
            left = left if time.monotonic() - left_at < HANDOVER_SECONDS else None
            seen = await self._baselines(target).at_start(known or left)
            if seen != known:
                await self._store(target, seen)
            if left and not seen.is_checked:
                self.check_jobs.start(target.key, self._check(Look(target, ""), seen))

    async def _end(self, look: Look) -> None:
        target = look.target
        try:
            async with self._locks.of(target.key), self._noting_obstacles(target):
                if watched := await self._note_changes(look):
                    running = self.check_jobs.get(target.key)
                    if not watched.is_checked and (not running or running.cancelling()):
                        job = self.check_jobs.start(target.key, self._check(look, watched))
                        job.add_done_callback(lambda _: look.is_under_way.set())
        finally:
            if not look.has_changed:
                look.is_under_way.set()

    async def _note_changes(self, look: Look) -> WatchedCheckout | None:
        target = look.target
        if not (known := await self._known(target)):
            await self._store(target, None, is_untouched=True)
            return None
        if not (seen := await self._baselines(target).at_end(known)):
            return None
        if has_changed := seen.tree != known.tree:
            self.check_jobs.cancel(target.key)
        await self._store(target, seen if has_changed else None, is_untouched=True)
        look.has_changed = has_changed
        return seen

    async def _check(self, look: Look, watched: WatchedCheckout) -> None:
        target, config = look.target, Config()
        async with self._noting_obstacles(target):
            with suppress(Refusal):  # the person has been told why the file is not in effect
                config = await self.projects.config(target.repository)
            workdir = await self.workdirs.checkout(target.repository, target.env, config.link)
            spec = ReviewSpec("completion", watched.base, config.checks)
            change_set = await ChangeSet.read(workdir, spec, watched.tree)
            news = await integrity_news.find(workdir.snapshots, change_set, watched, look.requests)
            checks = CheckNews(
                self.checks.for_workdir(workdir),
                change_set,
                watched.base,
                watched.tree,
                target.session_id,
                measures_coverage=config.proof,
                is_honest=not any(each.is_problem for each in news),
            )
            look.expected_seconds = await checks.choose(config.checks) if change_set.changes else 0
            await self._store_news(target, news)
            look.is_under_way.set()
            # Two sessions' checks could use the same ports.
            async with self._locks.of(target.repository.common):
                await checks.run()
            if any(each.is_problem for each in checks.news):
                # An edit that makes a test fail has bent nothing.
                news = [each for each in news if each.kind != "testEdit"]
            await self._store_news(target, [*checks.news, *news], checks)

    async def _store_news(
        self, target: Target, news: Sequence[News], ended: CheckNews | None = None
    ) -> None:
        await self.session_log.run_to_completion(self._write_news(target, news, ended))

    async def _write_news(
        self, target: Target, news: Sequence[News], ended: CheckNews | None
    ) -> None:
        async with self._amended(target) as entry:
            if not (watched := entry.state.watch.checkouts.get(target.root)):
                return
            watched.news = [n.model_copy(update={"text": entry.redact(n.text)}) for n in news]
            if ended:
                watched.is_checked, watched.checks_pass = True, ended.all_pass
                watched.passing_tests = ended.ran_tests if ended.all_pass else []
                watched.failed, watched.failed_on = ended.failed, ended.tree
            if ended and ended.ran_all:
                # A problem that has gone is news again if it comes back.
                standing = {each.key for each in news}
                watched.told_problems = [k for k in watched.told_problems if k in standing]

    async def _store(
        self, target: Target, seen: WatchedCheckout | None, *, is_untouched: bool = False
    ) -> None:
        await self.session_log.run_to_completion(self._write(target, seen, is_untouched))

    async def _write(
        self, target: Target, seen: WatchedCheckout | None, is_untouched: bool
    ) -> None:
        async with self._amended(target) as entry:
            record = entry.state.watch
            if is_untouched:
                record.touched = [root for root in record.touched if root != target.root]
            if seen:
                record.checkouts.pop(target.root, None)
                others = list(record.checkouts.items())[1 - MAX_CHECKOUTS :]
                record.checkouts, record.obstacle = dict([*others, (target.root, seen)]), None

    async def _known(self, target: Target) -> WatchedCheckout | None:
        entry = await self.session_log.view(target.session_id)
        return entry.state.watch.checkouts.get(target.root)

    def _baselines(self, target: Target) -> Baselines:
        return Baselines(self.workdirs.snapshots.of(target.repository))

    @asynccontextmanager
    async def _amended(self, target: Target) -> AsyncIterator[Entry]:
        async with self.session_log.amend(target.session_id, env=target.env) as entry:
            yield entry
            wording.sum_up(entry.state.watch)

    @asynccontextmanager
    async def _noting_obstacles(self, target: Target) -> AsyncIterator[None]:
        """Gives up on the checkout until the next turn, and keeps why for the person."""
        try:
            yield
        except (Refusal, GitError, OSError) as error:
            if isinstance(error, Refusal) and error.reason == "unavailable":
                return
            async with self._amended(target) as entry:
                entry.state.watch.checkouts.pop(target.root, None)
                if target.repository.root.exists():
                    why = f"Waypost is not watching {target.root}. {headline(str(error), 200)}"
                    entry.state.watch.obstacle = entry.redact(why)
