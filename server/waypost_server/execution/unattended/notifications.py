"""Decides which changes of a task the person is told of, and words the notification. Pure."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

from waypost_protocol.events import Event
from waypost_protocol.overview import Occasion, TaskSummary
from waypost_protocol.tasks import Task
from waypost_server.tasks import landing_status
from waypost_server.tasks.standing import standing_of
from waypost_server.tasks.summaries import summary_of
from waypost_server.text import headline, one_line

MAX_DETAIL_CHARS_IN_TEXT = 300

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def occasion_of(before: Task, after: Task, events: Sequence[Event]) -> Occasion | None:
    """Returns what is new in a change, if it is something to tell."""
    if after.state == "complete":
        return _ending(before, after)
    request = _request(after)
    # A task that is resumed at its limit pauses again within the same change.
    was_resumed = any(event.kind == "task/resumed" for event in events)
    is_new = before.revision == 0 or request != _request(before) or was_resumed
    return request[0] if request and is_new else None


def _request(task: Task) -> tuple[Occasion, object] | None:
    """Returns what an unfinished task asks of the person, with what tells two such apart."""
    if task.pause:
        lifts_itself = task.run and task.run.waiting_until and task.pause.reason == "reviewFault"
        return None if lifts_itself else ("paused", (task.pause.reason, task.pause.message))
    if task.state == "awaitingApproval":
        return "needsApproval", "plan"
    if task.replan and standing_of(task).code == "replanProposed":
        return "needsApproval", "replan"
    return None


def _ending(before: Task, after: Task) -> Occasion | None:
    """A task whose landing is pending may be reopened for it, so it is told of when that ends."""
    landing = after.landing
    if landing_status.is_pending(after):
        is_cut_off = landing_status.is_under_way(before) and not landing_status.is_under_way(after)
        return "landingBlocked" if is_cut_off else None
    if landing and landing != before.landing:
        if landing.state == "blocked":
            return "landingBlocked"
        return "pullRequest" if landing.ending == "pr" else "landed"
    return "complete" if before.state != "complete" else None


def notification(occasion: Occasion, task: Task, redact: Callable[[str], str]) -> dict[str, Any]:
    """Returns what the `notify` command is sent. Every field is always there, if only as null."""
    summary = summary_of(task, lambda text: redact(_without_control_characters(text)))
    fields = summary.model_dump(mode="json", exclude={"tone", "updated_at"})
    return {
        "event": occasion,
        "text": _text(summary),
        "at": summary.model_dump(mode="json")["updatedAt"],
        "state": task.state,
        "needsPerson": standing_of(task).needs_person,
        **fields,
    }


def _text(summary: TaskSummary) -> str:
    folder = _without_control_characters(PurePath(summary.cwd).name)
    parts = (
        f"{summary.label}: {headline(summary.objective, 60)} ({folder}, task {summary.task_id}).",
        one_line(summary.detail, MAX_DETAIL_CHARS_IN_TEXT),
        summary.proof and f"{summary.proof.removesuffix('.')}.",
        summary.command and f"Next: {summary.command}",
    )
    return " ".join(" ".join(filter(None, parts)).split())


def _without_control_characters(text: str) -> str:
    return _CONTROL.sub("", _COLOUR.sub("", text))
