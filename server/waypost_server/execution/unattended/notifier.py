"""Runs the user's `notify` command for each notification, one at a time and in order."""

import json
import logging
import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.event_kinds import NotifyEvent
from waypost_protocol.events import Event
from waypost_protocol.overview import Occasion
from waypost_protocol.tasks import Task
from waypost_server.background_jobs import JobGroup
from waypost_server.config.env_file import read_env_file
from waypost_server.config.keys import UserKeys
from waypost_server.config.loader import ConfigLoader
from waypost_server.execution.unattended.notifications import notification, occasion_of
from waypost_server.redaction import Redactor
from waypost_server.store import Store
from waypost_server.tasks import lifecycle
from waypost_server.tasks.environments import Env, Environments
from waypost_server.text import one_line
from waypost_server.workspace import caller
from waypost_server.workspace.git import without_git_variables
from waypost_server.workspace.processes import Processes, shell

log = logging.getLogger(__name__)

SUBJECT = "notify"
TIMEOUT_SECONDS = 30
CLOSING_SECONDS = 20
"""For all that are left when the daemon stops. Any longer, and it would be taken for frozen."""
MAX_OUTPUT_CHARS = 200


@dataclass(frozen=True)
class _Unsent:
    occasion: Occasion
    task: Task
    keys: UserKeys
    env: Env | None
    """The task's, which is forgotten once that ends. Absent after a restart."""


class Notifier:
    def __init__(
        self, store: Store, projects: ConfigLoader, environments: Environments, processes: Processes
    ) -> None:
        self._store = store
        self._projects = projects
        self._environments = environments
        self._processes = processes
        self._unsent: deque[_Unsent] = deque()
        # Not among the daemon's other jobs: ending those gives more to send.
        self._sending = JobGroup("notification", keeps_daemon_alive=True)
        self._last_good_keys: UserKeys | None = None

    @property
    def busy(self) -> bool:
        return bool(self._unsent)

    async def task_changed(self, before: Task, after: Task, events: Sequence[Event]) -> None:
        """Queues a notification if the change calls for one. It waits for nothing."""
        if any(event.kind in ("task/created", "task/runStarted") for event in events):
            self._keys()  # in case the file is broken by the time that there is something to tell
        if (
            not (occasion := occasion_of(before, after, events))
            or not (keys := self._keys()).notify
        ):
            return
        known = self._environments.is_known(after.id)
        env = await self._environments.of(after.id) if known else None
        self._unsent.append(_Unsent(occasion, after, keys, env))
        if len(self._unsent) == 1:
            self._sending.start(SUBJECT, self._send_all())

    async def latest_fault(self) -> str | None:
        """Returns why the command failed the last time, unless the user no longer has one."""
        for event in await self._store.latest_events(SUBJECT, 1):
            if event.kind == "notify/failed" and self._keys().notify:
                return event.summary
        return None

    async def close(self) -> None:
        """Sends what is left, within a bound, and records what that left out."""
        await self._sending.wait(SUBJECT, CLOSING_SECONDS)
        await self._sending.close()
        for unsent in self._unsent:
            await self._record(unsent.task, "The daemon stopped before it was done.")

    def _keys(self) -> UserKeys:
        """Returns the user's keys. A slip in the file must not silence the pause that follows."""
        try:
            self._last_good_keys = self._projects.user()
        except Refusal as refusal:
            log.warning("`notify` stays as it last was. %s", refusal.message)
        return self._last_good_keys or UserKeys()

    async def _send_all(self) -> None:
        while self._unsent:
            try:
                fault = await self._send(unsent := self._unsent[0])
            except Refusal as refusal:
                fault = refusal.message
            except Exception as error:  # the next one is still due
                log.exception("A notification could not be sent")
                fault = f"{type(error).__name__}. See the daemon's log."
            await self._record(unsent.task, fault)
            self._unsent.popleft()

    async def _send(self, unsent: _Unsent) -> str | None:
        """Runs the command. Returns what went wrong, if anything did."""
        assert unsent.keys.notify
        # The user's own folder, so that no relative path leads to a file that an agent can edit.
        folder = self._projects.user_file.parent
        env = without_git_variables(
            unsent.env or await self._environments.after_restart(unsent.task.id)
        )
        redactor_sources = [os.environ, dict(env), *self._environments.in_use()]
        if unsent.keys.env_file:
            env |= read_env_file(folder / Path(unsent.keys.env_file).expanduser())
        redact = Redactor(env, *redactor_sources)
        message = json.dumps(notification(unsent.occasion, unsent.task, redact)) + "\n"
        with caller.acting_for(env):
            result = await self._processes.run(
                shell(unsent.keys.notify),
                cwd=folder,
                env=env,
                timeout=TIMEOUT_SECONDS,
                stdin=message,
            )
        if result.timed_out:
            return f"It did not end within {TIMEOUT_SECONDS} s."
        if result.exit_code:
            said = one_line(redact(result.output).strip().rpartition("\n")[2], MAX_OUTPUT_CHARS)
            return f"It exited with {result.exit_code}{f': {said}' if said else '.'}"
        return None

    async def _record(self, task: Task, fault: str | None) -> None:
        """Logs the outcome, and a failure in the task's history too. The task is not changed."""
        name: NotifyEvent = "failed" if fault else "sent"
        summary = f"Told of task {task.id}"
        if fault:
            summary = f"Your `notify` command failed for task {task.id}. {fault}"
            log.warning("%s", summary)
        events = [
            Event(subject=subject, kind=f"notify/{name}", summary=summary, at=datetime.now(UTC))
            for subject in ([SUBJECT, lifecycle.subject(task.id)] if fault else [SUBJECT])
        ]
        with suppress(Refusal):
            await self._store.commit(events)
