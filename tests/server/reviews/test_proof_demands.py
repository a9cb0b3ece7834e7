"""From a proof to the verdict, and from there to the task, with nothing run."""

from dataclasses import replace

import pytest

from tests.server.reviews.test_verdict import DOUBT, FACT, PASSED, SPEC, ran, ruled
from tests.support.lifecycle import NOW, Driven, plan
from waypost_protocol.budgets import Spent
from waypost_protocol.proofs import LineRange, Mutant, Proof
from waypost_server.execution.step_prompt import step_prompt
from waypost_server.reviews.evidence import Evidence
from waypost_server.reviews.spec import spec_of
from waypost_server.reviews.verdict import decide
from waypost_server.tasks.commands import requirements, submissions, verdicts
from waypost_server.tasks.review_options import ReviewOptions
from waypost_server.tasks.untested_work import may_ask, reason_in, stated_reason

TESTED = ran("passed", 3)
ASKING = replace(SPEC, may_ask_for_test=True)


def shown(level, **more):
    return Evidence(proof=Proof(level=level, summary="So much", **more))


def requiring(level, **more):
    return replace(SPEC, options=ReviewOptions(require=level), **more)


@pytest.mark.parametrize(
    ("spec", "evidence", "verdict", "rules"),
    [
        (SPEC, TESTED + shown("unexercised"), "pass", []),
        (requiring("proven"), TESTED + shown("proven"), "pass", []),
        (requiring("proven"), TESTED + shown("noCode"), "pass", []),
        (requiring("exercised"), TESTED + shown("proven"), "pass", []),
        (requiring("exercised"), TESTED + shown("exercised", reason="no time"), "pass", []),
        (requiring("exercised"), TESTED + shown("unexercised"), "revise", ["proofRequired"]),
        (requiring("proven"), ruled("pass") + shown("exercised"), "revise", ["proofRequired"]),
        (requiring("proven"), TESTED + shown("unknown"), "needsUser", ["proofRequired"]),
        (requiring("proven"), TESTED, "needsUser", ["proofRequired"]),
        (
            requiring("proven"),
            TESTED + shown("exercised", reason="no time"),
            "needsUser",
            ["proofRequired"],
        ),
        (
            requiring("proven", no_test_reason="needs a printer"),
            TESTED + shown("exercised"),
            "needsUser",
            ["proofRequired"],
        ),
        (
            requiring("proven"),
            DOUBT + shown("unknown"),
            "revise",
            ["testDisabled", "proofRequired"],
        ),
        (requiring("proven"), FACT, "revise", ["checkFailed"]),
        (ASKING, TESTED + shown("unexercised"), "revise", ["testWanted"]),
        (ASKING, TESTED + shown("noCode"), "revise", ["testWanted"]),
        (ASKING, TESTED + shown("exercised"), "pass", []),
        (ASKING, TESTED + shown("unknown"), "pass", []),
        (ASKING, TESTED, "pass", []),
        (ASKING, PASSED + shown("noCode"), "pass", []),
        (ASKING, TESTED + DOUBT + shown("noCode"), "revise", ["testDisabled"]),
        (replace(ASKING, no_test_reason="docs"), TESTED + shown("noCode"), "pass", []),
    ],
)
def test_the_verdict(spec, evidence, verdict, rules):
    decision = decide(spec, evidence)
    assert (decision.verdict, [finding.rule for finding in decision.findings]) == (verdict, rules)


def test_the_agent_is_told_what_is_missing():
    unrun = [LineRange(path="a.py", line=3, end_line=5), LineRange(path="b.py", line=9, end_line=9)]
    survivors = [Mutant(path="a.py", line=2, description="`<` is replaced by `>=`")]
    evidence = TESTED + shown("exercised", unrun=unrun, survivors=survivors)
    (finding,) = decide(requiring("proven"), evidence).findings
    assert (
        "has to be proven by a test, and is not. So much. Add a test that fails" in finding.message
    )
    assert finding.evidence.splitlines() == [
        "Nothing ran a.py:3-5, b.py:9",
        "a.py:2: no test fails when `<` is replaced by `>=`",
    ]


