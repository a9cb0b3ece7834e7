"""What one review is asked to establish. Pure: it follows from the task alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from waypost_protocol.checks import Check
from waypost_protocol.plans import Criterion
from waypost_protocol.tasks import PendingReview, Task
from waypost_server.tasks.lifecycle import all_checks, distinct, node_named
from waypost_server.tasks.runs import FINISH


@dataclass(frozen=True)
class Brief:
    base: str
    """The tree that changes are counted from."""
    checks: Sequence[Check]
    """These must pass."""
    standing: Sequence[Check] = ()
    """The task's checks during a step: they may stay as red as they were, and get no worse."""
    criteria: Sequence[Criterion] = ()
    must_differ_from: str | None = None
    """A snapshot equal to this tree holds no work."""
    scope: Sequence[str] | None = None
    task: Task | None = None
    report: str | None = None


def brief_of(task: Task, pending: PendingReview) -> Brief:
    node = node_named(task, pending.node_id) if pending.node_id else None
    if pending.kind != "node" or not node:
        # After a repair or an edit, what was accepted before is not the new work.
        floor = task.accepted_tree if node and task.earlier_completions else None
        return Brief(
            base=task.base.tree,
            checks=all_checks(task),
            criteria=task.criteria,
            must_differ_from=floor or task.base.tree,
            task=task,
            report=node.report if node else task.report,
        )
    base = node.base or task.base.tree
    criteria = [criterion for criterion in task.criteria if criterion.id in node.criteria]
    own = distinct(c.check for c in criteria if c.check and c.check.stage == "node")
    if node.id == FINISH:
        own = all_checks(task)
    scope = node.scope
    if scope is not None and not task.run:
        # Attached workers share one checkout, so another node's files may have moved meanwhile.
        scope = [*scope, *(g for other in task.nodes if other.base for g in other.scope or ())]
    return Brief(
        base=base,
        checks=own,
        standing=[check for check in task.checks if check.stage == "node" and check not in own],
        criteria=criteria,
        # An attached agent may do several steps at once, and then submit them one by one.
        must_differ_from=base if task.run and not node.recheck else task.base.tree,
        scope=scope,
        task=task,
        report=node.report,
    )
