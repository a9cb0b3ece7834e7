"""How each surface tells of a proof. The proofs here are made up; test_proof_shown.py measures."""

import pytest
from markdown_it import MarkdownIt

from tests.support.lifecycle import Driven
from waypost.cli import proof_view, review_view, task_view
from waypost_protocol.proofs import LineRange, Mutant, Proof
from waypost_server.execution.attached import chat_messages
from waypost_server.execution.conducted.commit_message import commit_message
from waypost_server.reviews import reports
from waypost_server.reviews.evidence import blocker
from waypost_server.rpc.lsp.outcome_text import outcome
from waypost_server.tasks import proof_text
from waypost_server.tasks.commands import verdicts
from waypost_server.tasks.public_view import public_task

UNRUN = [
    LineRange(path=path, line=line, end_line=end)
    for path, line, end in [("a.py", 3, 5), ("a.py", 9, 9), *(("b.py", n, n) for n in (1, 3, 5))]
]
PARTLY = Proof(
    level="exercised",
    summary="Checks pass, and ran 3 of the 10 changed statements",
    unrun=UNRUN,
    mutants_tried=2,
    survivors=[Mutant(path="a.py", line=1, description="`<` is replaced by `>=`")],
)
UNKNOWN = Proof(level="unknown", summary="Not measured: no probes", reason="no probes")


def reviewed(verdict, proof, reviewer=None, objection=None, is_read=True):
    driven = Driven()
    driven.task.reviewer = reviewer
    driven.submit()
    ending = {"state": "done", "verdict": verdict, "proof": proof, "base": "b"}
    ending["reviewer"] = reviewer if is_read else None
    ending["summary"] = objection or "So."
    ending["findings"] = [blocker("proofRequired", objection)] if objection else []
    review = driven.review().model_copy(update=ending)
    driven.do(verdicts.apply_verdict, "waypost", review=review)
    return driven, review


def sent(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def text(lines):
    return "\n".join("".join(part for part, _ in line.parts) for line in lines)


def of_task(task, review):
    public = public_task(task)
    return {
        "status": text(task_view.details(sent(public))),
        "chat": chat_messages.status_message(task),
        "report": reports.markdown(task, [review]),
    } | (
        {
            "listing": text(task_view.listing([sent(public)])),
            "agent": chat_messages.verdict(task),
            "commit": commit_message(task),
        }
        if task.state == "complete"
        else {}
    )


def of_review(review):
    return {
        "review": text(review_view.details(sent(review))),
        "its report": reports.markdown(None, [review]),
        "editor": outcome(review, 200),
    }


def counts(outputs, words):
    return {name: output.count(words) for name, output in outputs.items()}


@pytest.mark.parametrize("verdict", ["pass", "needsUser"])
@pytest.mark.parametrize("proof", [PARTLY, UNKNOWN])
def test_every_outcome_says_the_proof_once(verdict, proof):
    driven, review = reviewed(verdict, proof)
    outputs = of_task(driven.task, review) | of_review(review)
    assert counts(outputs, proof.summary) == dict.fromkeys(outputs, 1)


@pytest.mark.parametrize(("proof", "words"), [(PARTLY, PARTLY.summary), (UNKNOWN, UNKNOWN.reason)])
def test_a_verdict_that_tells_of_the_proof_is_not_followed_by_it(proof, words):
    driven, review = reviewed("needsUser", proof, objection=f"It has to be proven: {words}.")
    outputs = of_review(review) | {"chat": chat_messages.status_message(driven.task)}
    assert counts(outputs, words) == dict.fromkeys(outputs, 1)


def test_that_nothing_is_known_of_failed_work_goes_unsaid_even_if_a_person_accepts_it():
    driven, review = reviewed("revise", UNKNOWN)
    outputs = of_review(review) | of_task(driven.do(verdicts.accept), review)
    assert counts(outputs, UNKNOWN.summary) == dict.fromkeys(outputs, 0)
    assert "accepted by you" in outputs["status"]


@pytest.mark.parametrize("proof", [None, PARTLY])
def test_a_reviewer_is_credited_only_if_there_was_one(proof):
    driven, review = reviewed("pass", proof)
    outputs = of_task(driven.task, review)
    assert counts(outputs, "by its review") == dict.fromkeys(outputs, 0)
    assert "on its checks alone" in outputs["chat"]
    driven, review = reviewed("pass", proof, reviewer="claude")
    assert "accepted by its reviewer" in of_task(driven.task, review)["chat"]


def test_a_reviewer_that_was_shown_nothing_is_not_credited():
    driven, review = reviewed("pass", None, reviewer="claude", is_read=False)
    outputs = of_task(driven.task, review)
    assert counts(outputs, "by its review") == dict.fromkeys(outputs, 0)
    assert "No reviewer read it" in outputs["agent"]


def test_the_reason_for_no_test_is_given_as_the_agents_word():
    driven, review = reviewed("pass", PARTLY)
    driven.task.no_test_reason = "It is\nonly <b>wording</b>"
    outputs = of_task(driven.task, review)
    assert outputs["chat"].endswith("\nNo test, the agent says: It is only <b>wording</b>")
    assert "says: It is only \\<b\\>" in outputs["report"]


def test_a_review_in_full_lists_what_verify_only_points_to():
    _, review = reviewed("pass", PARTLY.model_copy(update={"tests": ["test_one"]}))
    for output in (of_review(review)["review"], of_review(review)["its report"]):
        for words in ("a.py:3-5, 9\n", "b.py:1, 3, 5\n", "a.py:1: `<` is replaced by `>=`", "one"):
            assert words in output
    assert text(proof_view.pointer(sent(review))) == (
        f"  Not run: a.py:3-5, 9; b.py:1, 3; more in `waypost review {review.id}`\n"
        "  No test notices a fault at: a.py:1"
    )


def test_long_lists_are_cut_with_a_count():
    unrun = [LineRange(path=f"{n}.py", line=k, end_line=k) for n in "abc" for k in range(1, 50, 2)]
    lists = proof_text.details(Proof(level="unexercised", summary="So", unrun=unrun), most=2)
    first, _, rest = lists["Changed lines that nothing ran"]
    assert (first.endswith("37, 39, and 5 more"), rest) == (True, "and 1 more")


def test_names_in_a_proof_stay_text():
    name = "<img src=x> [link](http://a.b) *stress* \x1b[2J\n# Heading"
    proof = Proof(
        level="proven",
        summary=f"Proven: {name}",
        tests=[name],
        unrun=[LineRange(path=name, line=1, end_line=1)],
        mutants_tried=1,
        survivors=[Mutant(path=name, line=1, description=name)],
    )
    driven, review = reviewed("pass", proof)
    html = MarkdownIt().render(reports.markdown(driven.task, [review]))
    assert not [tag for tag in ("<img", "<a ", "<h1", "<em>") if tag in html]
    assert "\x1b" not in of_review(review)["review"] + of_review(review)["editor"]
    assert commit_message(driven.task).splitlines()[-1].startswith("Waypost-Proof: ")
