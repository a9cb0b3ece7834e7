"""What a task has used, and when that is enough. A budget binds on the part that is known."""

from collections.abc import Iterator
from datetime import datetime

from waypost_protocol.base import Usage
from waypost_protocol.budgets import Budget, Spent
from waypost_protocol.tasks import Pause, Task
from waypost_server.tasks.commands import controls
from waypost_server.tasks.lifecycle import Draft, uncounted_seconds

BLIND = "The {} limit counts only what is reported, and {} reports none."
UNSEEN = "The spend and token limits count only reviews: Waypost cannot see a session's own usage."


def overridden(budget: Budget, given: Budget) -> Budget:
    names = Budget.model_fields
    return Budget(**{name: getattr(given, name) or getattr(budget, name) for name in names})


def limit(draft: Draft, given: Budget, day: Budget | None = None) -> None:
    limits = draft.task.limits
    wanted = overridden(limits.task, given), day or limits.day
    if wanted != (limits.task, limits.day):
        limits.task, limits.day = wanted
        draft.record("limited", "Budget changed")


def charge(task: Task, usage: Usage) -> list[str]:
    """Gives a warning for each limit that has just lost sight of something."""
    task.usage = task.usage + usage if task.usage else usage
    count(spent := task.spent, usage)
    return blind_spots(task, "some of this work", spent.cost_unknown, spent.tokens_unknown)


def count(spent: Spent, usage: Usage) -> None:
    spent.cost_usd += usage.cost_usd or 0
    spent.tokens += (usage.input_tokens or 0) + (usage.output_tokens or 0)
    spent.cost_unknown |= usage.cost_usd is None
    spent.tokens_unknown |= None in (usage.input_tokens, usage.output_tokens)


def blind_spots(task: Task, who: str, no_cost: bool, no_tokens: bool) -> list[str]:
    """Each is said once, whoever was the first to report nothing."""
    own, day = task.limits.task, task.limits.day
    blind = {
        "spend": no_cost and (own.max_cost or day.max_cost),
        "token": no_tokens and (own.max_tokens or day.max_tokens),
    }
    return [
        BLIND.format(what, who)
        for what, is_blind in blind.items()
        if is_blind and not any(text.startswith(f"The {what} limit ") for text in task.warnings)
    ]


def warn(draft: Draft, warning: str) -> None:
    if warning not in draft.task.warnings:
        draft.task.warnings.append(warning)
        draft.record("warned", warning)


def advanced(total: Spent, before: Spent, after: Spent) -> Spent:
    return Spent(
        cost_usd=total.cost_usd + after.cost_usd - before.cost_usd,
        tokens=total.tokens + after.tokens - before.tokens,
        seconds=total.seconds + after.seconds - before.seconds,
    )


def exhausted(task: Task, today: Spent, now: datetime) -> Pause | None:
    running = uncounted_seconds(task, now)
    for what, flag in _reached(task.limits.task, task.spent, running):
        advice = f"`waypost resume {task.id} --max-{flag} N` raises it."
        return Pause(reason="budget", message=f"The task's limit of {what}.", next=advice)
    return day_exhausted(task, today, running)


def day_exhausted(task: Task, today: Spent, running: float = 0) -> Pause | None:
    for what, key in _reached(task.limits.day, today, running):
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


def bind(draft: Draft, before: Spent, today: Spent) -> None:
    """Follows every change of an attached task. The conductor asks for itself, between steps.

    Work that has been handed in is still reviewed: only another turn of the agent is withheld.
    """
    task = draft.task
    if not draft.events or not task.session_id or task.state not in ("planning", "active"):
        return
    if any(b.max_cost or b.max_tokens for b in (task.limits.task, task.limits.day)):
        warn(draft, UNSEEN)
    only_completion = task.state == "active" and all(n.state == "passed" for n in task.nodes)
    if only_completion and not task.objection:
        return
    if pause := exhausted(task, advanced(today, before, task.spent), draft.now):
        controls.pause(draft, pause.reason, pause.message, pause.next)


def _reached(budget: Budget, spent: Spent, running: float) -> Iterator[tuple[str, str]]:
    if budget.max_cost and spent.cost_usd >= budget.max_cost:
        yield f"${budget.max_cost:g} is reached: ${spent.cost_usd:.4g} was spent", "cost"
    if budget.max_tokens and spent.tokens >= budget.max_tokens:
        yield f"{budget.max_tokens:,} tokens is reached: {spent.tokens:,} were used", "tokens"
    if budget.max_minutes and spent.seconds + running >= 60 * budget.max_minutes:
        yield f"{budget.max_minutes:g} min is reached", "minutes"
