"""What one review is asked to establish. Pure: it follows from the task alone."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from waypost_protocol.checks import Check
from waypost_protocol.plans import Criterion
from waypost_protocol.reviews import ReviewKind
from waypost_protocol.tasks import Node, PendingReview, Task
from waypost_server import runners
from waypost_server.tasks import attempt_memory, red_steps
from waypost_server.tasks.combination import Combination
from waypost_server.tasks.lifecycle import FINISH_STEP, all_checks, distinct, node_named
from waypost_server.tasks.record import Attempt, RedAttempt, TaskRecord
from waypost_server.tasks.review_options import ReviewOptions, command_of
from waypost_server.tasks.untested_work import stated_reason

ADVISORY_KINDS = ("planning", "progress")
DEFAULT_CRITERION = (
    "The change does what it sets out to do, is finished, and leaves the tests as strict."
)


@dataclass(frozen=True)
class ReviewSpec:
    kind: ReviewKind
    base: str
    """The tree that changes are counted from."""
    checks: Sequence[Check]
    """These must pass."""
    regression_checks: Sequence[Check] = ()
    """The task's checks during a step: they may stay as red as they were, and get no worse."""
    criteria: Sequence[Criterion] = ()
    must_differ_from: str | None = None
    """A snapshot equal to this tree holds no work."""
    scope: Sequence[str] | None = None
    task: Task | None = None
    node: Node | None = None
    report: str | None = None
    options: ReviewOptions = field(default_factory=ReviewOptions)
    objective: str | None = None
    earlier_review: str | None = None
    """The one that sent this work back last."""
    reason: str | None = None
    """Why an advisory review was asked for."""
    fresh: bool = False
    """Reuse no earlier pass."""
    staged: str | None = None
    """In one of git's hooks, the tree that is about to be committed."""
    no_test_reason: str | None = None
    """What the agent's `NO TEST:` line says, in a review of the whole."""
    may_ask_for_test: bool = False
    earlier_attempts: Sequence[Attempt] = ()
    """What earlier reviews of this work saw of the tests, oldest first."""
    awaited: Sequence[RedAttempt] = ()
    """The red steps that have passed, whose tests this work has to keep."""
    reopened: Sequence[RedAttempt] = ()
    """What had been accepted of this red step, before it was reopened."""
    accepted_tree: str | None = None
    """It has the awaited tests as they are to stay, with any edit that a person has allowed."""
    combination: Combination | None = None

    @property
    def is_red(self) -> bool:
        """Whether it is a step that has to add failing tests."""
        return self.kind == "node" and red_steps.is_red(self.node)

    @property
    def is_final(self) -> bool:
        """Whether no later step is left to make awaited tests pass."""
        return self.kind == "completion" or bool(self.node and self.node.id == FINISH_STEP)

    @property
    def is_submission(self) -> bool:
        """Whether finished work is to be accepted, and so goes through all the stages."""
        return self.kind in ("node", "completion")

    @property
    def is_advisory(self) -> bool:
        return self.kind in ADVISORY_KINDS


def spec_of(task: Task, pending: PendingReview, may_ask_for_test: bool = False) -> ReviewSpec:
    is_whole = pending.kind == "completion"
    node = node_named(task, pending.node_id) if pending.node_id else None
    objection = (node or task).objection
    awaited = red_steps.binding(task)
    return replace(
        _of_step(task, node) if node and pending.kind == "node" else _of_whole_task(task, node),
        kind=pending.kind,
        node=node,
        options=_options(task, pending.kind),
        objective=task.objective,
        earlier_review=objection.review_id if objection else None,
        no_test_reason=stated_reason(task) if is_whole else None,
        may_ask_for_test=may_ask_for_test and is_whole and not awaited,
        earlier_attempts=attempt_memory.recall(task, None if is_whole else pending.node_id),
        awaited=awaited,
        reopened=red_steps.passed_before(task, node) if node else (),
        accepted_tree=(task.accepted_tree or awaited[-1].tree) if awaited else None,
        combination=task.internal.combination if isinstance(task, TaskRecord) else None,
    )


