"""The end of a turn, when the review may take longer than the harness will wait.

A verdict is collected only by a hook that can still deliver it. Otherwise it stays with the
session, which gives it to the agent with its next event, and the person is told when it comes.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import TurnEndParams
from waypost_server.background_jobs import JobGroup
from waypost_server.execution.attached import chat_messages
from waypost_server.harnesses.adapters.base import AgentIdle, HookAnswer
from waypost_server.harnesses.hooks import desktop_notifications, timeouts
from waypost_server.harnesses.hooks.session_cache import CachedSession
from waypost_server.harnesses.session_api import SessionApi
from waypost_server.redaction import Redactor
from waypost_server.tasks.environments import Env
from waypost_server.tasks.lifecycle import AGENT_STATES
from waypost_server.tasks.registry import Tasks


@dataclass(frozen=True)
class ReviewWait:
    sessions: SessionApi
    tasks: Tasks
    jobs: JobGroup

    async def end(self, params: TurnEndParams, cached: CachedSession, patient: bool) -> HookAnswer:
        seconds = timeouts.MAX_REVIEW_SECONDS if patient else timeouts.review_seconds(cached.env)
        params.wait_ms, events = int(1000 * seconds), cached.events
        try:
            result = await self.sessions.turn_end(params, "harness", cached.env)
            while patient and result.decision == "pending" and cached.events == events:
                result = await self.sessions.turn_end(params, "harness", cached.env)
        except asyncio.CancelledError:
            self._notify_later(params.session_id, cached)
            raise
        if result.decision != "pending":
            return HookAnswer(refusal=result.prompt, message=result.message)
        self._notify_later(params.session_id, cached)
        return HookAnswer(
            message="Waypost's review is still running, so nothing is accepted yet. Its verdict "
            "reaches the agent with your next message at the latest; `/task` shows it."
        )

    async def wake(self, idle: AgentIdle, cached: CachedSession) -> HookAnswer:
        """Waits for the verdict that the last turn did not, and hands it over if work remains."""
        task, events = self.tasks.of_session(idle.session_id), cached.events
        if not task or not cached.unheard:
            return HookAnswer()
        task = await self.tasks.until(task.id, lambda task: task.state != "reviewing")
        if cached.events != events or not cached.unheard:
            return HookAnswer()
        if task.state not in AGENT_STATES:
            return HookAnswer()
        cached.unheard = False
        params = TurnEndParams(session_id=idle.session_id)
        answer = await self.end(params, cached, patient=True)
        if answer.message and not answer.refusal:
            self.notify(answer.message, cached.env)
        return answer

    def notify(self, message: str, env: Env) -> None:
        self.jobs.start("the desktop", desktop_notifications.notify(Redactor(env)(message), env))

    def _notify_later(self, session_id: str, cached: CachedSession) -> None:
        cached.unheard = True
        self.jobs.start(session_id, self._notify_of_verdict(session_id, cached))

    async def _notify_of_verdict(self, session_id: str, cached: CachedSession) -> None:
        task, events = self.tasks.of_session(session_id), cached.events
        if task and task.state == "reviewing":
            with suppress(Refusal):
                task = await self.tasks.until(task.id, lambda task: task.state != "reviewing")
                if cached.events == events:
                    self.notify(chat_messages.status_message(task), cached.env)
