"""Follows the events of a session with no task, and decides what is said to whom, and when."""

import asyncio
import posixpath
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

from waypost_protocol.methods.session import (
    BeforeToolParams,
    PromptParams,
    SessionParams,
    TurnEndParams,
    TurnEndResult,
)
from waypost_server.execution.attached import question_detection, stop_requests, turn_rules
from waypost_server.runtime.observations import observe
from waypost_server.runtime.work_evidence import may_include
from waypost_server.sessions import claim_check, edit_scope
from waypost_server.sessions.records import key
from waypost_server.sessions.session_config import SessionConfig, SessionConfigs, find_repository
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks.environments import Env
from waypost_server.tasks.registry import Tasks
from waypost_server.text import lines
from waypost_server.watching import wording
from waypost_server.watching.lookouts import MAX_CHECKOUTS, Lookouts, Target
from waypost_server.workspace.repository import Repository

REPORT_SECONDS = 8.5
"""With the rest of the hook, the person waits 10 s at most."""
SNAPSHOT_SECONDS = 3
"""How long a turn's first edit waits for the snapshot of what it is about to change."""
MAX_REQUEST_CHARS = 8000
MAX_REMEMBERED = 256
MAX_REPLAYS = 3


@dataclass
class _Recent:
    """What need not outlast the daemon."""

    requests: str = ""
    """The person's latest messages."""
    message_id: str | None = None
    """Of the last. A message that is typed into a running turn may have that turn's."""
    was_interrupted: bool = False
    """Whether the turn before this one was. Then nothing tells whose the edits are."""
    may_enforce: bool = True
    ending: tuple[int, str, TurnEndResult] | None = None
    """The last turn's number and id, with its answer."""
    replays: int = 0

    def replay(self, turn: int, turn_id: str | None) -> TurnEndResult | None:
        """Returns the answer to an end that has come before, but not for ever."""
        if not self.ending or self.ending[:2] != (turn, turn_id) or self.replays >= MAX_REPLAYS:
            return None
        self.replays += 1
        return self.ending[2]


