"""Decides what follows a progress review, for conducted and attached work alike.

Advice fails open: a review that broke is skipped. One that the task has outrun is stale.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.tasks.commands import controls, invariants
from waypost_server.tasks.lifecycle import Command
from waypost_server.text import counted


@dataclass(frozen=True)
class ProgressDecision:
    action: Literal["stale", "skip", "proceed", "correct", "escalate", "stall"]
    """To correct the course, the conductor replans and an attached agent is told the finding."""
    finding: str
    commands: list[Command] = field(default_factory=list)
    """They add the review's invariants, and pause the task if it escalates or stalls."""


def decide(
    review: Review, asked: Task, now: Task, corrections: int, allowed: int
) -> ProgressDecision:
    """Decides on a review of the task as `asked`. It stalls after `allowed` corrections."""
    finding = review.summary or "No reason was given."
    if review.state != "done":
        return ProgressDecision("skip", finding)
    if _position(asked) != _position(now):
        return ProgressDecision("stale", "The task has moved on since.")
    commands: list[Command] = [partial(invariants.add, texts=review.invariants)]
    if review.verdict == "pass":
        return ProgressDecision("proceed", finding, commands)
    if review.verdict == "needsUser":
        advice = f'`waypost tell "..." --task {now.id}` goes on, with your answer.'
        pause = partial(controls.pause, reason="escalated", message=finding, next=advice)
        return ProgressDecision("escalate", finding, [*commands, pause])
    if corrections < allowed:
        return ProgressDecision("correct", finding, commands)
    message = f"After {counted(corrections, 'correction')}, progress is in doubt again. {finding}"
    replan = f"`waypost replan {now.id}` reconsiders; " if now.planned else ""
    advice = f"{replan}`waypost resume {now.id}` goes on."
    pause = partial(controls.pause, reason="stalled", message=message, next=advice)
    return ProgressDecision("stall", finding, [*commands, pause])


def _position(task: Task) -> tuple[object, ...]:
    return task.id, task.state, task.requirements_version, task.plan_version, task.accepted_tree
