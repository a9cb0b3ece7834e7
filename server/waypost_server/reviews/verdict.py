"""From the evidence to the verdict and its summary. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from waypost_protocol.findings import Finding
from waypost_protocol.reviews import BlindTest, CriterionVerdict, Verdict
from waypost_server.reviews import proof_demands
from waypost_server.reviews.blind import outcomes
from waypost_server.reviews.check_results import proves_something
from waypost_server.reviews.evidence import EXCUSED, Evidence, ReviewerRuling, blocker, note
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.reviews.stages import awaited_tests, landing
from waypost_server.reviews.stages.awaited_tests import EDITED as AWAITED_TEST_EDITED
from waypost_server.tasks import hidden_checks
from waypost_server.tasks.blind_tests import RULE as BLIND_TEST_FAILED
from waypost_server.tasks.lifecycle import all_checks
from waypost_server.tasks.run_text import with_command
from waypost_server.text import counted, headline, listed

FOR_A_PERSON = {
    AWAITED_TEST_EDITED,
    "absolutePath",
    "credentialsFile",
    "failsInCleanCopy",
    "ignoredFileNeeded",
    "lockFileStale",
    "workLeftOut",
}
"""These say that the commit is not what passed, or what was agreed. No reviewer can excuse them."""


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    summary: str
    findings: list[Finding]
    criteria: list[CriterionVerdict]
    invariants: list[str] = field(default_factory=list)
    blind_tests: list[BlindTest] = field(default_factory=list)


def decide(spec: ReviewSpec, evidence: Evidence) -> Decision:
    """Judges the work, and then holds its proof against what is demanded, which nothing excuses."""
    judged = _judge(spec, evidence)
    if evidence.kept_moving:
        return judged
    if short := proof_demands.shortfall(spec, evidence):
        return _with_demand(judged, short.finding, "needsUser" if short.for_person else "revise")
    if judged.verdict == "pass" and (request := proof_demands.request_for_test(spec, evidence)):
        return _with_demand(judged, request, "revise")
    return judged


def _with_demand(judged: Decision, demand: Finding, verdict: Verdict) -> Decision:
    """Adds the finding. It decides the verdict only of work that would pass."""
    judged = replace(judged, findings=[*judged.findings, demand])
    if judged.verdict != "pass":
        return judged
    return replace(judged, verdict=verdict, summary=demand.message)


def _judge(spec: ReviewSpec, evidence: Evidence) -> Decision:
    ruling = evidence.ruling
    waivable = [_excused(finding, ruling) for finding in _said_once(evidence.waivable)]
    blind_tests, waivable = outcomes.settled(evidence.blind_tests, waivable)
    findings = [*evidence.findings, *waivable]
    judged = ruling.criteria if ruling else ()
    criteria = [*judged, *evidence.criteria[len(judged) :]]

    def decision(verdict: Verdict, summary: str, *more: Finding) -> Decision:
        invariants = list(ruling.invariants) if ruling and spec.kind == "progress" else []
        return Decision(verdict, summary, [*findings, *more], criteria, invariants, blind_tests)

    def send_back(summary: str, *more: Finding) -> Decision:
        asked = awaited_tests.question(spec, waivable, evidence)
        if asked := asked or outcomes.question(spec, waivable, evidence):
            return decision("needsUser", asked, *more)
        # An agent that was told of a finding and left it disagrees, so a person decides.
        judgements = (f for f in waivable if f.blocking and f.rule != BLIND_TEST_FAILED)
        left = [f.message for f in judgements if f.id in evidence.raised_before]
        if left and not evidence.has_hard_failure:
            summary = f"This was sent back before, and is still there: {left[0]}"
            return decision("needsUser", summary, *more)
        return decision("revise", summary, *more)

    if moved := evidence.kept_moving:
        advice = "If a check writes them, have git ignore them, or stop it writing."
        finding = blocker("treeMoved", f"Twice in a row, {moved}. {advice}")
        return decision("needsUser", f"The files keep moving: {moved}", finding)
    if asked := next((f for f in findings if f.rule == landing.RULE), None):
        return decision("needsUser", asked.message)
    if ruling and spec.is_advisory:
        return decision(ruling.verdict, ruling.conclusion)
    if ruling and ruling.verdict == "revise":
        return send_back(ruling.conclusion, _objection(ruling, findings))
    if ruling and ruling.verdict == "needsUser":
        return decision("needsUser", ruling.conclusion, _objection(ruling, findings))
    if blocking := [finding for finding in findings if finding.blocking]:
        more = f" (and {len(blocking) - 1} more)" if len(blocking) > 1 else ""
        return send_back(f"{blocking[0].message}{more}")
    if ruling and spec.kind == "node" and len(criteria) > len(judged):
        summary = f"Only the first {len(judged)} criteria were judged. They pass: "
        return decision("needsUser", summary + ruling.conclusion)
    if ruling:
        return decision("pass", f"Accepted by {ruling.reviewer}: {ruling.conclusion}")
    if accepted := _accepted_without_reviewer(spec, evidence):
        return decision("pass", accepted)
    finding = note("nothingChecked", "No check vouches for this change, and no reviewer read it.")
    return decision(
        "needsUser", "No check and no reviewer vouches for this, so you decide", finding
    )


def _accepted_without_reviewer(spec: ReviewSpec, evidence: Evidence) -> str | None:
    """Returns why work that nothing blocks is accepted, or None if nothing vouches for it."""
    results = evidence.checks
    if spec.kind == "plan":
        return "Well formed (no reviewer read it)"
    if red := [f"`{r.check.run}`" for r in results if r.expected_failures is not None]:
        if spec.is_red:
            return f"Accepted: {listed(red)} {'fails' if len(red) == 1 else 'fail'}, as expected"
        return "Accepted for now: the tests that were written first still fail, as expected"
    counts = {"check": sum(map(proves_something, results)), "hidden check": evidence.hidden_passes}
    if proving := [counted(number, noun) for noun, number in counts.items() if number]:
        how = "passed or failed only as before" if any(r.tolerated for r in results) else "passed"
        return f"Accepted: {' and '.join(proving)} {how} (checks only)"
    if spec.kind == "node" and spec.task and (all_checks(spec.task) or hidden_checks.of(spec.task)):
        return "Accepted for now: the task's checks gate its completion"
    if results and all(result.status == "notNeeded" for result in results) and not spec.task:
        return "Accepted: no check's paths were touched (checks only)"
    return None


def _said_once(findings: Sequence[Finding]) -> list[Finding]:
    """Leaves out what the integrity rules say of an awaited test whose edit blocks already."""

    def subject(finding: Finding) -> tuple[str | None, list[str]]:
        return finding.path, finding.message.split("`")[:2]

    edited = [subject(f) for f in findings if f.rule == AWAITED_TEST_EDITED and f.blocking]
    return [f for f in findings if f.rule == AWAITED_TEST_EDITED or subject(f) not in edited]


def _excused(finding: Finding, ruling: ReviewerRuling | None) -> Finding:
    excusable = finding.blocking and finding.rule not in FOR_A_PERSON
    if excusable and ruling and (why := ruling.excuses.get(finding.id or "")):
        waived = f"{EXCUSED} {why}"
        return finding.model_copy(update={"blocking": False, "waived": waived})
    return finding


def _objection(ruling: ReviewerRuling, others: Sequence[Finding]) -> Finding:
    unmet = [
        f"{c.status.capitalize()}: “{headline(c.text)}”. {c.reason}"
        for c in ruling.criteria
        if c.status != "satisfied"
    ]
    shown = with_command(ruling.counterexample) if ruling.counterexample else None
    if shown and not any(other.blocking and other.evidence == shown for other in others):
        unmet.append(f"A counterexample, which the next review runs again:\n{shown}")
    return blocker("reviewerObjects", ruling.conclusion, evidence="\n".join(unmet) or None)
