"""Finds a session's task, and tracks what its agent and its person have been told of it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import PauseReason
from waypost_server.execution.attached import chat_messages, turn_rules
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions.records import Activity, Attachment
from waypost_server.sessions.session_log import Entry
from waypost_server.tasks.commands import controls
from waypost_server.tasks.lifecycle import UNFINISHED
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import Tasks
from waypost_server.text import bullets


@dataclass(frozen=True)
class Attached:
    """A session's task, with the session's counters for it."""

    task: TaskRecord
    counters: Attachment

    @property
    def unfinished(self) -> bool:
        return self.task.state in UNFINISHED

    def brief(self, always: bool = False) -> str | None:
        """Returns the agent's whole brief, between turns, if any of it is news."""
        task, counters = self.task, self.counters
        if task.is_told_to_stop:
            return chat_messages.brief(task) if always else None
        if not self.unfinished or task.pause:
            verdict = self.verdict()
            return chat_messages.brief(task) if always and self.unfinished else verdict
        known = (counters.briefed, counters.verdicts, counters.invariants)
        self.mark_briefed()
        news = always or known != (counters.briefed, counters.verdicts, counters.invariants)
        return chat_messages.brief(task) if news else None

    def mark_briefed(self) -> None:
        self.counters.briefed = chat_messages.requirements_digest(self.task)
        self.counters.verdicts = chat_messages.verdicts_digest(self.task)
        self.counters.invariants = len(self.task.invariants)

    def new_invariants(self) -> str | None:
        """Returns, for the agent, the invariants that were added since it was last told."""
        task, counters = self.task, self.counters
        if not self.unfinished or task.pause or not (new := task.invariants[counters.invariants :]):
            return None
        counters.invariants = len(task.invariants)
        return f"The work on task {task.id} has to keep to these invariants:\n{bullets(new)}"

    def verdict(self) -> str | None:
        """Returns, for the agent, a verdict that it has not heard."""
        mark, counters = chat_messages.verdicts_digest(self.task), self.counters
        is_due = self.task.state not in ("reviewing", "cancelled") and not self.task.is_told_to_stop
        if mark == counters.verdicts or not is_due:
            return None
        counters.verdicts, counters.window = mark, Activity()
        return chat_messages.verdict(self.task) if mark else None

    def report(self) -> str | None:
        """Tells the person, once, that the task has ended or waits for them."""
        task = self.task
        waits = task.state in ("paused", "awaitingApproval", "complete")
        mark = (
            digest(task.state, task.pause, chat_messages.verdicts_digest(task)) if waits else None
        )
        news, self.counters.reported = mark != self.counters.reported, mark
        return chat_messages.status_message(task) if news and waits else None

    def how_to_tolerate(self) -> str | None:
        """Tells the person, once, what to do about failures that the base has too."""
        hint = None if self.counters.told_to_tolerate else chat_messages.how_to_tolerate(self.task)
        self.counters.told_to_tolerate |= hint is not None
        return hint

    def reset_bounds(self) -> None:
        """Resets the session's bounds, because a person has stepped in."""
        counters = self.counters
        counters.mark, counters.waiting_turn, counters.window = None, None, Activity()
        counters.stalls = counters.unsubmitted = counters.strikes = 0


@dataclass(frozen=True)
class AttachedTasks:
    tasks: Tasks
    updates: TaskUpdates

    async def of(self, entry: Entry) -> Attached | None:
        """Returns the session's unfinished task, or its last one until both know how it ended."""
        state = entry.state
        counters = state.attachment
        if task := self.tasks.of_session(state.id):
            if not counters or counters.task_id != task.id:
                counters = state.attachment = Attachment(task_id=task.id)
            if counters.waiting_turn not in (None, state.turn):
                counters.waiting_turn = None
                if task.pause:
                    task = await self.updates.apply(task.id, turn_rules.lift_silence_pause)
            return Attached(task, counters)
        if counters:
            task = await self.tasks.get(counters.task_id)
            ended = Attached(task, counters.model_copy())
            if task.session_id == state.id and (ended.verdict() or ended.report()):
                return Attached(task, counters)
            state.attachment = None
        return None

    async def pause(self, attached: Attached, reason: PauseReason, message: str) -> Attached:
        """Pauses the task. Only a person ends that, so the session's bounds start afresh."""
        id = attached.task.id
        attached.reset_bounds()
        with suppress(Refusal):
            await self.updates.apply(id, partial(controls.pause, reason=reason, message=message))
        return Attached(await self.tasks.get(id), attached.counters)
