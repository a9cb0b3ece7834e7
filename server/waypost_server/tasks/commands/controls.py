"""Commands that pause, resume, cancel or reopen a task."""

from collections.abc import Sequence

from waypost_protocol.tasks import Node, Objection, Pause, PauseReason, Task
from waypost_server.tasks import attempt_memory, plan_graph
from waypost_server.tasks.commands.submissions import reopen
from waypost_server.tasks.lifecycle import Draft
from waypost_server.tasks.record import PauseCode
from waypost_server.text import headline


def pause(
    draft: Draft,
    reason: PauseReason = "user",
    message: str = "Paused by a person.",
    next: str | None = None,
    code: PauseCode | None = None,
) -> None:
    """Pauses the task. The first reason stands, so that no later pause hides a question.

    Only a stall gives way to a person's pause, since some stalls end by themselves.
    """
    draft.begin("pause", "pause")
    task = draft.task
    if task.run and task.run.waiting_until:
        # The pause of a review that is waiting out a usage limit would lift by itself.
        task.run.waiting_until = task.pause = None
    if not task.pause or (reason, task.pause.reason) == ("user", "stalled"):
        next = next or f"`waypost resume {task.id}` continues it."
        task.pause, task.internal.pause = Pause(reason=reason, message=message, next=next), code
        draft.record("paused", message)


def resume(draft: Draft, note: str | None = None) -> None:
    """Lifts the pause. A person has looked, so every bound starts afresh."""
    task = draft.task
    only_waits = task.set_warning("toldToStop", None) and not task.pause
    draft.begin("assign" if only_waits else "resume", "resume")
    task.pause = None
    task.revisions = 0
    if task.run:
        task.run.replans, task.run.waits, task.run.waiting_until = 0, 0, None
    if task.replan and task.replan.state == "proposed":
        task.replan = None
    task.plan_submissions = min(task.plan_submissions, 1)
    asked = [node for node in task.nodes if node.state == "awaitingUser"]
    for node in task.nodes:
        node.revisions = 0
    for node in asked:
        node.state = "needsRevision"
    if note:
        running = [node for node in task.nodes if node.state in ("running", "reviewing")]
        nodes = (asked or running or _next_step(task)) if not task.objection else []
        targets: Sequence[Node | Task] = nodes or [task]
        for target in targets:
            earlier = target.objection or Objection(text="")
            text = f"{earlier.text}\n\nThe user says: {note}".strip()
            target.objection = earlier.model_copy(update={"text": text})
    draft.record("resumed", f"Resumed: {headline(note)}" if note else "Resumed")


def _next_step(task: Task) -> list[Node]:
    return sorted(plan_graph.ready(task.nodes), key=lambda node: node.state != "needsRevision")[:1]


def answer(draft: Draft, text: str) -> None:
    if not draft.task.pause or draft.task.pause.reason != "decision":
        raise draft.refusal("answer", "no question is waiting.")
    resume(draft, text)


def cancel(draft: Draft, why: str = "Cancelled") -> None:
    draft.begin("cancel", "cancel")
    draft.task.cancelled_by = draft.by
    draft.task.pending_reviews = []
    draft.record("cancelled", why)


def warn(draft: Draft, text: str) -> None:
    if text not in draft.task.warnings:
        draft.task.warnings.append(text)
        draft.record("warned", text)


def change_reviewer(draft: Draft, reviewer: str | None) -> None:
    draft.begin("assign", "change the reviewer")
    if draft.task.reviewer != reviewer:
        if draft.task.independent and not reviewer:
            raise draft.refusal("drop the reviewer", "independent mode needs one.")
        draft.task.reviewer, draft.task.reviewer_chosen = reviewer, True
        draft.record("reviewerChanged", f"Reviewer: {reviewer or 'none, checks only'}")


def tolerate_failing(draft: Draft) -> None:
    draft.begin("assign", "tolerate failures")
    if not draft.task.tolerate_failing:
        draft.task.tolerate_failing = True
        draft.record("tolerated", "Failures that the base has too are tolerated")


def confirm_repair(draft: Draft) -> None:
    draft.begin("repair", "confirm a repair")
    task = draft.task
    if not task.repair or not task.acceptance:
        raise draft.refusal("confirm a repair", "none is proposed.")
    task.earlier_completions.append(task.acceptance)
    affected = reopen(task, task.repair.roots, task.repair.reason)
    attempt_memory.forget(task, affected)
    task.repair = None
    task.revisions = 0
    for node in task.nodes:
        node.revisions = 0
    draft.record("repairConfirmed", f"Reopened {', '.join(affected)} for repair")


def dismiss_repair(draft: Draft) -> None:
    if not draft.task.repair:
        raise draft.refusal("dismiss a repair", "none is proposed.")
    draft.task.repair = None
    draft.record("repairDismissed", "Repair dismissed")
