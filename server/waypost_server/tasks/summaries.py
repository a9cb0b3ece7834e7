"""Sums up a task in a few lines, for the overview and for notifications. Pure."""

from collections.abc import Callable

from waypost_protocol.budgets import Spent
from waypost_protocol.overview import TaskSummary
from waypost_protocol.tasks import Task
from waypost_server.tasks import landing_status, proof_text
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.standing import actions_of, standing_of
from waypost_server.text import headline

MAX_OBJECTIVE_CHARS = 200
MAX_DETAIL_CHARS = 2000


def summary_of(task: Task, redact: Callable[[str], str] = str) -> TaskSummary:
    """Returns the summary. Its texts pass through `redact` before they are cut."""
    standing, proof = standing_of(task), proof_text.of_task(task)
    detail = redact(_detail(task, standing.code, standing.detail)).strip()
    cost, is_unknown = cost_of(task.spent, task.usage is not None, task.session_id is not None)
    url = task.landing.url if task.landing else None
    return TaskSummary(
        task_id=task.id,
        objective=headline(redact(task.objective), MAX_OBJECTIVE_CHARS),
        cwd=task.cwd,
        branch=task.branch,
        code=standing.code,
        label=standing.label,
        tone=standing.tone,
        detail=detail if len(detail) <= MAX_DETAIL_CHARS else f"{detail[: MAX_DETAIL_CHARS - 1]}…",
        proof=proof and redact(proof),
        command=_command(task, standing.code),
        url=url and redact(url),
        cost_usd=cost,
        cost_unknown=is_unknown,
        updated_at=task.updated_at,
    )


def cost_of(spent: Spent, has_usage: bool, has_session: bool) -> tuple[float | None, bool]:
    """Returns the reported cost, if any, and whether more was used. A session reports none."""
    is_unknown = spent.cost_unknown or has_session
    is_reported = spent.cost_usd > 0 or (has_usage and not is_unknown)
    return round(spent.cost_usd, 6) if is_reported else None, is_unknown


def _detail(task: Task, code: str, in_full: str) -> str:
    """Returns the standing's detail without the proof and the commands, which are given apart."""
    if code == "complete":
        is_overruled = task.acceptance and task.acceptance.by == "human"
        return "You accepted it over the review's objection." if is_overruled else ""
    if code in ("landing", "landingBlocked", "landed", "pullRequest"):
        return landing_status.describe(task)[1]
    if code == "cancelled":
        return (task.run and task.run.fault) or ""
    if task.pause and code in (task.pause.reason, "paused"):
        return landing_status.pause_message(task, task.pause)
    return in_full


def _command(task: Task, code: str) -> str | None:
    """Returns the way on. Answering comes before accepting what the person has not yet seen."""
    if code == "complete":
        was_pushed = isinstance(task, TaskRecord) and task.internal.pushed
        ways = [
            a for a in actions_of(task) if a.id == ("openPullRequest" if was_pushed else "land")
        ]
    else:
        ways = sorted((a for a in actions_of(task) if a.primary), key=lambda a: a.id == "accept")
    return ways[0].command if ways else None
