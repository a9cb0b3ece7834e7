"""Counts what a task spends, and pauses it at a limit. A limit binds on the part that is known."""

from collections.abc import Iterator
from datetime import datetime

from waypost_protocol.base import Usage
from waypost_protocol.budgets import Budget, Spent
from waypost_protocol.tasks import Pause, Task
from waypost_server.tasks.commands import controls
from waypost_server.tasks.lifecycle import (
    AGENT_STATES,
    FINISH_STEP,
    Draft,
    awaits_commit,
    is_conducted,
    is_replanning,
    uncounted_seconds,
)
from waypost_server.tasks.record import TaskRecord, WarningCode
from waypost_server.text import counted

UNREPORTED = "The {} limit counts only what is reported, and {} reports none."
NO_SESSION_USAGE = (
    "The spend and token limits count only what Waypost starts: it cannot see a session's usage."
)


def enforce(draft: Draft, spent_before: Spent, today: Spent) -> None:
    """Pauses a task that is at a limit and would next need an agent. It ends every change.

    Work that is under way or handed in is still reviewed and committed.
    """
    task = draft.task
    if task.state not in AGENT_STATES or not (task.session_id or is_conducted(task)):
        return
    counts_usage = any(b.max_cost or b.max_tokens for b in (task.limits.task, task.limits.day))
    if task.session_id and counts_usage and task.set_warning("noSessionUsage", NO_SESSION_USAGE):
        draft.record("warned", NO_SESSION_USAGE)
    pause = limit_reached(task, add_difference(today, spent_before, task.spent), draft.now)
    passed = sum(node.state == "passed" for node in task.nodes)
    most, before = task.internal.session_steps, task.internal.steps_at_pause
    if not pause and task.session_id and before + most <= passed < len(task.nodes):
        task.internal.steps_at_pause = passed
        controls.pause(draft, "budget", f"It has had {counted(most, 'step')} accepted.")
    elif pause and _needs_an_agent_next(task):
        controls.pause(draft, pause.reason, pause.message, pause.next)


def limit_reached(task: Task, today: Spent, now: datetime) -> Pause | None:
    """Returns the pause for a limit that forbids another attempt."""
    if pause := spending_limit_reached(task, today, now):
        return pause
    started = sum(node.state in ("running", "reviewing") for node in task.nodes)
    counts_steps = task.state != "planning" and not _only_a_note_is_left(task)
    if task.run and counts_steps and task.run.steps + started >= task.run.max_steps:
        message = f"The limit of {counted(task.run.max_steps, 'step')} is reached."
        advice = f"`waypost resume {task.id} --max-steps N` raises it."
        return Pause(reason="budget", message=message, next=advice)
    return None


def _only_a_note_is_left(task: Task) -> bool:
    """Whether all steps have passed, and the one attempt to come is for hearing the person."""
    left = [(node.id, node.recheck) for node in task.nodes if node.state != "passed"]
    has_note = isinstance(task, TaskRecord) and task.internal.unheard
    return bool(has_note) and left == [(FINISH_STEP, True)]


def spending_limit_reached(task: Task, today: Spent, now: datetime) -> Pause | None:
    running = uncounted_seconds(task, now)
    for what, flag in limits_reached(task.limits.task, task.spent, running):
        advice = f"`waypost resume {task.id} --max-{flag} N` raises it."
        return Pause(reason="budget", message=f"The task's limit of {what}.", next=advice)
    return daily_limit_reached(task, today, running)


def daily_limit_reached(task: Task, today: Spent, running: float = 0) -> Pause | None:
    for what, key in limits_reached(task.limits.day, today, running):
        advice = f"`waypost resume {task.id}` tomorrow, or after raising `max_daily_{key}`."
        return Pause(reason="budget", message=f"Today's limit of {what}.", next=advice)
    return None


