import pytest

from tests.support.lifecycle import Driven, plan
from waypost_protocol.errors import Refusal
from waypost_server.tasks.commands import controls, requirements, submissions, verdicts

DIAMOND = (
    {"id": "a"},
    {"id": "b", "scope": ["b/**"]},
    {"id": "c", "scope": ["c/**"], "depends_on": ["a"]},
    {"id": "d", "depends_on": ["b", "c"]},
)


@pytest.fixture
def diamond():
    driven = Driven(planned=True)
    driven.propose(plan(*DIAMOND), by="human")
    return driven


def test_a_plain_task_needs_no_plan_and_no_approval():
    driven = Driven()
    assert driven.task.state == "active"
    assert driven.submit().state == "reviewing"
    assert driven.verdict("pass").state == "complete"


def test_an_agents_plan_is_reviewed_and_then_waits_for_a_person():
    driven = Driven(planned=True)
    assert driven.propose(plan({"id": "a"})).state == "reviewing"
    assert driven.verdict("revise").state == "planning"
    driven.propose(plan({"id": "a"}))
    assert driven.verdict("pass").state == "awaitingApproval"
    with pytest.raises(Refusal, match="waypost approve t"):
        driven.do(submissions.start, "agent")
    assert driven.do(requirements.approve).state == "active"


@pytest.mark.parametrize(("check", "state"), [(None, "active"), ("rm x", "awaitingApproval")])
def test_approval_in_advance_covers_only_the_persons_own_commands(check, state):
    driven = Driven(planned=True)
    driven.do(requirements.approve)
    driven.propose(plan({"id": "a", "check": check}))
    assert driven.verdict("pass").state == state


def test_a_revised_plan_keeps_what_passed_and_is_unchanged(diamond):
    diamond.finish("a", "b", "c")
    changed = [{**step, "title": "Other"} if step["id"] == "c" else step for step in DIAMOND]
    diamond.propose(plan(*changed))
    assert diamond.verdict("pass").state == "active"
    assert diamond.states == {"a": "passed", "b": "passed", "c": "pending", "d": "pending"}


def test_an_agent_cannot_drop_a_persons_check_by_replanning():
    driven = Driven(planned=True)
    driven.propose(plan({"id": "a", "check": "strict"}), by="human")
    driven.propose(plan({"id": "a"}))
    assert driven.verdict("pass").state == "awaitingApproval"


def test_a_node_waits_for_what_it_depends_on(diamond):
    with pytest.raises(Refusal, match="b, c must pass first"):
        diamond.do(submissions.start, "agent", node_id="d")


def test_workers_need_disjoint_scopes_and_are_at_most_two():
    driven = Driven(planned=True)
    scopes = {"a": "a/**", "b": "b/**", "c": "c/**", "inner": "a/x/*.py"}
    steps = [{"id": id, "scope": [scope], "depends_on": []} for id, scope in scopes.items()]
    driven.propose(plan(*steps), by="human")
    driven.do(submissions.start, "agent", node_id="a", worker="one")
    with pytest.raises(Refusal, match="not disjoint"):
        driven.do(submissions.start, "agent", node_id="inner", worker="two")
    driven.do(submissions.start, "agent", node_id="b", worker="two")
    with pytest.raises(Refusal, match="2 workers are busy"):
        driven.do(submissions.start, "agent", node_id="c", worker="three")


def test_passed_nodes_do_not_add_up_to_completion(diamond):
    diamond.finish(*"abcd")
    assert diamond.task.state == "active"
    diamond.complete()
    assert diamond.verdict("revise").state == "active"
    diamond.complete()
    assert diamond.verdict("pass").state == "complete"


def test_rework_reopens_descendants_and_leaves_other_branches(diamond):
    diamond.finish(*"abcd")
    with pytest.raises(Refusal, match="Rework it"):
        diamond.do(submissions.start, "agent", node_id="b")
    task = diamond.do(submissions.rework, "agent", node_id="b", reason="Wrong unit")
    assert diamond.states == {"a": "passed", "b": "pending", "c": "passed", "d": "pending"}
    assert [node.attempt for node in task.nodes] == [1, 2, 1, 2]


def test_an_edit_voids_approval_and_the_verdict_on_its_way(diamond):
    diamond.submit("a")
    under_way = diamond.review()
    task = diamond.do(requirements.edit, objective="Something else")
    assert (task.state, task.requirements_version, task.approval) == ("planning", 2, None)
    with pytest.raises(Refusal, match="no longer waits"):
        diamond.verdict("pass", under_way)


def test_the_fourth_revision_pauses_and_a_resume_renews_the_bound():
    driven = Driven()
    for state in ("active", "active", "active", "paused"):
        driven.submit()
        assert driven.verdict("revise").state == state
    assert driven.task.pause.reason == "stepFailed"
    driven.do(controls.resume, note="Look at the rounding")
    assert "Look at the rounding" in driven.task.nodes[0].objection.text
    driven.submit()
    assert driven.verdict("revise").state == "active"


def test_endless_replanning_pauses():
    driven = Driven(planned=True)
    for _ in range(4):
        driven.propose(plan({"id": "a"}))
        driven.verdict("revise")
    assert driven.propose(plan({"id": "a"})).pause.reason == "stalled"


def test_a_question_waits_for_an_answer_or_an_acceptance():
    driven = Driven()
    driven.submit()
    assert driven.verdict("needsUser").pause.reason == "decision"
    assert driven.do(controls.answer, text="Use cents").state == "active"
    driven.submit()
    driven.verdict("needsUser")
    task = driven.do(verdicts.accept)
    assert (task.state, task.acceptance.by) == ("complete", "human")


def test_a_person_cannot_accept_what_nobody_reviewed():
    with pytest.raises(Refusal, match="none is at that point"):
        Driven().do(verdicts.accept)


def test_a_repair_waits_for_confirmation_and_keeps_the_earlier_completion(diamond):
    diamond.finish(*"abcd")
    diamond.complete()
    first = diamond.verdict("pass").acceptance
    task = diamond.do(submissions.propose_repair, "agent", reason="It leaks", roots=["c"])
    assert (task.state, task.repair.affected) == ("complete", ["c", "d"])
    task = diamond.do(controls.confirm_repair)
    assert (task.state, task.earlier_completions) == ("active", [first])
    assert diamond.states == {"a": "passed", "b": "passed", "c": "pending", "d": "pending"}
