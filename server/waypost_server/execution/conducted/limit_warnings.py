"""Warns of a run that nothing bounds, and of limits that cannot bind its agent. Pure."""

from waypost_protocol.tasks import Task
from waypost_protocol.words import UNCONFINED
from waypost_server.agents.agent import Capabilities
from waypost_server.tasks import budgets
from waypost_server.tasks.lifecycle import Draft


def is_unbounded(task: Task, can: Capabilities) -> bool:
    return not can.confined and not any(
        b.max_minutes or (b.max_cost and can.cost) or (b.max_tokens and can.tokens)
        for b in (task.limits.task, task.limits.day)
    )


def update(draft: Draft, can: Capabilities, is_news: bool) -> None:
    """Brings the task's warnings up to date.

    That the run is unbounded is said only if it `is_news`, or if the person has just set a limit
    which they may believe to bind it.
    """
    task = draft.task
    before = list(task.warnings)
    is_misled = budgets.warn_of_unreported(task, "this agent", not can.cost, not can.tokens)
    if not is_unbounded(task, can):
        task.set_warning("unbounded", None)
    elif is_news or is_misled:
        task.set_warning("unbounded", _unbounded(can))
    if task.warnings != before:
        new = [text for text in task.warnings if text not in before]
        draft.record("cautioned", " ".join(new) or "A limit now binds the run")


def _unbounded(can: Capabilities) -> str:
    flags = ["--max-minutes", *["--max-cost"] * can.cost, *["--max-tokens"] * can.tokens]
    return f"No limit binds this run, and {UNCONFINED}. {' or '.join(flags)} sets one."
