"""A task: an objective, the checks that must pass, and a graph of nodes."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import Actor, Model, Usage
from waypost_protocol.checks import Check
from waypost_protocol.plans import Criterion, PlanNode
from waypost_protocol.reviews import ReviewKind

TaskState = Literal[
    "planning", "awaitingApproval", "active", "reviewing", "paused", "complete", "cancelled"
]
NodeState = Literal["pending", "running", "reviewing", "needsRevision", "awaitingUser", "passed"]
PauseReason = Literal[
    "user",
    "decision",
    "reviewFault",
    "restart",
    "stalled",
    "budget",
    "stepFailed",
    "escalated",
    "setup",
]


class Base(Model):
    """What a task's changes are counted from."""

    tree: str
    commit: str | None = None
    branch: str | None = None


class Acceptance(Model):
    review_id: str
    tree: str
    by: Literal["review", "human"]
    """`human`: accepted over the review's objection."""
    at: datetime
    requirements_version: int
    plan_version: int


class Objection(Model):
    """The latest review that did not pass, and what it asks for."""

    text: str
    review_id: str | None = None
    tree: str | None = None
    """The snapshot that `task/accept` would accept."""


class Node(PlanNode):
    state: NodeState = "pending"
    attempt: int = 1
    revisions: int = 0
    """Attempts sent back since a person last intervened."""
    recheck: bool = False
    """Reopened only because something that it depends on was, so it may need no change."""
    worker: str | None = None
    """Whom it is delegated to."""
    base: str | None = None
    """The tree that the work on it began from."""
    report: str | None = None
    """What the agent said of its latest attempt. It accepts nothing."""
    objection: Objection | None = None
    acceptance: Acceptance | None = None
    commit: str | None = None


class Approval(Model):
    at: datetime
    checks: list[Check]
    """What it lets Waypost run."""
    required: list[Check] = []
    """What a person wrote into the plan. An agent that drops one needs approval again."""


class PendingReview(Model):
    """A review that the task waits for. Its verdict counts only while this entry stands."""

    id: str
    kind: ReviewKind
    node_id: str | None = None


class Pause(Model):
    reason: PauseReason
    message: str
    next: str
    """What a person can do about it."""


class Repair(Model):
    """A proposal to reopen a completed task."""

    reason: str
    roots: list[str]
    affected: list[str]
    """The roots and all that depend on them."""


class Limits(Model):
    revisions: int = 3
    replans: int = 3


class Run(Model):
    """How Waypost conducts a task."""

    active: bool = False
    """Whether it is being conducted now. Follow a run until this is false."""
    agent: str | None = None
    agent_command: str | None = None
    model: str | None = None
    agent_timeout: float
    worktree: str | None = None
    """Absent: it works in the checkout itself, and neither commits nor resets."""
    setup: str | None = None
    link: list[str] = []
    tip: Base | None = None
    """The last good commit on the branch."""
    steps: int = 0
    max_steps: int
    saved_ref: str | None = None
    """Holds the latest attempt that was given up."""
    fault: str | None = None
    """Why it could not start. The task that `task/run` created for it is then cancelled."""


class Task(Model):
    id: str
    objective: str
    state: TaskState
    revision: int
    """Rises with every change."""
    cwd: str
    """The root of the checkout that it was created in."""
    repository: str
    """The git folder that all worktrees of the repository share."""
    created_at: datetime
    updated_at: datetime
    planned: bool
    session_id: str | None = None
    base: Base
    accepted_tree: str | None = None
    """The snapshot that was accepted last."""
    checks: list[Check] = []
    checks_from_agent: bool = False
    reviewer: str | None = None
    """Absent: checks only."""
    reviewer_chosen: bool = False
    """Otherwise the agent that is given the work becomes its reviewer."""
    independent: bool = False
    """The reviewer works in a sandbox, and sees the agent's account last."""
    tolerate_failing: bool = False
    """Failures that the base had too do not block."""
    limits: Limits = Limits()
    requirements_version: int = 1
    plan_version: int = 0
    plan_passed: bool = False
    plan_submissions: int = 0
    """By an agent, since a person last intervened."""
    approval: Approval | None = None
    criteria: list[Criterion] = []
    nodes: list[Node] = []
    pending_reviews: list[PendingReview] = []
    objection: Objection | None = None
    """To the plan, or to completion."""
    revisions: int = 0
    """Requests for completion sent back since a person last intervened."""
    report: str | None = None
    """What the agent said when it asked for completion."""
    acceptance: Acceptance | None = None
    """Of the whole. A conducted task is complete once this tree is committed."""
    earlier_completions: list[Acceptance] = []
    repair: Repair | None = None
    pause: Pause | None = None
    cancelled_by: Actor | None = None
    branch: str | None = None
    run: Run | None = None
    usage: Usage | None = None
    """Of agents and reviewers together."""
    warnings: list[str] = []
