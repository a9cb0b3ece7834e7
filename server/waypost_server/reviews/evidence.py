"""What the stages of a review establish. The verdict follows from this alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from waypost_protocol.findings import Finding
from waypost_protocol.proofs import Proof
from waypost_protocol.reviews import BlindTestState, CommandRun, CriterionVerdict, Stage, Verdict
from waypost_server.reviews.check_results import CheckRun
from waypost_server.tasks.record import StoredBlindTest

EXCUSED = "The reviewer lets it pass:"


@dataclass(frozen=True)
class ReviewerRuling:
    """The reviewer's answer, validated and redacted."""

    reviewer: str
    verdict: Verdict
    conclusion: str
    criteria: Sequence[CriterionVerdict] = ()
    excuses: Mapping[str, str] = field(default_factory=dict)
    """Why it lets a waivable finding pass, by the finding's id."""
    invariants: Sequence[str] = ()
    counterexample: CommandRun | None = None


@dataclass(frozen=True)
class Rerun:
    """An earlier review's counterexample, and what it gives on this attempt."""

    before: CommandRun
    now: CommandRun | None
    """Absent: it could not be run."""


@dataclass(frozen=True)
class BlindTestResult:
    """How a blind test stands after this review's run."""

    test: StoredBlindTest
    file: str = ""
    """The text of its file, as the author wrote it."""
    proves: bool = False
    """It passes, fails on the base, and asserts something about behaviour."""

    def now(self, state: BlindTestState, reason: str | None = None) -> "BlindTestResult":
        is_shown = self.test.is_shown or state == "kept"
        update = {"state": state, "reason": reason, "is_shown": is_shown}
        return replace(self, test=self.test.model_copy(update=update))


@dataclass(frozen=True)
class Evidence:
    findings: Sequence[Finding] = ()
    """Matters of fact, such as a failed check. No waiver or excuse lifts one that blocks."""
    waivable: Sequence[Finding] = ()
    """Matters of judgement. A person may accept one, and the reviewer may excuse it."""
    checks: Sequence[CheckRun] = ()
    criteria: Sequence[CriterionVerdict] = ()
    """As far as checks settle them."""
    hidden_passes: int = 0
    """How many hidden checks passed, and so vouch for the work."""
    proof: Proof | None = None
    blind_tests: Sequence[BlindTestResult] = ()
    reviewer_notes: Sequence[Stage] = ()
    reruns: Sequence[Rerun] = ()
    ruling: ReviewerRuling | None = None
    raised_before: Sequence[str] = ()
    """The ids of the findings for which this work was last sent back."""
    kept_moving: str | None = None
    """Which files changed under the review, though it was redone."""

    def __add__(self, later: "Evidence") -> "Evidence":
        """Joins the sequences. Of any other field, the later value stands if there is one."""
        merged: dict[str, Any] = {}
        for name, old in vars(self).items():
            new = getattr(later, name)
            merged[name] = (*old, *new) if isinstance(old, list | tuple) else new or old
        return Evidence(**merged)

    @property
    def has_hard_failure(self) -> bool:
        return any(finding.blocking for finding in self.findings)

    @property
    def passing_checks(self) -> list[CheckRun]:
        """The checks that passed, or in which some test did."""
        return [r for r in self.checks if r.status == "passed" or (r.tests and r.tests.passed)]


def blocker(rule: str, message: str, **details: Any) -> Finding:
    return Finding(rule=rule, blocking=True, message=message, **details)


def note(rule: str, message: str, **details: Any) -> Finding:
    return Finding(rule=rule, blocking=False, message=message, **details)