def advisory_spec(task: Task, kind: ReviewKind, reviewer: str | None, reason: str) -> ReviewSpec:
    spec = ReviewSpec(kind, task.base.tree, (), task=task, objective=task.objective, reason=reason)
    return replace(spec, options=ReviewOptions(reviewer, reviewer_command=command_of(task)))


def verify_spec(
    base: str, checks: Sequence[Check], options: ReviewOptions, objective: str | None, fresh: bool
) -> ReviewSpec:
    text = objective or (options.reviewer and DEFAULT_CRITERION)
    criteria = [Criterion(id="objective", text=text, source="user")] if text else []
    return ReviewSpec(
        "completion",
        base,
        checks,
        criteria=criteria,
        options=options,
        objective=objective,
        fresh=fresh,
    )


def _options(task: Task, kind: ReviewKind) -> ReviewOptions:
    """Returns the task's options. What it demands binds the whole: a step may only prepare."""
    options = ReviewOptions(
        task.reviewer, task.independent, task.tolerate_failing, task.measure_proof
    )
    options = replace(options, reviewer_command=command_of(task))
    if kind != "completion":
        return options
    return replace(options, require=task.require, must_pass=tuple(task.must_pass))


def _of_whole_task(task: Task, node: Node | None) -> ReviewSpec:
    criteria = task.criteria
    if task.planned:
        # Passed steps do not add up to the objective.
        whole = Criterion(id="waypost.objective", text=task.objective, source="user")
        criteria = [whole, *(criterion for criterion in criteria if criterion.id != FINISH_STEP)]
    # After a repair or an edit, what was accepted before is not the new work.
    accepted = task.accepted_tree if node and task.earlier_completions else None
    return ReviewSpec(
        kind="completion",
        base=task.base.tree,
        checks=all_checks(task),
        criteria=criteria,
        must_differ_from=accepted or _untouched(task, node),
        task=task,
        report=node.report if node else task.report,
    )


def _untouched(task: Task, node: Node | None) -> str:
    """Returns the tree that holds no work. A person's own commit may have finished a step."""
    first = task.internal.first_base if isinstance(task, TaskRecord) else None
    return first if first and (not node or node.recheck) else task.base.tree


def _of_step(task: Task, node: Node) -> ReviewSpec:
    base = node.base or task.base.tree
    criteria = [criterion for criterion in task.criteria if criterion.id in node.criteria]
    # Steps that were done side by side have not seen each other's work until now.
    others = [other for other in task.nodes if other.id in node.beside]
    beside = {id for other in others if not red_steps.is_red(other) for id in other.criteria}
    gating = [*criteria, *(criterion for criterion in task.criteria if criterion.id in beside)]
    own = distinct(c.check for c in gating if c.check and c.check.stage == "node")
    if node.id == FINISH_STEP:
        own = all_checks(task)
    regression = [check for check in task.checks if check.stage == "node"]
    if red_steps.is_red(node) and not any(runners.may_run_tests(c.run) for c in own + regression):
        regression = task.checks  # nothing else could show that the tests fail
    scope = node.scope
    if scope is not None and not task.run:
        # Attached workers share one checkout, so another step's files may have moved meanwhile.
        scope = [*scope, *(g for other in task.nodes if other.base for g in other.scope or ())]
    held = task.internal.held if isinstance(task, TaskRecord) else None
    if scope is not None and held and held.step == node.id:
        # A git hook keeps to no scope.
        scope = [*scope, *(f"/{glob.escape(path)}" for path in held.paths)]
    return ReviewSpec(
        kind="node",
        base=base,
        checks=own,
        regression_checks=[check for check in regression if check not in own],
        criteria=criteria,
        # An attached agent may do several steps at once, and then submit them one by one.
        must_differ_from=base if task.run and not node.recheck else _untouched(task, node),
        scope=scope,
        task=task,
        report=node.report,
    )
