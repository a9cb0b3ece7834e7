"""Commands of the conductor: what it must put on record before and after it acts."""

from waypost_protocol.plans import Criterion
from waypost_protocol.tasks import Base, Node, Objection, Run
from waypost_server.tasks import controls
from waypost_server.tasks.lifecycle import UNFINISHED, Draft, is_conducted, node_named
from waypost_server.tasks.verdicts import bound_revisions
from waypost_server.tasks.work import label, reopen

FINISH = "waypost.finish"
"""The node that mends what the completion review of a conducted plan found."""


def assign(draft: Draft, run: Run, branch: str | None, warnings: list[str]) -> None:
    """Make it a conducted task. With a worktree, its changes count from that worktree's commit."""
    draft.begin("assign", "start a run")
    task = draft.task
    if task.run:
        raise draft.refusal("start a run", f"it has one. Use `waypost resume {task.id}`.")
    if task.planned and not task.nodes:
        raise draft.refusal("start a run", "it has no plan. Use `waypost task plan FILE`.")
    if run.tip and any(node.base for node in task.nodes):
        raise draft.refusal("start a run", "work on it began in the checkout. Use --in-place.")
    task.run, task.branch, task.session_id = run, branch, None
    task.base = run.tip or task.base
    if not task.reviewer_chosen:
        task.reviewer = run.agent or task.reviewer
    task.warnings += warnings
    draft.record("assigned", f"Agent: {run.agent or run.agent_command}")


def withdraw(draft: Draft, why: str) -> None:
    """The run that the task was created for could not start, and has been cleared away."""
    assert draft.task.run
    draft.task.branch, draft.task.run.fault = None, why
    controls.cancel(draft, why)


def limit_steps(draft: Draft, max_steps: int) -> None:
    if not draft.task.run:
        raise draft.refusal("limit the steps", "it is not conducted.")
    draft.task.run.max_steps = max_steps
    draft.record("limited", f"At most {max_steps} steps in all")


def adopt(draft: Draft, tip: Base) -> None:
    assert draft.task.run
    draft.task.run.tip, draft.task.accepted_tree = tip, tip.tree
    draft.record("adopted", f"Continuing from your commits on {tip.branch}")


def begin(draft: Draft) -> None:
    """Take the run lock."""
    draft.begin("assign", "conduct")
    task = draft.task
    if not task.run or task.run.active:
        raise draft.refusal("conduct", "it is being conducted already.")
    if task.state not in ("active", "reviewing"):
        raise draft.refusal("conduct")
    task.run.active = True
    where = f"on branch {task.branch}" if task.branch else "in the checkout"
    draft.record("runStarted", f"Working {where}")


def end(draft: Draft) -> None:
    """Give up the run lock. An attempt that was cut off is over: it is never dispatched again."""
    task = draft.task
    if not task.run or not task.run.active:
        return
    task.run.active = False
    for node in task.nodes:
        if node.state == "running":
            node.state = "pending"
            node.attempt += 1
    draft.record("runEnded", "Run ended")


def interrupt(draft: Draft) -> None:
    """The daemon stopped under this task."""
    task = draft.task
    if task.state in UNFINISHED and (is_conducted(task) or task.pending_reviews):
        controls.pause(draft, "restart", "The daemon stopped while this task was under way.")
    end(draft)


def fail_attempt(draft: Draft, node_id: str, attempt: int, failure: str) -> None:
    """An agent that crashed or ran out of time has submitted nothing."""
    task = draft.task
    node = node_named(task, node_id)
    if (node.state, node.attempt) != ("running", attempt) or task.state not in UNFINISHED:
        return
    draft.targets |= {"paused"}
    earlier = f"\n\n{node.objection.text}" if node.objection else ""
    node.objection = Objection(text=f"The last attempt ended early. {failure}{earlier}")
    node.state = "needsRevision"
    node.revisions += 1
    draft.record("attemptFailed", f"{label(task, node)}{failure}")
    if not task.pause:
        bound_revisions(draft, node, failure)


def commit(draft: Draft, tip: Base) -> None:
    task = draft.task
    assert task.run
    assert tip.commit
    if task.state in ("active", "paused"):
        draft.begin("commit", "commit")
    task.run.tip = tip
    for node in task.nodes:
        if node.acceptance and not node.commit and node.acceptance.tree == tip.tree:
            node.commit = tip.commit
    draft.record("committed", f"Committed {tip.commit[:7]} on {task.branch}")


def shelve(draft: Draft, ref: str) -> None:
    """The failed attempt is safe under `ref`, so the worktree may be reset."""
    task = draft.task
    assert task.run
    task.run.saved_ref = ref
    for node in task.nodes:
        if node.state == "needsRevision" and node.objection:
            node.objection.text += "\n\nThat work was set aside: you start from a clean tree."
    draft.record("shelved", f"The last attempt is saved as {ref}")


def finish(draft: Draft) -> None:
    """Turn the objection to completion into a step, which all of the task's checks gate."""
    draft.begin("rework", "add a finishing step")
    task = draft.task
    assert task.objection
    reason = task.objection.text
    if any(node.id == FINISH for node in task.nodes):
        reopen(task, [FINISH], reason)
    else:
        criterion = Criterion(id=FINISH, text=task.objective, source="user")
        task.criteria.append(criterion)
        parents = {parent for node in task.nodes for parent in node.depends_on}
        task.nodes.append(
            Node(
                id=FINISH,
                title="Mend what the final review found",
                criteria=[FINISH],
                depends_on=[node.id for node in task.nodes if node.id not in parents],
                objection=Objection(text=reason),
            )
        )
        task.objection = None
    draft.record("reworked", "The final review's findings become a step")