@dataclass(frozen=True)
class Watcher:
    session_log: SessionLog
    configs: SessionConfigs
    tasks: Tasks
    lookouts: Lookouts
    _recent: OrderedDict[str, _Recent] = field(default_factory=OrderedDict)

    async def is_send_back(self, params: PromptParams) -> bool:
        """Whether a prompt is Waypost's own, which some harnesses pass off as the person's."""
        live = await self.session_log.find(params.session_id)
        was_sent = live is not None and live.state.watch.send_backs > 0
        return was_sent and wording.SEND_BACK_HEADER in params.text[:MAX_REQUEST_CHARS]

    async def turn_begins(self, params: SessionParams, env: Env) -> str | None:
        """Has the files noted as they are. Returns news that came after the last turn's end."""
        entry = await self.session_log.view(params.session_id)
        state = entry.state
        config = await self.configs.at(params.cwd or state.last_cwd)
        if state.ancestors or not self._watches(entry, config):
            return None
        if isinstance(params, PromptParams) and params.source == "human":
            recent = self._recent_of(state.id)
            recent.requests = f"{recent.requests}\n{params.text}"[-MAX_REQUEST_CHARS:]
            if not params.message_id or params.message_id != recent.message_id:
                recent.was_interrupted = bool(state.watch.touched)
            recent.message_id, stops = params.message_id, stop_requests.asks_to_stop(params.text)
            recent.may_enforce = not (recent.was_interrupted or stops)
            if state.watch.send_backs:
                async with self.session_log.amend(state.id, env=env) as amended:
                    amended.state.watch.send_backs = 0
        late = await self.late_news(state.id, env)
        for repository in {config.repository, *map(find_repository, state.watch.checkouts)}:
            if _is_watchable(repository, env) and str(repository.root) not in state.watch.touched:
                self.lookouts.begin(Target(state.id, repository, env))
        return late

    async def before_tool(self, params: BeforeToolParams, deadline: float, env: Env) -> None:
        """Notes which checkout a call may change, and ends checks that it would outdate."""
        tool = params.tool
        if tool.kind in ("read", "poll"):
            return
        caller = await self.session_log.find(params.session_id)
        live = caller and await self.session_log.find(caller.state.family)
        if not caller or not live:
            return
        if not (cwd := params.cwd or caller.state.last_cwd or live.state.last_cwd):
            return
        if self.has_task(live.state.id):
            return
        record, paths = live.state.watch, edit_scope.changed_paths(tool, cwd, env.get("HOME"))
        if not paths and cwd in record.touched and not self.lookouts.check_jobs:
            return  # as for most calls, which so cost next to nothing
        repository = _checkout_of(paths, (await self.configs.at(cwd)).repository)
        if not _is_watchable(repository, env):
            return
        target = Target(live.state.id, repository, env)
        is_checking = self.lookouts.check_jobs.get(target.key) is not None
        if target.root in record.touched and not is_checking:
            return
        kind = observe(tool, "ok", None, "", cwd).kind
        entry = await self.session_log.view(target.session_id)
        config = await self.configs.at(target.root)
        if (kind in ("reads", "watches") and not paths) or not self._watches(entry, config):
            return
        # The agent's own run of the tests could need the same ports.
        if paths or kind in ("edits", "checks"):
            self.lookouts.check_jobs.cancel(target.key)
        if target.root not in record.touched:
            await self._touch(target, deadline, is_known=target.root in record.checkouts)

    async def late_news(self, session_id: str, env: Env) -> str | None:
        """Returns what the checks found after the person had stopped waiting for them."""
        live = await self.session_log.find(session_id)
        if not live or live.state.watch.send_backs:
            return None
        record = live.state.watch
        if not any(c.untold and root not in record.touched for root, c in record.checkouts.items()):
            return None
        async with self.session_log.amend(session_id, env=env) as entry:
            return _tell(entry, "Waypost, on the last change:")

    def has_task(self, session_id: str) -> bool:
        """Whether a task's reviews answer for the session's work. A paused task's do not."""
        return (task := self.tasks.of_session(session_id)) is not None and not task.pause

    async def turn_ends(
        self, params: TurnEndParams, result: TurnEndResult, had_task: bool, env: Env
    ) -> TurnEndResult:
        """Returns the answer to the end of a turn, with what watching has to add to it."""
        began = asyncio.get_running_loop().time()
        entry = await self.session_log.view(params.session_id)
        state, recent = entry.state, self._recent_of(params.session_id)
        config = await self.configs.at(next(iter(state.watch.touched), state.last_cwd))
        if state.ancestors or config.watch_for(entry) == "off":
            return result
        if again := recent.replay(state.turn, params.turn_id):
            return again
        is_over = turn_rules.stop_kind(params.stop_reason) == "ordinary" and not (
            params.background and await self.session_log.busy_children(state.id)
        )
        if had_task:
            await self.forget(state.id, env)
        waits_for_person = params.plan_mode or self.tasks.of_session(state.id)
        enforces = (
            config.watch_for(entry) == "enforce" and recent.may_enforce and not waits_for_person
        )
        changed = False
        if is_over and not had_task:
            seconds = min(params.wait_ms / 1000, float("inf") if enforces else REPORT_SECONDS)
            changed = await self._look(entry, began + seconds, env)
        if result.decision == "stop" and is_over and await self._may_have_news(state.id):
            result = await self._answer(params, result, config, enforces and changed, env)
        if params.turn_id and not self.tasks.of_session(state.id) and not had_task:
            recent.ending = state.turn, params.turn_id, result
            recent.replays = 0
        return result

    async def forget(self, session_id: str, env: Env, *, closes: bool = False) -> None:
        """Ends the session's checks. Its next turn counts changes afresh."""
        live = await self.session_log.find(session_id)
        if not live or not (live.state.watch.checkouts or live.state.watch.touched):
            return
        async with self.session_log.amend(session_id, env=env) as entry:
            record = entry.state.watch
            for root, watched in record.checkouts.items():
                self.lookouts.check_jobs.cancel(key(session_id, root))
                if closes and root not in record.touched:
                    self.lookouts.leave(root, watched)
            record.checkouts, record.touched = {}, []
            wording.sum_up(record)

    def _watches(self, entry: Entry, config: SessionConfig) -> bool:
        return config.watch_for(entry) != "off" and not self.has_task(entry.state.id)

    async def _touch(self, target: Target, deadline: float, is_known: bool) -> None:
        jobs = self.lookouts.snapshot_jobs
        if not is_known and not jobs.get(target.key):
            self.lookouts.begin(target)
        await jobs.wait(target.key, max(deadline - time.monotonic(), 0))
        async with self.session_log.amend(target.session_id, env=target.env) as entry:
            record = entry.state.watch
            record.touched = [*dict.fromkeys([*record.touched, target.root])][-MAX_CHECKOUTS:]

    async def _look(self, entry: Entry, deadline: float, env: Env) -> bool:
        """Has the touched checkouts looked at, and waits a while. Returns whether one changed."""
        id, now = entry.state.id, asyncio.get_running_loop().time
        found = filter(None, map(find_repository, entry.state.watch.touched))
        requests = self._recent_of(id).requests
        looks = [self.lookouts.end(Target(id, each, env), requests) for each in found]
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                for look in looks:
                    await look.is_under_way.wait()
                    # Nobody is kept waiting for what is known to come too late.
                    if look.has_changed and now() + look.expected_seconds < deadline:
                        await self.lookouts.check_jobs.wait(look.target.key)
        return any(look.has_changed for look in looks)

    async def _may_have_news(self, session_id: str) -> bool:
        """Spares most turns a write to the store."""
        state = (await self.session_log.view(session_id)).state
        untold = any(checkout.untold for checkout in state.watch.checkouts.values())
        return untold or bool(state.evidence.failures or state.watch.obstacle)

    async def _answer(
        self,
        params: TurnEndParams,
        result: TurnEndResult,
        config: SessionConfig,
        may_send_back: bool,
        env: Env,
    ) -> TurnEndResult:
        said, keys = params.last_message or "", config.keys
        async with self.session_log.amend(params.session_id, env=env) as entry:
            record = entry.state.watch
            problems = [n for c in record.checkouts.values() for n in c.untold if n.is_problem]
            may_send_back &= keys.auto_continue and record.send_backs < keys.max_revisions
            asks = question_detection.closing_of(said) == "question"
            if problems and may_send_back and not asks:
                record.send_backs += 1
                message = wording.line(problems, "Waypost sent the agent back:")
                entry.log("continued", f"Continued: {wording.in_full(problems)}", "waypost")
                prompt = entry.redact(wording.send_back(problems))
                return TurnEndResult(decision="continue", prompt=prompt, message=message)
            _forget_mended_failure(entry)
            claim = claim_check.contradiction(entry, said) if said else None
            if claim:
                entry.log("warning", claim, "waypost")
            message = lines(result.message, _tell(entry, "Waypost:"), claim, _obstacle(entry))
        return result.model_copy(update={"message": message or None})

    def _recent_of(self, session_id: str) -> _Recent:
        recent = self._recent.setdefault(session_id, _Recent())
        self._recent.move_to_end(session_id)
        if len(self._recent) > MAX_REMEMBERED:
            self._recent.popitem(last=False)
        return recent


