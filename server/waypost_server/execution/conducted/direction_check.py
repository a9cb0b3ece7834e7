"""Has a model look at a run's progress between steps, and replans if it is off course."""

from functools import partial

from waypost_protocol.tasks import Task
from waypost_server.execution import progress_policy
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.planning.plan_jobs import PlanJobs
from waypost_server.reviews.scheduler import Reviews
from waypost_server.tasks.commands import runs, step_edits

LABELS = {
    "skip": "Going on without a direction check",
    "proceed": "Proceed",
    "correct": "Replan",
    "stall": "Replan",
    "escalate": "Escalate",
}


async def check_direction(
    task: Task, run_log: RunLog, reviews: Reviews, plan_jobs: PlanJobs
) -> None:
    known = "; ".join(reversed(task.invariants)) or "none"
    why = f"a step was accepted and others are left. Invariants listed so far: {known}"
    review = await reviews.advise(task, "progress", why)
    used, allowed = runs.run_of(task).replans, task.limits.replans
    decision = progress_policy.decide(review, task, await run_log.task(), used, allowed)
    if decision.action == "stale":
        await run_log.emit("superseded", f"The direction check will be redone. {decision.finding}")
        return
    correct = decision.action == "correct"
    summary = f"{LABELS[decision.action]}: {decision.finding}"
    checked = partial(runs.record_direction_check, summary=summary, replan=correct)
    now = await run_log.change(checked, *decision.commands)
    if correct and now and not now.pause and (now := await run_log.change(step_edits.begin_replan)):
        await plan_jobs.replan(now, decision.finding, apply=True, escalate=True)
