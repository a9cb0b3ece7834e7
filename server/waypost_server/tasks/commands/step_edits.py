"""Commands that change the pending steps, by hand or by a replan. Nothing else is disturbed."""

from collections.abc import Collection, Sequence

from waypost_protocol.errors import Refusal
from waypost_protocol.plans import Plan, StepEdit
from waypost_protocol.tasks import Node, Replan, Task
from waypost_protocol.words import state_name, step_phrase
from waypost_server.tasks import attempt_memory, plan_changes
from waypost_server.tasks.commands import controls
from waypost_server.tasks.commands.requirements import void_completion
from waypost_server.tasks.lifecycle import (
    UNFINISHED,
    Draft,
    all_checks,
    distinct,
    is_approved,
    is_replanning,
    node_named,
)
from waypost_server.text import headline


def add(draft: Draft, step: StepEdit, before: str | None = None, after: str | None = None) -> None:
    edits = _pending_as_edits(draft)
    if any(node.id == step.id for node in draft.task.nodes):
        raise Refusal("invalidPlan", f"There is a step {step.id!r} already. Choose another id.")
    edits.insert(_position(draft, edits, before, after, len(edits)), step)
    _apply_persons_edits(draft, edits, f"Step added: {headline(step.title or '')}")


def edit(
    draft: Draft, node_id: str, step: StepEdit, before: str | None = None, after: str | None = None
) -> None:
    edits = _pending_as_edits(draft)
    edits.pop(index := _index(draft, edits, node_id))
    if step.model_fields_set:
        attempt_memory.forget(draft.task, [node_id])
    moved = step.model_copy(update={"id": node_id})
    edits.insert(_position(draft, edits, before, after, index), moved)
    _apply_persons_edits(
        draft, edits, f"Step {node_id} {'moved' if before or after else 'changed'}", node_id
    )


def remove(draft: Draft, node_id: str) -> None:
    edits = _pending_as_edits(draft)
    edits.pop(_index(draft, edits, node_id))
    _apply_persons_edits(draft, edits, f"Step {node_id} removed")


def begin_replan(draft: Draft) -> None:
    if not _pending_as_edits(draft):
        raise draft.refusal("replan", "no step is pending. `waypost step add` adds one.")
    if is_replanning(draft.task):
        raise draft.refusal("replan", "a replan is under way.")
    draft.task.replan = Replan()
    draft.record("replanning", "Reconsidering the pending steps")


def end_replan(draft: Draft, replan: Replan, apply: bool) -> None:
    """Applies or proposes the replan. If any part needs a person, the whole of it waits."""
    task = draft.task
    if not is_replanning(task):
        return
    if replan.state != "fault" and not replan_still_fits(task, replan):
        replan = Replan(state="fault", summary="The steps changed while they were reconsidered.")
    task.replan = replan = replan.model_copy()
    if replan.state == "fault":
        draft.record("replanFailed", f"The plan stays, as the replan failed: {replan.summary}")
    elif not replan.diff:
        replan.state = "applied"
        draft.record("replanned", f"The plan stays as it is: {replan.summary}")
    elif apply and not replan.needs_person:
        _apply_replan(draft, replan)
    else:
        draft.record("replanProposed", f"Replan proposed: {replan.summary}")


def confirm_replan(draft: Draft) -> None:
    replan = _proposed_replan(draft, "confirm a replan")
    if not replan_still_fits(draft.task, replan):
        raise Refusal(
            "stale", "The steps have moved on since that replan. Pause the task, and ask again."
        )
    _apply_replan(draft, replan)


def resume_after_replan(draft: Draft) -> None:
    """Lifts the pause that waited for this decision, and no other."""
    if draft.task.pause and draft.task.pause.reason == "escalated":
        controls.resume(draft)


def dismiss_replan(draft: Draft) -> None:
    _proposed_replan(draft, "dismiss a replan")
    draft.task.replan = None
    draft.record("replanDismissed", "Replan dismissed")


