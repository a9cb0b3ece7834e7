"""The end of a turn, when the review may take longer than the harness will wait.

A verdict is collected only by a hook that can still deliver it. Otherwise it stays with the
session, which gives it to the agent with its next event, and the person is told when it comes.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import TurnEndParams
from waypost_server.harnesses.adapters import commands
from waypost_server.harnesses.adapters.adapter import Answer, Idle
from waypost_server.harnesses.hooks import desktop
from waypost_server.harnesses.hooks.presence import Presence
from waypost_server.redaction import Redactor
from waypost_server.sessions import briefs
from waypost_server.sessions.registry import Sessions
from waypost_server.tasks.environments import Env

WAIT_VARIABLE = "WAYPOST_REVIEW_WAIT"
USUAL_WAIT = commands.STOP_SECONDS - 30
LONGEST_WAIT = 3600


class Endings:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._tasks = sessions.oversight.tasks
        self._background: set[asyncio.Task[None]] = set()

    async def end(self, params: TurnEndParams, presence: Presence, patient: bool) -> Answer:
        seconds = LONGEST_WAIT if patient else _wait_in(presence.env)
        params.wait_ms, events = int(1000 * seconds), presence.events
        try:
            result = await self._sessions.turn_end(params, "harness", presence.env)
            while patient and result.decision == "pending" and presence.events == events:
                result = await self._sessions.turn_end(params, "harness", presence.env)
        except asyncio.CancelledError:
            self._leave(params.session_id, presence)
            raise
        if result.decision != "pending":
            return Answer(refusal=result.prompt, message=result.message)
        self._leave(params.session_id, presence)
        return Answer(
            message="Waypost's review is still running, so nothing is accepted yet. Its verdict "
            "reaches the agent with your next message at the latest; `waypost status` shows it."
        )

    async def wake(self, idle: Idle, presence: Presence) -> Answer:
        """Wait for the verdict that the last turn did not, and hand it over if work remains."""
        task, events = self._tasks.of_session(idle.session_id), presence.events
        if not task or not presence.unheard:
            return Answer()
        task = await self._tasks.until(task.id, lambda task: task.state != "reviewing")
        if presence.events != events or not presence.unheard:
            return Answer()
        if task.state not in ("planning", "active"):
            return Answer()
        presence.unheard = False
        params = TurnEndParams(session_id=idle.session_id)
        answer = await self.end(params, presence, patient=True)
        if answer.message and not answer.refusal:
            self.tell(answer.message, presence.env)
        return answer

    def tell(self, message: str, env: Env) -> None:
        self._start(desktop.notify(Redactor(env)(message), env))

    def _leave(self, session_id: str, presence: Presence) -> None:
        presence.unheard = True
        self._start(self._report(session_id, presence))

    async def _report(self, session_id: str, presence: Presence) -> None:
        task, events = self._tasks.of_session(session_id), presence.events
        if task and task.state == "reviewing":
            with suppress(Refusal):
                task = await self._tasks.until(task.id, lambda task: task.state != "reviewing")
                if presence.events == events:
                    self.tell(briefs.standing(task), presence.env)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._background.add(running := asyncio.create_task(work))
        running.add_done_callback(self._background.discard)


def _wait_in(env: Env) -> int:
    given = env.get(WAIT_VARIABLE, "")
    return min(int(given), USUAL_WAIT) if given.isdecimal() and len(given) < 10 else USUAL_WAIT
