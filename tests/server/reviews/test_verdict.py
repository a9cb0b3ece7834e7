"""From evidence to verdict, with nothing run."""

from dataclasses import replace

import pytest

from waypost_protocol import checks
from waypost_protocol.reviews import CriterionVerdict
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.evidence import Evidence, ReviewerRuling, blocker, note
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.reviews.verdict import decide

SPEC = ReviewSpec("completion", "base", ())


def ran(status, passed=None, **more):
    counts = {"runner": "pytest", "failed": 0, "skipped": 0, "complete": True}
    tests = None if passed is None else checks.TestCounts(passed=passed, **counts)
    return Evidence(checks=[CheckRun(check={"run": "x"}, status=status, tests=tests, **more)])


def ruled(verdict, **more):
    return Evidence(ruling=ReviewerRuling("model", verdict, "So.", **more))


def criterion(id, status):
    return CriterionVerdict(id=id, text=id, status=status, reason="Seen.")


PASSED = ran("passed")
FACT = Evidence([blocker("checkFailed", "It failed.", id="f-fact")])
DOUBT = Evidence(waivable=[blocker("testDisabled", "It is skipped.", id="f-doubt")])
TOLD = Evidence(raised_before=["f-doubt", "f-fact"])
EXCUSED = ruled("pass", excuses={"f-doubt": "Asked for.", "f-fact": "Never mind."})


@pytest.mark.parametrize(
    ("evidence", "verdict", "summary"),
    [
        (PASSED, "pass", "Accepted: 1 check passed (checks only)"),
        (PASSED + Evidence([note("flakyTest", "Once.")]), "pass", "Accepted: 1 check"),
        (ran("failed", 3, tolerated=True), "pass", "or failed only as before"),
        (ran("notNeeded"), "pass", "no check's paths were touched"),
        (ran("passed", 0), "needsUser", "you decide"),
        (Evidence(), "needsUser", "you decide"),
        (PASSED + DOUBT, "revise", "It is skipped."),
        (DOUBT + FACT, "revise", "It failed. (and 1 more)"),
        (DOUBT + TOLD, "needsUser", "sent back before, and is still there: It is skipped."),
        (DOUBT + TOLD + ruled("revise"), "needsUser", "sent back before"),
        (DOUBT + FACT + TOLD, "revise", "It failed."),
        (ruled("pass"), "pass", "Accepted by model: So."),
        (PASSED + ruled("revise"), "revise", "So."),
        (PASSED + ruled("needsUser"), "needsUser", "So."),
        (DOUBT + ruled("pass"), "revise", "It is skipped."),
        (DOUBT + TOLD + EXCUSED, "pass", "Accepted by model"),
        (FACT + EXCUSED, "revise", "It failed."),
        (ruled("pass") + Evidence(kept_moving="a changed"), "needsUser", "keep moving: a changed"),
    ],
)
def test_the_verdict(evidence, verdict, summary):
    decision = decide(SPEC, evidence)
    assert decision.verdict == verdict
    assert summary in decision.summary


def test_an_excuse_is_recorded_and_the_evidence_stays_as_it_was():
    (finding,) = decide(SPEC, DOUBT + EXCUSED).findings
    assert (finding.blocking, finding.waived) == (False, "The reviewer lets it pass: Asked for.")
    assert DOUBT.waivable[0].blocking


def test_an_objection_names_the_unmet_criteria():
    criteria = [criterion("a", "satisfied"), criterion("b", "failed")]
    (finding,) = decide(SPEC, ruled("revise", criteria=criteria)).findings
    assert (finding.rule, finding.evidence) == ("reviewerObjects", "Failed: “b”. Seen.")


def test_a_step_with_criteria_that_nobody_judged_goes_to_a_person():
    by_checks = Evidence(criteria=[criterion("a", "unverified"), criterion("b", "unverified")])
    evidence = by_checks + ruled("pass", criteria=[criterion("a", "satisfied")])
    decision = decide(replace(SPEC, kind="node"), evidence)
    assert decision.verdict == "needsUser"
    assert [c.status for c in decision.criteria] == ["satisfied", "unverified"]


@pytest.mark.parametrize(("kind", "invariants"), [("progress", ["Cents"]), ("planning", [])])
def test_advice_is_no_objection(kind, invariants):
    decision = decide(replace(SPEC, kind=kind), ruled("revise", invariants=["Cents"]))
    assert (decision.verdict, decision.findings, decision.invariants) == ("revise", [], invariants)


def test_a_plan_needs_no_reviewer():
    assert decide(replace(SPEC, kind="plan"), Evidence()).verdict == "pass"
