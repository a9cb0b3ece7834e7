"""Commands of whoever does the work: start, submit, rework, ask for completion or a repair."""

from collections.abc import Sequence

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Node, Objection, PendingReview, Repair, Task
from waypost_protocol.words import state_name, step_name, step_names, step_phrase
from waypost_server.tasks import attempt_memory, landing_status, plan_graph, red_steps, scope_globs
from waypost_server.tasks.commands.requirements import void_completion
from waypost_server.tasks.lifecycle import Draft, is_conducted, may_work, node_named, step_base
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import headline

MAX_WORKERS = 2
MAX_EARLIER_REPORTS = 20


def start(draft: Draft, node_id: str | None = None, worker: str | None = None) -> None:
    draft.begin("start", "start a step")
    _require_work(draft, "start a step")
    node = resolve_step(draft, node_id, plan_graph.ready(draft.task.nodes), "start")
    _open_attempt(draft, node, worker)
    to = f", delegated to {worker}" if worker else ""
    draft.record("nodeStarted", f"{label(draft.task, node)}Attempt {node.attempt} started{to}")


def submit(
    draft: Draft,
    review_id: str,
    node_id: str | None = None,
    attempt: int | None = None,
    report: str | None = None,
) -> None:
    draft.begin("submit", "submit")
    task = draft.task
    if task.pause and draft.by != "waypost":
        raise draft.refusal("submit")
    _require_work(draft, "submit")
    running = [node for node in task.nodes if node.state == "running"]
    node = resolve_step(draft, node_id, running or plan_graph.ready(task.nodes), "submit")
    if node.state != "running":
        _open_attempt(draft, node, None)
    if attempt not in (None, node.attempt):
        what = step_phrase(node.id, task.planned)
        raise Refusal("stale", f"The latest attempt at {what} is {node.attempt}, not {attempt}.")
    node.state, node.report = "reviewing", report
    task.internal.submitted_by_person = draft.by == "human"
    # A plain task's only node is the whole, so one review settles both.
    task.pending_reviews.append(
        PendingReview(id=review_id, kind="node" if task.planned else "completion", node_id=node.id)
    )
    draft.record("nodeSubmitted", f"{label(task, node)}Attempt {node.attempt} submitted")


def request_completion(draft: Draft, review_id: str, report: str | None = None) -> None:
    task = draft.task
    if not task.planned:
        submit(draft, review_id, report=report)
        return
    draft.begin("requestCompletion", "ask for completion")
    _require_work(draft, "ask for completion")
    if left := [node.id for node in task.nodes if node.state != "passed"]:
        raise draft.refusal("ask for completion", f"{step_names(left[:20])} must pass first.")
    task.report, task.proof, task.no_test_reason = report, None, None
    task.internal.submitted_by_person = draft.by == "human"
    task.pending_reviews.append(PendingReview(id=review_id, kind="completion"))
    draft.record("completionRequested", "Completion requested")


def rework(draft: Draft, reason: str, node_id: str | None = None) -> None:
    draft.begin("rework", "rework a step")
    task = draft.task
    if draft.by in ("agent", "harness") and (task.pause or is_conducted(task)):
        raise draft.refusal("rework a step", "while it is paused or conducted, only a person can.")
    if task.planned and not task.plan_passed:
        raise draft.refusal("rework a step", "its plan has not passed review.")
    node = resolve_step(draft, node_id, [n for n in task.nodes if n.state == "passed"], "rework")
    doing = f"rework {step_phrase(node.id, task.planned)}"
    if node.state != "passed":
        raise draft.refusal(doing, f"it is {state_name(node.state)}, and has yet to pass.")
    if draft.by in ("agent", "harness") and (red := red_steps.reopened_with(task, node)):
        why = f"that would reopen the failing tests of step {red!r}, which only a person can."
        raise draft.refusal(doing, why)
    affected = reopen(task, [node.id], reason)
    if draft.by == "human":
        attempt_memory.forget(task, affected)
    which = f" {step_names(affected)}" if task.planned else ""
    draft.record("reworked", f"Reopened{which}: {headline(reason)}")


