"""Takes in what a person says to the agent during a task."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_server.execution.attached import question_detection, stop_requests
from waypost_server.execution.attached.attached_task import Attached
from waypost_server.execution.attached.work_location import WorkLocation
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.sessions import log_excerpts
from waypost_server.sessions.records import Attachment
from waypost_server.sessions.session_log import Entry
from waypost_server.tasks.commands import later_words
from waypost_server.tasks.lifecycle import Command
from waypost_server.workspace.git import GitError

MAX_MESSAGE_CHARS = 50_000


@dataclass(frozen=True)
class Listener:
    updates: TaskUpdates
    location: WorkLocation

    async def hear(self, entry: Entry, attached: Attached, text: str, decides: bool) -> Attached:
        """Starts afresh on a person's message. Their own edits are not this turn's changes.

        In a shared channel, only the message of the one who `decides` bears on the task.
        """
        task, counters = attached.task, attached.counters
        attached.reset_bounds()
        counters.side_question = question_detection.is_inquiry(text)
        counters.standing_jobs, counters.resumed = counters.awaited_jobs, False
        counters.resumed_by_work = False
        commands: list[Command] = [partial(later_words.set_waiting, waits=False)]
        if decides and text.strip():
            commands += _take_in(entry, counters, text)
        if counters.waits_for == "toldToStop" and not task.is_told_to_stop:
            counters.waits_for = None
        with suppress(Refusal):
            task = await self.updates.apply(task.id, *commands, by="human")
        with suppress(Refusal, GitError, OSError):
            counters.start_tree = await self.location.snapshot(task)
        return Attached(task, counters)


def _take_in(entry: Entry, counters: Attachment, text: str) -> list[Command]:
    """Returns what the words do to the task, and notes whether new work may end a wait."""
    stops, answers = stop_requests.asks_to_stop(text), counters.offered_to_clear_up
    counters.may_resume = not (stops or answers or stop_requests.winds_up(text))
    if stop_requests.is_pleasantry(text):
        return []
    words = log_excerpts.excerpt(text.strip(), MAX_MESSAGE_CHARS, entry.redact)
    add = partial(later_words.add, text=words)
    if stops:
        return [add, later_words.stop]
    return [add, later_words.go_on] if stop_requests.asks_for_work(text, answers) else [add]
