"""The six calls by which a harness embeds Waypost, and the parts that answer them.

Each takes the caller's role and environment, and returns once its event is on disk. A caller that
leaves stops nothing that has begun. What arrives in the `agent` role is never a person's word.
"""

import logging
import time
from dataclasses import dataclass
from typing import TypeVar

from waypost_protocol.base import Role
from waypost_protocol.methods import session as methods
from waypost_server.checkpoints.service import Checkpoints
from waypost_server.execution.attached.attached_task import AttachedTasks
from waypost_server.execution.attached.background_watchdog import BackgroundWatchdog
from waypost_server.execution.attached.turn_end import TurnEnds
from waypost_server.guard.service import Guard
from waypost_server.harnesses.incoming_messages import IncomingMessages
from waypost_server.sessions import unconfirmed_calls
from waypost_server.sessions.gate import Gate
from waypost_server.sessions.notices import config_warning
from waypost_server.sessions.session_config import SessionConfigs
from waypost_server.sessions.session_log import SessionLog
from waypost_server.sessions.tool_results import ToolResults
from waypost_server.tasks.environments import Env
from waypost_server.tasks.registry import Tasks
from waypost_server.text import paragraphs
from waypost_server.watching.watcher import SNAPSHOT_SECONDS, Watcher

log = logging.getLogger(__name__)

R = TypeVar(
    "R", methods.OpenResult, methods.PromptResult, methods.AfterToolResult, methods.TurnEndResult
)


def _with_message(result: R, *messages: str | None) -> R:
    if not any(messages):
        return result
    return result.model_copy(update={"message": paragraphs(result.message, *messages)})


@dataclass(frozen=True)
class SessionApi:
    session_log: SessionLog
    configs: SessionConfigs
    guard: Guard
    tasks: Tasks
    attached_tasks: AttachedTasks
    watchdog: BackgroundWatchdog
    prompts: IncomingMessages
    gate: Gate
    tool_results: ToolResults
    turn_ends: TurnEnds
    checkpoints: Checkpoints
    watcher: Watcher

    async def recover(self) -> None:
        """Loads sessions and contracts when the daemon starts, and watches attached tasks again."""
        await self.session_log.recover()
        await self.configs.recover()
        for task in self.tasks.unfinished():
            if task.session_id and await self.session_log.find(task.session_id):
                self.watchdog.start(task.session_id)

    async def open(self, params: methods.OpenParams, role: Role, env: Env) -> methods.OpenResult:
        result = await self.session_log.run_to_completion(self._open(params, role, env))
        return _with_message(result, await self.watcher.turn_begins(params, env))

    async def prompt(
        self, params: methods.PromptParams, role: Role, env: Env
    ) -> methods.PromptResult:
        if await self.watcher.is_send_back(params):
            params = params.model_copy(update={"source": "machine"})
        result = await self.session_log.run_to_completion(self.prompts.take(params, role, env))
        if result.decision != "admit":
            return result
        return _with_message(result, await self.watcher.turn_begins(params, env))

    async def before_tool(
        self, params: methods.BeforeToolParams, role: Role, env: Env
    ) -> methods.BeforeToolResult:
        result = await self.session_log.run_to_completion(self.gate.before_tool(params, role, env))
        if result.decision == "allow":
            # A slow checkpoint uses up the wait for a snapshot, since the hook has few seconds.
            deadline = time.monotonic() + SNAPSHOT_SECONDS
            await self.checkpoints.before_tool(params, env)
            await self.watcher.before_tool(params, deadline, env)
        return result

    async def after_tool(
        self, params: methods.AfterToolParams, role: Role, env: Env
    ) -> methods.AfterToolResult:
        result = await self.session_log.run_to_completion(
            self.tool_results.after_tool(params, role, env)
        )
        result = _with_message(result, self.gate.hook_protection.after_tool(params.session_id))
        lost = await self.checkpoints.after_tool(params, env)
        return _with_message(result, lost, await self.watcher.late_news(params.session_id, env))

    async def turn_end(
        self, params: methods.TurnEndParams, role: Role, env: Env
    ) -> methods.TurnEndResult:
        had_task = self.watcher.has_task(params.session_id)
        result = await self.turn_ends.end(params, role, env)
        if result.decision == "pending":
            return result
        try:
            result = await self.watcher.turn_ends(params, result, had_task, env)
        except Exception:  # a task's answer must not be lost with it
            log.exception("Watching failed at the end of a turn")
            result = _with_message(result, "Waypost could not watch this turn; its log says why.")
        return _with_message(result, await self.checkpoints.at_turn_end(params.session_id, env))

    async def close_session(self, params: methods.CloseParams, role: Role, env: Env) -> None:
        await self.session_log.run_to_completion(self._close(params, role, env))
        await self.watcher.forget(params.session_id, env, closes=True)

    async def _open(self, params: methods.OpenParams, role: Role, env: Env) -> methods.OpenResult:
        async with self.session_log.receive(params, role, env) as entry:
            state = entry.state
            state.cwd = params.cwd or state.cwd
            if not entry.events:
                await self.session_log.announce(
                    entry, "Compacted" if params.compacted else "Resumed"
                )
            if not params.compacted:
                unconfirmed_calls.cut_off(entry)
                state.working = False
            config = await self.configs.at(state.cwd, afresh=True)
            result = methods.OpenResult(message=config_warning(entry, config))
            if attached := await self.attached_tasks.of(entry):
                brief = attached.brief(always=True)
                result.context = brief and entry.redact(brief)
                result.message = paragraphs(result.message, attached.report())
            elif not params.compacted:
                left = await self.prompts.handover.mention(entry)
                result.message = paragraphs(result.message, left)
            return result

    async def _close(self, params: methods.CloseParams, role: Role, env: Env) -> None:
        async with self.session_log.receive(params, role, env, reopens=False) as entry:
            state = entry.state
            if state.outcome:
                return
            unconfirmed_calls.cut_off(entry)
            state.outcome, state.working, state.background = params.outcome, False, []
            entry.live.running.clear()
            self.watchdog.stop(state.id)
            entry.log("closed", f"Closed: {params.outcome}", outcome=params.outcome)
            await self.guard.closed(state.id)
        for id in (state.id, *state.ancestors):
            live = await self.session_log.find(id)
            if live and not live.state.background and not await self.session_log.busy_children(id):
                await self.turn_ends.stop_waiting(id)
