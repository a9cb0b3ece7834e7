"""The six calls by which a harness embeds Waypost, and the parts that answer them.

Each takes the caller's role and environment, and returns once its event is on disk. A caller that
leaves stops nothing that has begun. What arrives in the `agent` role is never a person's word.
"""

import os

from waypost_protocol.base import Role
from waypost_protocol.methods import session as methods
from waypost_server.guard.keeper import Guard
from waypost_server.reviews.scheduler import Reviews
from waypost_server.sessions import attachments, holds
from waypost_server.sessions.advice import Advice
from waypost_server.sessions.calls import Calls
from waypost_server.sessions.chat import Chat
from waypost_server.sessions.gate import Gate
from waypost_server.sessions.journal import Journal
from waypost_server.sessions.oversight import Oversight
from waypost_server.sessions.ownership import Own
from waypost_server.sessions.prompts import Prompts
from waypost_server.sessions.rulebook import Rulebook
from waypost_server.sessions.turns import Turns
from waypost_server.sessions.vigil import Vigil
from waypost_server.tasks.environments import Env
from waypost_server.tasks.intake import Intake
from waypost_server.tasks.sites import Sites


class Sessions:
    def __init__(self, intake: Intake, sites: Sites, reviews: Reviews, guard: Guard) -> None:
        tasks = self._tasks = intake.tasks
        own = Own(*map(os.path.realpath, (sites.folder.parent, intake.projects.user_file)))
        journal = self._journal = Journal(intake.store, guard)
        rulebook = self.rulebook = Rulebook(intake.store, intake.projects)
        self.oversight = Oversight(journal, rulebook, tasks)
        self._guard = guard
        self._advice = Advice(journal, tasks, reviews)
        self._vigil = Vigil(journal, tasks)
        gate = Gate(guard, tasks, own)
        self._calls = Calls(journal, rulebook, gate, tasks, self._advice, sites.processes)
        self._turns = Turns(journal, rulebook, guard, intake, self._advice, self._vigil)
        self._prompts = Prompts(
            journal, rulebook, guard, tasks, Chat(intake, guard, reviews), self._turns
        )

    @property
    def busy(self) -> bool:
        return self._advice.busy or self._vigil.busy

    async def recover(self) -> None:
        """Called once, when the daemon starts."""
        await self._journal.recover()
        await self.rulebook.recover()
        self._turns.orphans.update(task.id for task in self._tasks.unfinished())
        for task in self._tasks.unfinished():
            if task.session_id and await self._journal.find(task.session_id):
                self._vigil.keep(task.session_id)

    async def close(self) -> None:
        """Called once, before the store closes. `close_session` is the call of a harness."""
        await self._vigil.close()
        await self._journal.close()
        await self._advice.close()

    async def open(self, params: methods.OpenParams, role: Role, env: Env) -> methods.OpenResult:
        return await self._journal.to_the_end(self._open(params, role, env))

    async def prompt(
        self, params: methods.PromptParams, role: Role, env: Env
    ) -> methods.PromptResult:
        return await self._journal.to_the_end(self._prompts.take(params, role, env))

    async def before_tool(
        self, params: methods.BeforeToolParams, role: Role, env: Env
    ) -> methods.BeforeToolResult:
        return await self._journal.to_the_end(self._calls.before(params, role, env))

    async def after_tool(
        self, params: methods.AfterToolParams, role: Role, env: Env
    ) -> methods.AfterToolResult:
        return await self._journal.to_the_end(self._calls.after(params, role, env))

    async def turn_end(
        self, params: methods.TurnEndParams, role: Role, env: Env
    ) -> methods.TurnEndResult:
        return await self._turns.end(params, role, env)

    async def close_session(self, params: methods.CloseParams, role: Role, env: Env) -> None:
        await self._journal.to_the_end(self._close(params, role, env))

    async def harness_of(self, session_id: str | None) -> str | None:
        """Which harness a session runs in, for the default reviewer of its task."""
        live = await self._journal.find(session_id) if session_id else None
        return live.state.harness if live else None

    async def _open(self, params: methods.OpenParams, role: Role, env: Env) -> methods.OpenResult:
        async with self._journal.receive(params, role, env) as entry:
            state = entry.state
            state.cwd = params.cwd or state.cwd
            if not entry.events:
                await self._journal.announce(entry, "Compacted" if params.compacted else "Resumed")
            if not params.compacted:
                holds.cut_off(entry)
                state.working = False
            rules = await self.rulebook.at(state.cwd, afresh=True)
            result = methods.OpenResult(message=attachments.warning(entry, rules))
            if attached := await attachments.attached(entry, self._tasks):
                brief = attached.brief(always=True)
                result.context = brief and entry.redact(brief)
                result.message = attachments.joined(result.message, attached.report())
            return result

    async def _close(self, params: methods.CloseParams, role: Role, env: Env) -> None:
        async with self._journal.receive(params, role, env, reopens=False) as entry:
            state = entry.state
            if state.outcome:
                return
            holds.cut_off(entry)
            state.outcome, state.working, state.background = params.outcome, False, []
            entry.live.running.clear()
            self._vigil.end(state.id)
            entry.log("closed", f"Closed: {params.outcome}", outcome=params.outcome)
            await self._guard.closed(state.id)
        for id in (state.id, *state.ancestors):
            live = await self._journal.find(id)
            if live and not live.state.background and not await self._journal.busy_children(id):
                await self._turns.stop_waiting(id)
