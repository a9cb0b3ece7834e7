"""The end of a turn: log it once, have it decided, and wait for the verdict if there is to be one.

The session's lock is held to decide and never to wait, so its other events go on during a review.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from waypost_protocol.base import Role
from waypost_protocol.errors import Refusal
from waypost_protocol.home import Home
from waypost_protocol.methods.session import TurnEndParams, TurnEndResult
from waypost_server.config.loader import FILE_NAME
from waypost_server.execution.attached import turn_rules
from waypost_server.execution.attached.attached_task import Attached, AttachedTasks
from waypost_server.execution.attached.background_watchdog import BackgroundWatchdog
from waypost_server.execution.attached.turn_decisions import TurnDecisions
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.guard.service import Guard
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions import log_excerpts, records, unconfirmed_calls
from waypost_server.sessions.records import TurnEnding
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks.environments import Env
from waypost_server.tasks.registry import Tasks
from waypost_server.text import headline, lines
from waypost_server.workspace.git import GitError

MAX_REPLAYS = 20
"""A harness that gives every turn one id must not be continued for ever."""
REVIEWER_HINT = (
    f"To have a model review the work too, set `reviewer` or `reviewer_command` in {FILE_NAME}."
)


@dataclass(frozen=True)
class TurnEnds:
    session_log: SessionLog
    guard: Guard
    tasks: Tasks
    updates: TaskUpdates
    attached_tasks: AttachedTasks
    watchdog: BackgroundWatchdog
    decisions: TurnDecisions
    home: Home

    async def end(self, params: TurnEndParams, role: Role, env: Env) -> TurnEndResult:
        deadline = asyncio.get_running_loop().time() + params.wait_ms / 1000
        id, ending = await self.session_log.run_to_completion(self._begin(params, role, env))
        while not ending.answer:
            assert ending.task_id
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self.tasks.until(ending.task_id, lambda t: t.state != "reviewing")
            task = await self.tasks.get(ending.task_id)
            if task.state == "reviewing":
                return TurnEndResult(decision="pending", review_id=task.pending_reviews[0].id)
            ending = await self.session_log.run_to_completion(
                self._conclude(params.session_id, id, env)
            )
        return ending.answer

    async def stop_waiting(self, session_id: str) -> None:
        if (task := self.tasks.of_session(session_id)) and turn_rules.waits_for_jobs(task):
            with suppress(Refusal):
                await self.updates.apply(task.id, partial(turn_rules.wait_for_jobs, jobs=[]))

    async def _begin(self, params: TurnEndParams, role: Role, env: Env) -> tuple[str, TurnEnding]:
        async with self.session_log.receive(params, role, env, reopens=False) as entry:
            state, said = entry.state, params.last_message
            if again := await self._redelivered(entry, params):
                return again
            entry.begin_turn()
            self.watchdog.stop(state.id)
            id = f"id {params.turn_id}" if params.turn_id else f"turn {state.turn}"
            state.working, state.ending, state.last_ending = False, id, id
            state.background = [entry.redact(job) for job in params.background]
            report = (
                log_excerpts.excerpt(said, log_excerpts.MESSAGE, entry.redact) if said else None
            )
            entry.log(
                "turnEnd",
                f"Agent: {headline(report, 200)}" if report else "The turn ended",
                turn=state.turn,
                messageIds=state.message_ids,
                lastMessage=report,
                stopReason=params.stop_reason and entry.redact(params.stop_reason[:1000])[:100],
                background=state.background or None,
            )
            if turn_rules.stop_kind(params.stop_reason) == "interrupted":
                unconfirmed_calls.cut_off(entry)
            elif not state.background:
                unconfirmed_calls.never_reported(entry)
            if said:
                await self.guard.add_to_topic(state.id, said, env=env)
            ending = TurnEnding(message=said and digest(said))
            if attached := await self.attached_tasks.of(entry):
                ending.task_id = attached.task.id
                # The review reads the log, so the turn has to be in it first.
                await self.session_log.flush(entry)
                try:
                    ending.answer = await self.decisions.decide(entry, attached, params, report)
                except (GitError, OSError, Refusal) as error:
                    ending.answer = await self.decisions.after_error(entry, attached, error)
            else:
                ending.answer = TurnEndResult(decision="stop")
            self._add_hint(ending, attached, env)
            _save(entry, id, ending, attached)
            return id, ending

    async def _redelivered(
        self, entry: Entry, params: TurnEndParams
    ) -> tuple[str, TurnEnding] | None:
        state = entry.state
        id = f"id {params.turn_id}" if params.turn_id else state.ending
        ending = await self._ending(entry, id) if id else None
        if not id or not ending or (id == state.last_ending and not state.ending):
            return None
        if not ending.answer:
            return (id, ending) if id == state.ending else None
        said = params.last_message
        if not params.turn_id or (said and digest(said) != ending.message):
            return None
        if ending.answer.decision == "continue":
            ending.replays += 1
            attached = await self.attached_tasks.of(entry)
            if attached and ending.replays > MAX_REPLAYS:
                message = f"The same turn has ended {ending.replays} times."
                attached = await self.attached_tasks.pause(attached, "stalled", message)
            goes_on = attached and attached.task.state in ("planning", "active", "reviewing")
            if not attached or not goes_on or attached.task.is_told_to_stop:
                ending.answer = self.decisions.stop(entry, attached)
            entry.save_record(records.TURN, id, ending)
        return id, ending

    async def _conclude(self, session_id: str, id: str, env: Env) -> TurnEnding:
        async with self.session_log.amend(session_id, env=env) as entry:
            ending = await self._ending(entry, id)
            assert ending
            if ending.answer:
                return ending
            attached = await self.attached_tasks.of(entry)
            if not attached or attached.task.id != ending.task_id or entry.state.ending != id:
                # The session has moved on, and its next event brings the verdict.
                ending.answer = TurnEndResult(decision="stop")
            else:
                try:
                    ending.answer = await self.decisions.after_verdict(entry, attached)
                except (GitError, OSError, Refusal) as error:
                    ending.answer = await self.decisions.after_error(entry, attached, error)
            self._add_hint(ending, attached, env)
            _save(entry, id, ending, attached)
            return ending

    def _add_hint(self, ending: TurnEnding, attached: Attached | None, env: Env) -> None:
        if attached and (answer := ending.answer) and answer.message and answer.decision == "stop":
            task = attached.task
            lacks_one = task.state == "complete" and not (task.reviewer or task.reviewer_chosen)
            if lacks_one and not env.get("CI") and self.home.claim_hint(task.repository):
                answer.message = lines(answer.message, REVIEWER_HINT)

    async def _ending(self, entry: Entry, id: str) -> TurnEnding | None:
        return await self.session_log.record(entry, records.TURN, id, TurnEnding)


def _save(entry: Entry, id: str, ending: TurnEnding, attached: Attached | None) -> None:
    """Stores the ending. Whatever its answer is, that also says where the work went."""
    if ending.answer and attached and (news := attached.counters.whereabouts):
        attached.counters.whereabouts = []
        ending.answer.message = lines(ending.answer.message, *news)
    entry.save_record(records.TURN, id, ending)
