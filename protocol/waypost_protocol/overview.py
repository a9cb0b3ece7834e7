"""Tasks in short, for a person who was away: the overview, and what `notify` is sent."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import Model
from waypost_protocol.standing import Tone

Occasion = Literal["paused", "needsApproval", "complete", "landed", "pullRequest", "landingBlocked"]


class TaskSummary(Model):
    """How one task stands, in a few lines."""

    task_id: str
    objective: str
    """Its first line."""
    cwd: str
    """The root of the checkout that it was created in."""
    branch: str | None = None
    code: str
    """That of its standing, or `notLanded` for finished work that its target lacks."""
    label: str
    tone: Tone
    detail: str = ""
    """The question, the cause, or where the work is. It may have several lines."""
    proof: str | None = None
    """The proof's line."""
    command: str | None = None
    """The likeliest way on, from any folder. A word in capitals is for the person to fill in."""
    url: str | None = None
    """Of its pull request."""
    cost_usd: float | None = None
    """What was reported. Absent: nothing was."""
    cost_unknown: bool = False
    """Something was used that reported no cost."""
    updated_at: datetime


class Section(Model):
    """The first tasks of one kind."""

    tasks: list[TaskSummary] = []
    total: int = 0
    """How many there are, with those that were left out."""


class RecentCost(Model):
    """What the tasks that changed lately have cost, each from its start."""

    cost_usd: float | None = None
    """What was reported. Absent: nothing was."""
    unreported: int = 0
    """How many of them used something that reported no cost."""


class Overview(Model):
    """What waits for the person, what goes on, and what has finished. No task is listed twice."""

    repository: str | None = None
    """The one that it is about. Absent: all."""
    hours: int
    """How far back `finished` and `cost` reach."""
    waiting: Section
    """What does not go on without the person. What asks something of them comes first."""
    unlanded: Section
    """Finished work of any age whose branch is still there, and not in its target."""
    under_way: Section
    """What is worked on, and then what is queued."""
    finished: Section
    """What else has ended lately, newest first."""
    cost: RecentCost
    notify_fault: str | None = None
    """Why the `notify` command failed, if it did the last time that it ran."""