def _tell(entry: Entry, lead: str) -> str | None:
    """Returns the line on all that the person has not heard, and that no edit has outdated."""
    record = entry.state.watch
    current = (each for root, each in record.checkouts.items() if root not in record.touched)
    if news := [each for checkout in current for each in checkout.tell()]:
        entry.log("warning", wording.in_full(news), "waypost")
    return wording.line(news, lead)


def _forget_mended_failure(entry: Entry) -> None:
    """Drops a failure from before the last edit, if Waypost has since seen those tests pass."""
    failures, checkouts = entry.state.evidence.failures, entry.state.watch.checkouts.values()
    passing = (command for checkout in checkouts for command in checkout.passing_tests)
    failure = failures.get("tests")
    if failure and failure.edited and any(may_include(command, failure) for command in passing):
        del failures["tests"]


def _obstacle(entry: Entry) -> str | None:
    record = entry.state.watch
    if not record.obstacle or record.obstacle == record.told_obstacle:
        return None
    record.told_obstacle = record.obstacle
    entry.log("warning", record.obstacle, "waypost")
    return record.obstacle


def _checkout_of(paths: list[str], here: Repository | None) -> Repository | None:
    """Returns the checkout that a call changes: that of its files, or else the one it runs in."""
    found = (find_repository(posixpath.dirname(path)) for path in paths[:MAX_CHECKOUTS])
    return next(filter(None, found), here)


def _is_watchable(repository: Repository | None, env: Env) -> TypeGuard[Repository]:
    """A repository of dotfiles has the whole home folder for its checkout."""
    return repository is not None and repository.root != Path(env.get("HOME", "/"))