def propose_repair(draft: Draft, reason: str, roots: Sequence[str] = ()) -> None:
    draft.begin("proposeRepair", "propose a repair")
    task = draft.task
    if landing_status.is_under_way(task):
        raise draft.refusal("propose a repair", "it is being landed. Wait for that.")
    if task.repair and task.internal.repair_is_persons and draft.by != "human":
        raise draft.refusal("propose a repair", "the user has proposed one, and decides on it.")
    roots = [node_named(task, root).id for root in roots] or [node.id for node in task.nodes]
    affected = plan_graph.with_descendants(task.nodes, roots)
    task.repair = Repair(reason=reason, roots=roots, affected=affected)
    task.internal.repair_is_persons = draft.by == "human"
    which = f" of {step_names(affected)}" if task.planned else ""
    draft.record("repairProposed", f"Repair{which} proposed: {headline(reason)}")


def reopen(task: Task, roots: Sequence[str], reason: str) -> list[str]:
    """Gives new attempts to the roots and to all that was built on them. Returns their ids."""
    affected = plan_graph.with_descendants(task.nodes, roots)
    task.pending_reviews = [r for r in task.pending_reviews if r.node_id not in affected]
    reached = set(affected)
    for node in task.nodes:
        if node.id in reached and (node.state != "pending" or node.id in roots):
            why = reason if node.id in roots else f"What it builds on was reopened: {reason}"
            _keep_report(task, node)
            node.state, node.objection = "pending", Objection(text=why)
            node.attempt += 1
            node.recheck = node.id not in roots
            node.acceptance = node.base = node.commit = node.worker = node.report = None
            node.lane, node.beside, node.proof = None, [], None
    void_completion(task)
    return affected


def _keep_report(task: Task, node: Node) -> None:
    """Keeps what the agent said of accepted work, for a pull request. The first always stays."""
    if isinstance(task, TaskRecord) and node.state == "passed" and node.report:
        reports = task.internal.earlier_reports
        if node.report not in reports:
            reports.append(node.report)
            del reports[1:-MAX_EARLIER_REPORTS]


def resolve_step(draft: Draft, node_id: str | None, candidates: Sequence[Node], verb: str) -> Node:
    """Returns the step named, or else the only candidate."""
    if node_id:
        return node_named(draft.task, node_id)
    if not candidates:
        raise draft.refusal(f"{verb} a step", "none is at that point.")
    if len(candidates) > 1:
        names = ", ".join(node.id for node in candidates[:20])
        raise Refusal("ambiguous", f"Name the step to {verb}: {names}.")
    return candidates[0]


def label(task: Task, node: Node) -> str:
    return f"[{step_name(node.id)}] " if task.planned else ""


def _require_work(draft: Draft, doing: str) -> None:
    task = draft.task
    if is_conducted(task) and draft.by != "waypost":
        raise draft.refusal(doing, "Waypost is conducting it. An agent submits by exiting.")
    if task.is_told_to_stop and draft.by in ("agent", "harness"):
        raise draft.refusal(doing, "the user has asked you to stop. End your turn.")
    if not may_work(task):
        raise draft.refusal(doing, "it has yet to be approved.")
    if task.acceptance:
        raise draft.refusal(doing, "it was accepted, and only waits to be committed.")


def _open_attempt(draft: Draft, node: Node, worker: str | None) -> None:
    task = draft.task
    doing = f"start {step_phrase(node.id, task.planned)}"
    if node.state == "passed":
        raise draft.refusal(doing, "it has passed. Rework it, giving the reason.")
    if node.state not in ("pending", "needsRevision"):
        raise draft.refusal(doing, f"it is {state_name(node.state)}.")
    passed = {other.id for other in task.nodes if other.state == "passed"}
    if waiting := [other for other in node.depends_on if other not in passed]:
        raise draft.refusal(doing, f"{', '.join(waiting)} must pass first.")
    running = [n for n in task.nodes if n.state == "running" and not (n.lane and n.lane.done)]
    if worker and sum(other.worker is not None for other in running) >= MAX_WORKERS:
        raise Refusal("limit", f"{MAX_WORKERS} workers are busy. Wait for one to submit.")
    for other in running:
        if scope_globs.may_overlap(node.scope, other.scope):
            raise draft.refusal(
                doing,
                f"{other.id!r} is running, and their scopes are not disjoint. Submit that first.",
            )
    node.attempt += node.state == "needsRevision"
    node.state, node.worker = "running", worker
    task.proof = task.no_test_reason = None
    if task.run and task.planned:
        node.base = None  # other steps may have been accepted since its last attempt
    node.base = node.base or step_base(task)
