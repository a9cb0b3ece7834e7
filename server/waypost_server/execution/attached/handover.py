"""Passes a task on from a session that has closed, as after `/clear`, to a new one."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.sessions.records import StoredSession
from waypost_server.sessions.session_config import project_of
from waypost_server.sessions.session_log import Entry, SessionLog
from waypost_server.tasks.commands.executors import attach_session
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import lines, one_line

MAX_NAMED = 3
JUST_NOW = timedelta(minutes=10)

_HANDED_PLAN = re.compile(r"\s*Implement the following plan:")


@dataclass(frozen=True)
class Handover:
    session_log: SessionLog
    updates: TaskUpdates

    async def mention(self, entry: Entry) -> str | None:
        """Tells the person, once in a new session, of the tasks that closed sessions left open."""
        state = entry.state
        if state.told_of_left_tasks or state.turn > 1 or self.updates.tasks.of_session(state.id):
            return None
        left = [task for task, session in await self._of_others(entry) if session.outcome]
        state.told_of_left_tasks = bool(left)
        return _describe(entry, left, by_id=len(left) > 1)

    async def describe(self, entry: Entry) -> str | None:
        """Tells a person who asks of other sessions' tasks, whether those have closed or not."""
        return _describe(entry, [task for task, _ in await self._of_others(entry)], by_id=True)

    async def on_prompt(self, entry: Entry, text: str) -> str | None:
        """Takes over the task of the session that has just handed this one a plan."""
        state = entry.state
        if state.turn > 1 or self.updates.tasks.of_session(state.id):
            return None
        if _HANDED_PLAN.match(text) and (task := await self._of_predecessor(entry)):
            await self.updates.apply(task.id, partial(attach_session, session_id=state.id))
            return f"Task {task.id} goes on in this session, with the plan."
        return await self.mention(entry)

    async def task_meant(self, entry: Entry, verb: str, text: str) -> TaskRecord | None:
        """Returns another session's task for a command. One in a live session must be named."""
        others = await self._of_others(entry)
        if named := next((task for task, _ in others if task.id == text), None):
            return named
        left = [task for task, session in others if session.outcome]
        if len(left) > 1 and (verb == "resume" or not text):
            raise Refusal("ambiguous", _describe(entry, left, by_id=True) or "")
        return left[0] if left and (verb == "resume" or not text) else None

    async def _of_others(self, entry: Entry) -> list[tuple[TaskRecord, StoredSession]]:
        """Returns other sessions' tasks in this repository, the last active session's first."""
        state, tasks = entry.state, self.updates.tasks.unfinished()
        if state.ancestors or not state.cwd or not tasks:
            return []
        project = project_of(state.cwd)
        found = [
            (task, live.state)
            for task in tasks
            if task.repository == project and task.session_id and task.session_id != state.id
            if (live := await self.session_log.find(task.session_id))
        ]
        return sorted(found, key=lambda each: each[1].last_event_at, reverse=True)

    async def _of_predecessor(self, entry: Entry) -> TaskRecord | None:
        """Returns the task of the session that closed last in this repository, if just now."""
        tasks = {session.id: task for task, session in await self._of_others(entry)}
        closed = [
            session
            for session in (await self.session_log.sessions() if tasks else ())
            if session.outcome and not session.ancestors
            if entry.at - session.last_event_at < JUST_NOW
            if session.cwd and project_of(session.cwd) == project_of(entry.state.cwd or "/")
        ]
        last = max(closed, key=lambda session: session.last_event_at, default=None)
        return tasks.get(last.id) if last else None


def _describe(entry: Entry, tasks: list[TaskRecord], by_id: bool) -> str | None:
    def line(task: TaskRecord) -> str:
        id, objective = f" {task.id}" * by_id, one_line(entry.redact(task.objective), 60)
        return (
            f"Task {task.id} ({objective}) is still open, and this session is not under it. "
            f"`/task resume{id}` goes on with it here; `/task cancel{id}` ends it."
        )

    return lines(*map(line, tasks[:MAX_NAMED])) or None
