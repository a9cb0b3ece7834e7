"""A review: one job that looks at a plan or a snapshot, and its result."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import Model, Usage
from waypost_protocol.checks import CheckResult
from waypost_protocol.findings import Finding
from waypost_protocol.proofs import Proof

ReviewKind = Literal["planning", "plan", "progress", "node", "completion"]
BlindTestKind = Literal["stated", "implied", "existing"]
BlindTestState = Literal["untried", "passed", "failed", "dropped", "kept"]
Verdict = Literal["pass", "revise", "needsUser"]


class ChangedFile(Model):
    path: str
    status: Literal["added", "modified", "deleted", "renamed"]


class ReviewEvidence(Model):
    """One numbered item of what a reviewer was given, exactly as it was sent."""

    id: str
    kind: str
    """Such as `objective`, `check`, `proof`, `diff`, `file`, `search`, `command` or `report`."""
    title: str
    text: str


class Citation(Model):
    """A quotation from a review's evidence."""

    evidence: str
    """The `id` of an item of `review/evidence`."""
    quote: str


class Stage(Model):
    """What an independent reviewer put on record before it saw more."""

    name: Literal["checks", "findings"]
    text: str
    at: datetime


class CommandRun(Model):
    """A command of the reviewer's, and what came of it."""

    command: str
    on_change: str
    """How it ended, and what it printed."""
    on_base: str | None = None
    """Absent: the same as on the change."""


class CriterionVerdict(Model):
    """Whether the reviewer found one criterion met, and why."""

    id: str
    text: str
    status: Literal["satisfied", "failed", "unverified"]
    reason: str
    citations: list[Citation] = []


class BlindTest(Model):
    """A test that a second agent wrote without sight of the work, and what has become of it."""

    id: str
    kind: BlindTestKind
    """`stated`: the objective says so. `implied`: it follows for a neighbouring case.
    `existing`: it works on the base, and must go on working."""
    state: BlindTestState
    """`kept`: it passed, and is now one of the tree's tests."""
    name: str | None = None
    """Absent while it is hidden, which is until it fails on the work or is kept."""
    path: str | None = None
    reason: str | None = None
    """Why it was dropped, or why one that passed was not kept."""
    dispute: str | None = None
    """Why the worker says that it is unfair."""


class Fault(Model):
    """Why a review reached no verdict."""

    message: str
    setup: bool = False
    """The cause is in the user's commands or configuration."""


class Review(Model):
    """One review of a plan or a snapshot: running, or with its result."""

    id: str
    kind: ReviewKind
    state: Literal["running", "done", "fault", "stale", "cancelled"] = "running"
    """Only `done` has a verdict. `stale`: what it was bound to moved, so it accepts nothing."""
    cwd: str
    """The checkout or worktree under review."""
    repository: str
    task_id: str | None = None
    node_id: str | None = None
    attempt: int | None = None
    requirements_version: int | None = None
    plan_version: int | None = None
    objective: str | None = None
    """Of a review with no task."""
    log_cutoff: int | None = None
    """The last `seq` that can be evidence."""
    base: str | None = None
    """The tree that the changes are counted from."""
    tree: str | None = None
    """The tree that was reviewed."""
    changes: list[ChangedFile] = []
    """The first 200."""
    change_count: int = 0
    checks: list[CheckResult] = []
    findings: list[Finding] = []
    criteria: list[CriterionVerdict] = []
    proof: Proof | None = None
    """Of finished work, unless the `proof` key turns it off."""
    blind_tests: list[BlindTest] = []
    """All of the task's, if the review got as far as running them."""
    verdict: Verdict | None = None
    summary: str | None = None
    reviewer: str | None = None
    """The model that judged it. Absent: checks only."""
    reviewer_chosen: bool = False
    """Of a review with no task: the request or the configuration names one, or `none`."""
    usage: Usage | None = None
    reviewer_seconds: float | None = None
    counterexample: CommandRun | None = None
    """The command with which the reviewer backs its objection. The next attempt has to face it."""
    stages: list[Stage] = []
    invariants: list[str] = []
    """Decisions that a `progress` review wants all later steps to keep to."""
    accepted_at: datetime | None = None
    """When a person accepted what it objected to."""
    fault: Fault | None = None
    started_at: datetime
    deadline: datetime | None = None
    """When what it is now waiting for will be given up."""
    finished_at: datetime | None = None