def _proposed_replan(draft: Draft, doing: str) -> Replan:
    if not draft.task.replan or draft.task.replan.state != "proposed":
        raise draft.refusal(doing, "none is proposed.")
    return draft.task.replan


def replan_still_fits(task: Task, replan: Replan) -> bool:
    untouched = {node.id for node in plan_changes.pending(task)}.issuperset(replan.replaces)
    same = task.plan_passed and plan_changes.digest(plan_changes.plan_in(task)) == replan.basis
    return untouched and same and task.state in UNFINISHED


def _apply_replan(draft: Draft, replan: Replan) -> None:
    draft.begin("editSteps", "replan")
    # A stored edit has lost the difference between absent and null.
    edits = [StepEdit(**step.model_dump(exclude_none=True)) for step in replan.steps]
    plan = plan_changes.with_edits(
        plan_changes.plan_in(draft.task), replan.replaces, edits, "implementation"
    )
    _set_plan(draft.task, plan, ())
    replan.state = "applied"
    draft.record("replanned", f"Replanned: {replan.summary}")


def _pending_as_edits(draft: Draft) -> list[StepEdit]:
    draft.begin("editSteps", "change the steps")
    if not draft.task.planned:
        raise draft.refusal("change the steps", "it has no plan. `waypost task edit` changes it.")
    if not draft.task.plan_passed:
        raise draft.refusal("change the steps", "its plan has yet to pass review.")
    return [StepEdit(id=node.id) for node in plan_changes.pending(draft.task)]


def _index(draft: Draft, edits: Sequence[StepEdit], node_id: str) -> int:
    node = node_named(draft.task, node_id)
    for index, each in enumerate(edits):
        if each.id == node_id:
            return index
    advice = (
        "`waypost tell TEXT --step STEP`" if node.state == "passed" else "`waypost pause --now`"
    )
    why = f"it is {state_name(node.state)}. See {advice}."
    raise draft.refusal(f"change {step_phrase(node_id)}", why)


def _position(
    draft: Draft, edits: Sequence[StepEdit], before: str | None, after: str | None, usual: int
) -> int:
    if before and after:
        raise Refusal("invalidParams", "Give `before` or `after`, not both.")
    if not (anchor := before or after):
        return usual
    ids = [each.id for each in edits]
    if anchor in ids:
        return ids.index(anchor) + bool(after)
    if after and node_named(draft.task, anchor) not in plan_changes.pending(draft.task):
        return 0
    raise draft.refusal(f"put it next to {anchor!r}", "name another step that is pending.")


def _apply_persons_edits(
    draft: Draft, edits: Sequence[StepEdit], summary: str, *changed: str
) -> None:
    task = draft.task
    known = {node.id for node in task.nodes}
    open = [node.id for node in plan_changes.pending(task)]
    plan = plan_changes.with_edits(plan_changes.plan_in(task), open, edits, "user")
    theirs = {*changed, *(node.id for node in plan.nodes if node.id not in known)}
    reordered = [edit.id for edit in edits] != open
    if reordered and (fault := plan_changes.order_conflict(plan, theirs)):
        raise Refusal("invalidPlan", f"{fault} Change its dependencies first.")
    _set_plan(task, plan, theirs)
    draft.record("stepsChanged", summary)


def _set_plan(task: Task, plan: Plan, by_person: Collection[str]) -> None:
    approved, checks = is_approved(task), all_checks(task)
    old = {node.id: node for node in task.nodes}
    task.criteria = plan.criteria
    task.nodes = [
        old[node.id].model_copy(update=dict(node)) if node.id in old else Node(**dict(node))
        for node in plan.nodes
    ]
    for node in task.nodes:
        node.from_person |= node.id in by_person
    void_completion(task)
    # A verdict is bound to this version, and the step under review has not changed.
    task.plan_version += not task.pending_reviews
    if task.approval:
        # A new command comes only from a person's hand, or with their confirmation.
        present = all_checks(task)
        added = [check for check in present if check not in checks]
        task.approval.checks = present if approved else distinct([*task.approval.checks, *added])
        task.approval.required = [c for c in [*task.approval.required, *added] if c in present]
