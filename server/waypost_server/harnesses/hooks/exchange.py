"""One payload in, one reply out. Whatever goes wrong on the way, the agent is let go on."""

import asyncio
import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import ValidationError

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import (
    BeforeToolParams,
    CloseParams,
    OpenParams,
    PromptParams,
    TurnEndParams,
)
from waypost_server.harnesses import adapters
from waypost_server.harnesses.adapters import cursor, tools
from waypost_server.harnesses.adapters.adapter import (
    Adapter,
    Answer,
    Event,
    Idle,
    Json,
    Result,
    Said,
    text,
)
from waypost_server.harnesses.hooks import impersonation, pairing, patience
from waypost_server.harnesses.hooks.endings import Endings
from waypost_server.harnesses.hooks.presence import Presence, Presences
from waypost_server.runtime.matching import digest
from waypost_server.sessions.registry import Sessions
from waypost_server.tasks.environments import Env
from waypost_server.tasks.intake import Intake

log = logging.getLogger(__name__)

WAKES = 2


@dataclass(frozen=True)
class Reply:
    """What the hook process is to print, and end with."""

    out: str = ""
    err: str = ""
    code: int = 0
    begins: bool = False
    """A session begins, which is a good moment to replace an outdated daemon."""


class Hooks:
    def __init__(self, sessions: Sessions) -> None:
        self.sessions = sessions
        self.presences = Presences()
        self._endings = Endings(sessions)
        self._pairing = pairing.Pairing(sessions.oversight.journal.store)
        self._ending: set[str] = set()
        self._probes: set[str] = set()

    @contextmanager
    def probe(self) -> Iterator[str]:
        """A session whose tool calls are denied with its id, and leave no trace."""
        self._probes.add(id := f"doctor-{secrets.token_hex(8)}")
        try:
            yield id
        finally:
            self._probes.discard(id)

    async def answer(
        self, harness: str, payload: Json, cwd: str, env: Env, intake: Intake
    ) -> Reply:
        """`env` becomes the environment that the checks of the session's task run in."""
        adapter = adapters.named(harness)
        if cursor.is_caller(payload):
            adapter = cursor.ADAPTER
        if not text(payload, "cwd").startswith("/"):
            payload["cwd"] = cwd
        try:
            events = list(adapter.read(payload))
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            return Reply(err=f"Waypost ignored this event: it has no usable {field}.\n")
        if not events:
            return Reply()
        last = events[-1]
        if last.session_id in self._probes:
            return _reply(adapter, payload, last, Answer(refusal=last.session_id))
        presence = self.presences.of(last.session_id)
        presence.env = env
        if not isinstance(last, Idle | Said | CloseParams):
            presence.events, presence.unheard = presence.events + 1, False
        if task := self.sessions.oversight.tasks.of_session(last.session_id):
            intake.environments.remember(task.id, env)
        try:
            seconds = await patience.seconds_for(last, self.sessions.rulebook, intake.projects)
            async with asyncio.timeout(seconds):
                for event in events:
                    event.harness = adapter.name
                    answer = await self._take(adapter, payload, event, presence)
        except Exception as error:
            full = isinstance(error, Refusal) and error.reason == "limit"
            # What the guard has no room to hold must not reach the agent instead.
            holds = full and isinstance(last, PromptParams)
            answer = Answer(refusal=str(error)) if holds else _skipped(error, presence)
        held = answer.refusal if isinstance(last, PromptParams) else None
        if (message := held or answer.message) and not adapter.shows(last, answer):
            self._endings.tell(message, env)
        return _reply(adapter, payload, last, answer)

    async def _take(
        self, adapter: Adapter, payload: Json, event: Event, presence: Presence
    ) -> Answer:
        sessions, env = self.sessions, presence.env
        match event:
            case BeforeToolParams():
                return await self._before(event, presence)
            case Result():
                return await self._after(event, presence)
            case PromptParams():
                result = await sessions.prompt(event, "harness", env)
                # A control that lets work go on starts the turn that does it.
                if result.decision == "admit" or (result.decision == "handled" and result.context):
                    return Answer(context=result.context, message=result.message)
                return Answer(refusal=result.message or "Waypost has handled this.")
            case TurnEndParams():
                return await self._end(adapter, payload, event, presence)
            case Idle():
                return await self._endings.wake(event, presence)
            case OpenParams():
                opened = await sessions.open(event, "harness", env)
                return Answer(context=opened.context, message=opened.message)
            case Said():
                presence.said = event.text
            case CloseParams():
                self.presences.pop(event.session_id, None)
                # A harness also reports the end of agents of its own, which never began.
                if await sessions.oversight.journal.find(event.session_id):
                    await sessions.close_session(event, "harness", env)
        return Answer()

    async def _before(self, call: BeforeToolParams, presence: Presence) -> Answer:
        supervised = self.sessions.oversight.tasks.of_session(
            call.parent_session_id or call.session_id
        )
        if supervised and impersonation.speaks_for_the_person(call.tool):
            return Answer(refusal=f"Waypost: {impersonation.REASON}")
        if unnamed := call.call_id == tools.NO_ID:
            call.call_id = pairing.new_id()
        result = await self.sessions.before_tool(call, "harness", presence.env)
        if result.decision == "deny":
            return Answer(refusal=f"Waypost: {result.reason}")
        presence.announce(call)
        if unnamed:
            await self._pairing.began(call)
        if tools.own(call.tool.name) and isinstance(call.tool.input, dict):
            return Answer(tied=call.tool.input | {tools.SESSION_ARGUMENT: call.session_id})
        return Answer()

    async def _after(self, result: Result, presence: Presence) -> Answer:
        call, known = result.call, result.call_id in presence.running
        if call and call.call_id == tools.NO_ID:
            known = bool(id := await self._pairing.ended(call))
            call.call_id = result.call_id = id or pairing.new_id()
        presence.running.pop(result.call_id, None)
        if call and not known:
            # If it was announced after all, this changes nothing.
            call.harness = result.harness
            await self.sessions.before_tool(call, "harness", presence.env)
        notices = (await self.sessions.after_tool(result, "harness", presence.env)).notices
        # One of Waypost's own tools may just have given the same verdict.
        given = result.output or "" if call and tools.own(call.tool.name) else ""
        news = [f"[Waypost] {notice.text}" for notice in notices if notice.text not in given]
        return Answer(context="\n\n".join(news) or None)

    async def _end(
        self, adapter: Adapter, payload: Json, ending: TurnEndParams, presence: Presence
    ) -> Answer:
        # A hook that is installed twice is called twice at once, and one answer is enough.
        if (key := digest(payload)) in self._ending:
            return Answer()
        self._ending.add(key)
        try:
            unfinished, presence.running = presence.running, {}
            for result in adapter.unreported(payload, unfinished) if unfinished else ():
                await self.sessions.after_tool(result, "harness", presence.env)
            ending.last_message, presence.said = ending.last_message or presence.said, None
            return await self._endings.end(ending, presence, adapter.waits_for_ever)
        finally:
            self._ending.discard(key)


def _reply(adapter: Adapter, payload: Json, event: Event, answer: Answer) -> Reply:
    if isinstance(event, Idle):
        return Reply(err=answer.refusal, code=WAKES) if answer.refusal else Reply()
    begins = isinstance(event, OpenParams) and not (event.compacted or event.parent_session_id)
    return Reply(out=f"{json.dumps(adapter.write(payload, event, answer))}\n", begins=begins)


def _skipped(error: Exception, presence: Presence) -> Answer:
    if isinstance(error, Refusal):
        why = error.message
    elif isinstance(error, TimeoutError):
        why = "It took too long."
    else:
        log.error("A hook failed", exc_info=error)
        why = f"An internal fault ({type(error).__name__}); the daemon's log has the details."
    kind = error.reason if isinstance(error, Refusal) else type(error).__name__
    told = kind in presence.warned
    presence.warned.add(kind)
    return Answer(message=None if told else f"Waypost let an event pass unchecked. {why}")
