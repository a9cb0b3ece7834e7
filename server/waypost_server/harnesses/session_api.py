"""The six calls by which a harness embeds Waypost, and the parts that answer them.

Each takes the caller's role and environment, and returns once its event is on disk. A caller that
leaves stops nothing that has begun. What arrives in the `agent` role is never a person's word.
"""

import os

from waypost_protocol.base import Role
from waypost_protocol.methods import session as methods
from waypost_server.execution.attached import attachments
from waypost_server.execution.attached.background_watchdog import BackgroundWatchdog
from waypost_server.execution.attached.chat_commands import TaskChat
from waypost_server.execution.attached.progress_triggers import Advice
from waypost_server.execution.attached.turn_end import TurnEnds
from waypost_server.guard.service import Guard
from waypost_server.harnesses.user_prompts import UserPrompts
from waypost_server.reviews.scheduler import Reviews
from waypost_server.sessions import unconfirmed_calls
from waypost_server.sessions.gate import Gate
from waypost_server.sessions.notices import config_warning
from waypost_server.sessions.queries import SessionQueries
from waypost_server.sessions.self_protection import ProtectedPaths
from waypost_server.sessions.session_config import SessionConfigs
from waypost_server.sessions.session_log import SessionLog
from waypost_server.sessions.tool_results import ToolResults
from waypost_server.tasks.environments import Env
from waypost_server.tasks.factory import TaskFactory
from waypost_server.tasks.workdirs import Workdirs


class SessionApi:
    def __init__(
        self, factory: TaskFactory, workdirs: Workdirs, reviews: Reviews, guard: Guard
    ) -> None:
        tasks = self._tasks = factory.tasks
        own = ProtectedPaths(
            *map(os.path.realpath, (workdirs.folder.parent, factory.projects.user_file))
        )
        session_log = self._session_log = SessionLog(factory.store, guard)
        configs = self.configs = SessionConfigs(factory.store, factory.projects)
        self.queries = SessionQueries(session_log, configs, tasks)
        self._guard = guard
        self._advice = Advice(session_log, tasks, reviews)
        self._watchdog = BackgroundWatchdog(session_log, tasks)
        gate = Gate(guard, tasks, own)
        self._calls = ToolResults(
            session_log, configs, gate, self._advice.after_tool, workdirs.processes
        )
        self._turns = TurnEnds(session_log, configs, guard, factory, self._advice, self._watchdog)
        self._prompts = UserPrompts(
            session_log, configs, guard, tasks, TaskChat(factory, guard, reviews), self._turns
        )

    @property
    def busy(self) -> bool:
        return self._advice.busy or self._watchdog.busy

    async def recover(self) -> None:
        """Called once, when the daemon starts."""
        await self._session_log.recover()
        await self.configs.recover()
        self._turns.orphans.update(task.id for task in self._tasks.unfinished())
        for task in self._tasks.unfinished():
            if task.session_id and await self._session_log.find(task.session_id):
                self._watchdog.keep(task.session_id)

    async def close(self) -> None:
        """Called once, before the store closes. `close_session` is the call of a harness."""
        await self._watchdog.close()
        await self._session_log.close()
        await self._advice.close()

    async def open(self, params: methods.OpenParams, role: Role, env: Env) -> methods.OpenResult:
        return await self._session_log.run_to_completion(self._open(params, role, env))

    async def prompt(
        self, params: methods.PromptParams, role: Role, env: Env
    ) -> methods.PromptResult:
        return await self._session_log.run_to_completion(self._prompts.take(params, role, env))

    async def before_tool(
        self, params: methods.BeforeToolParams, role: Role, env: Env
    ) -> methods.BeforeToolResult:
        return await self._session_log.run_to_completion(self._calls.before(params, role, env))

    async def after_tool(
        self, params: methods.AfterToolParams, role: Role, env: Env
    ) -> methods.AfterToolResult:
        return await self._session_log.run_to_completion(self._calls.after(params, role, env))

    async def turn_end(
        self, params: methods.TurnEndParams, role: Role, env: Env
    ) -> methods.TurnEndResult:
        return await self._turns.end(params, role, env)

    async def close_session(self, params: methods.CloseParams, role: Role, env: Env) -> None:
        await self._session_log.run_to_completion(self._close(params, role, env))

    async def harness_of(self, session_id: str | None) -> str | None:
        """Which harness a session runs in, for the default reviewer of its task."""
        live = await self._session_log.find(session_id) if session_id else None
        return live.state.harness if live else None

    async def _open(self, params: methods.OpenParams, role: Role, env: Env) -> methods.OpenResult:
        async with self._session_log.receive(params, role, env) as entry:
            state = entry.state
            state.cwd = params.cwd or state.cwd
            if not entry.events:
                await self._session_log.announce(
                    entry, "Compacted" if params.compacted else "Resumed"
                )
            if not params.compacted:
                unconfirmed_calls.cut_off(entry)
                state.working = False
            rules = await self.configs.at(state.cwd, afresh=True)
            result = methods.OpenResult(message=config_warning(entry, rules))
            if attached := await attachments.attached(entry, self._tasks):
                brief = attached.brief(always=True)
                result.context = brief and entry.redact(brief)
                result.message = attachments.joined(result.message, attached.report())
            return result

    async def _close(self, params: methods.CloseParams, role: Role, env: Env) -> None:
        async with self._session_log.receive(params, role, env, reopens=False) as entry:
            state = entry.state
            if state.outcome:
                return
            unconfirmed_calls.cut_off(entry)
            state.outcome, state.working, state.background = params.outcome, False, []
            entry.live.running.clear()
            self._watchdog.end(state.id)
            entry.log("closed", f"Closed: {params.outcome}", outcome=params.outcome)
            await self._guard.closed(state.id)
        for id in (state.id, *state.ancestors):
            live = await self._session_log.find(id)
            if live and not live.state.background and not await self._session_log.busy_children(id):
                await self._turns.stop_waiting(id)
