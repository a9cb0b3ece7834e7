"""What a task or `--require` demands of a proof, as findings for the verdict. Pure."""

from dataclasses import dataclass

from waypost_protocol.findings import Finding
from waypost_protocol.proofs import Proof
from waypost_server import runners
from waypost_server.reviews.check_results import count_tests_run
from waypost_server.reviews.evidence import Evidence, blocker
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.untested_work import REQUEST_RULE, REQUIRED_RULE, falls_short
from waypost_server.text import listed

RULE = REQUIRED_RULE
MAX_LISTED = 20
_REQUIRED = {"proven": "proven by a test", "exercised": "run by a test"}
_WANTED = {
    "proven": "Add a test that fails without the change and passes with it, "
    "by asserting what the changed code does",
    "exercised": "Add a test that the checks run, and that calls the changed code",
}


@dataclass(frozen=True)
class Shortfall:
    finding: Finding
    for_person: bool
    """Another attempt would not mend it."""


def shortfall(spec: ReviewSpec, evidence: Evidence) -> Shortfall | None:
    """Returns how the proof misses the required level. Work that fails anyway is not measured."""
    required, proof = spec.options.require, evidence.proof
    if not required or evidence.has_hard_failure:
        return None
    opening = f"This change has to be {_REQUIRED[required]}"
    if not proof or proof.level == "unknown":
        why = (proof and proof.reason) or "nothing was run"
        return Shortfall(blocker(RULE, f"{opening}, and that could not be measured: {why}."), True)
    if not falls_short(proof, required):
        return None
    message = f"{opening}, and is not. {proof.summary}."
    if spec.no_test_reason:
        message += f" The agent gives no test: {spec.no_test_reason}"
    elif not proof.reason:
        message += f" {_WANTED[required]}."
    finding = blocker(RULE, message, evidence=_gaps(proof))
    return Shortfall(finding, for_person=bool(spec.no_test_reason or proof.reason))


def request_for_test(spec: ReviewSpec, evidence: Evidence) -> Finding | None:
    """Returns the request for a test, if work that would pass has none and gives no reason."""
    proof = evidence.proof
    if not spec.may_ask_for_test or spec.no_test_reason or not proof:
        return None
    run_tests = any(
        count_tests_run(result) or runners.runs_tests(result.check.run)
        for result in evidence.checks
        if result.status != "notNeeded"
    )
    if proof.level not in ("unexercised", "noCode") or not run_tests:
        return None
    is_follow_up = isinstance(spec.task, TaskRecord) and spec.task.internal.has_landed_before
    if proof.level == "noCode" and is_follow_up:
        return None  # the code that the objective calls for has landed
    lacking = (
        "No code changed, so no test shows that the task is done. If it calls for a change to the "
        "code, make that, with"
        if proof.level == "noCode"
        else "The checks ran none of the changed code. Add"
    )
    message = f"{lacking} a test that fails without the change and passes with it."
    return blocker(REQUEST_RULE, message, evidence=_gaps(proof))


def _gaps(proof: Proof) -> str | None:
    """Lists the changed lines that nothing ran, and the mutants that nothing noticed."""
    unrun = [
        f"{r.path}:{r.line}" + (f"-{r.end_line}" if r.end_line > r.line else "")
        for r in proof.unrun
    ]
    lines = [f"Nothing ran {listed(unrun, MAX_LISTED)}"] if unrun else []
    lines += [
        f"{mutant.path}:{mutant.line}: no test fails when {mutant.description}"
        for mutant in proof.survivors[:MAX_LISTED]
    ]
    return "\n".join(lines) or None