def seconds_left(task: Task, today: Spent, now: datetime) -> float | None:
    running = uncounted_seconds(task, now)
    pairs = ((task.limits.task, task.spent), (task.limits.day, today))
    left = (60 * b.max_minutes - spent.seconds - running for b, spent in pairs if b.max_minutes)
    return min(left, default=None)


def cost_left(task: Task, today: Spent) -> float | None:
    pairs = ((task.limits.task, task.spent), (task.limits.day, today))
    return min((b.max_cost - spent.cost_usd for b, spent in pairs if b.max_cost), default=None)


def overridden(budget: Budget, given: Budget) -> Budget:
    names = Budget.model_fields
    return Budget(**{name: getattr(given, name) or getattr(budget, name) for name in names})


def set_limits(draft: Draft, given: Budget, day: Budget | None = None) -> None:
    limits = draft.task.limits
    wanted = overridden(limits.task, given), day or limits.day
    if wanted != (limits.task, limits.day):
        limits.task, limits.day = wanted
        draft.record("limited", "Budget changed")


def charge(task: TaskRecord, usage: Usage) -> list[str]:
    """Adds the usage to the task. Returns the warnings that this has added."""
    task.usage = task.usage + usage if task.usage else usage
    add_usage(spent := task.spent, usage)
    return warn_of_unreported(task, "some of this work", spent.cost_unknown, spent.tokens_unknown)


def warn_of_unreported(task: TaskRecord, who: str, no_cost: bool, no_tokens: bool) -> list[str]:
    """Warns, once for each limit, that it cannot see all usage. Returns the new warnings."""
    own, day = task.limits.task, task.limits.day
    due: dict[WarningCode, str] = {}
    if no_cost and (own.max_cost or day.max_cost):
        due["noCost"] = UNREPORTED.format("spend", who)
    if no_tokens and (own.max_tokens or day.max_tokens):
        due["noTokens"] = UNREPORTED.format("token", who)
    known = task.internal.warnings
    return [text for c, text in due.items() if c not in known and task.set_warning(c, text)]


def add_usage(spent: Spent, usage: Usage) -> None:
    spent.cost_usd += usage.cost_usd or 0
    spent.tokens += (usage.input_tokens or 0) + (usage.output_tokens or 0)
    spent.cost_unknown |= usage.cost_usd is None
    spent.tokens_unknown |= None in (usage.input_tokens, usage.output_tokens)


def add_difference(total: Spent, before: Spent, after: Spent) -> Spent:
    return Spent(
        cost_usd=total.cost_usd + after.cost_usd - before.cost_usd,
        tokens=total.tokens + after.tokens - before.tokens,
        seconds=total.seconds + after.seconds - before.seconds,
    )


def _needs_an_agent_next(task: Task) -> bool:
    """Whether work is left, and the conductor has none to finish first."""
    left = [node for node in task.nodes if node.state != "passed"]
    # A run adds a step only for a review's objection. A person's note goes to the final review.
    objected = task.objection and (task.objection.tree or not task.run)
    if task.state == "active" and not left and not objected:
        return False
    if not task.run:
        return True
    # A finished lane cannot be combined while the worktree holds a step that needs an agent.
    blocked = any(node.id == task.run.occupant for node in left)
    running = [node for node in left if node.state == "running"]
    busy = any(not (blocked and node.lane and node.lane.done) for node in running)
    return not (busy or awaits_commit(task) or is_replanning(task))


def limits_reached(budget: Budget, spent: Spent, running: float = 0) -> Iterator[tuple[str, str]]:
    """Yields a description and the name of each limit that is reached."""
    if budget.max_cost and spent.cost_usd >= budget.max_cost:
        yield f"${budget.max_cost:g} is reached: ${spent.cost_usd:.4g} was spent", "cost"
    if budget.max_tokens and spent.tokens >= budget.max_tokens:
        yield f"{budget.max_tokens:,} tokens is reached: {spent.tokens:,} were used", "tokens"
    if budget.max_minutes and spent.seconds + running >= 60 * budget.max_minutes:
        yield f"{budget.max_minutes:g} min is reached", "minutes"