@pytest.mark.parametrize(
    "line",
    [
        "NO TEST: only docs",
        "**NO TEST:** only docs",
        "**NO TEST**: only docs",
        "- **No test: only docs**",
        "`NO TEST: only docs`",
        "  2. no tests: only docs\r",
        "> NO TEST — only docs",
        "## NO TEST:\n\nonly docs",
    ],
)
def test_the_line_is_read_as_agents_type_it(line):
    assert reason_in(f"Done.\n{line}\nBye.") == "only docs"


@pytest.mark.parametrize(
    "report",
    [
        "NO TEST:",
        "NO TEST: <reason>",
        "no tests ran in 0.01s",
        "There is no test: I forgot",
        "+NO TEST: a line of a diff",
        "a line that starts with\n`NO TEST:` and gives\nthe reason.",
        "NO TEST: from the objective",
    ],
)
def test_other_lines_are_no_reason(report):
    assert reason_in(report, "Say:\nNO TEST: from the objective") is None


def test_the_prompt_asks_and_its_echo_is_no_answer():
    task = Driven().task.model_copy(update={"must_pass": ["test_a"]})
    prompt = step_prompt(task, task.nodes[0], {})
    assert all(words in prompt for words in ("fails without your change", "`NO TEST:`", "- test_a"))
    assert reason_in(prompt) is None


def judge(driven, evidence):
    """Reviews what is pending, as the scheduler would."""
    task = driven.task
    decision = decide(spec_of(task, task.pending_reviews[0], may_ask(task, Spent(), NOW)), evidence)
    ended = {"verdict": decision.verdict, "summary": "So.", "findings": decision.findings}
    review = driven.review().model_copy(update=ended | {"proof": evidence.proof})
    return driven.do(verdicts.apply_verdict, "waypost", review=review)


def test_the_request_is_free_and_made_once_and_later_faults_are_not():
    driven = Driven()
    seen = []
    for evidence in (TESTED + shown("noCode"), FACT, TESTED + shown("noCode")):
        driven.submit()
        task = judge(driven, evidence)
        seen.append((task.state, task.nodes[0].revisions))
    assert seen == [("active", 0), ("active", 1), ("complete", 1)]
    assert task.proof.level == "noCode"


def test_a_person_is_not_asked():
    driven = Driven()
    driven.do(submissions.submit, review_id="r")
    assert judge(driven, TESTED + shown("noCode")).state == "complete"


def test_a_proof_stands_only_for_the_work_and_the_task_that_it_was_of():
    driven = Driven()
    driven.task.require = "proven"
    driven.submit()
    assert judge(driven, TESTED + shown("exercised")).proof.level == "exercised"
    assert driven.submit().proof is None
    judge(driven, TESTED + shown("exercised"))
    assert driven.do(requirements.edit, objective="Do more").proof is None
    driven.submit()
    judge(driven, TESTED + shown("unexercised"))
    assert driven.do(verdicts.accept).proof.level == "unexercised"


@pytest.mark.parametrize(("other", "reason"), [("noCode", "a move"), ("exercised", None)])
def test_a_level_binds_the_whole_and_one_steps_reason_speaks_for_no_other(other, reason):
    driven = Driven(planned=True)
    driven.task.require = "proven"
    driven.propose(plan({"id": "a"}, {"id": "b"}), by="human")
    driven.do(submissions.submit, "agent", review_id="a", report="NO TEST: a move")
    judge(driven, TESTED + shown("unexercised"))
    driven.submit()
    assert stated_reason(judge(driven, TESTED + shown(other))) == reason
    driven.complete()
    task = judge(driven, TESTED + shown("exercised"))
    assert (task.state, task.no_test_reason) == ("paused" if reason else "active", reason)
