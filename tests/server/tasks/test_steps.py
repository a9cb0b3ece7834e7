"""Changing pending steps, invariants and the clock, as pure decisions."""

from datetime import timedelta

import pytest

from tests.support.lifecycle import NOW, Driven, plan
from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_protocol.plans import StepEdit
from waypost_protocol.tasks import Run
from waypost_server.tasks import plan_changes
from waypost_server.tasks.commands import controls, executors, invariants, runs, step_edits
from waypost_server.tasks.lifecycle import decide, replay


def planned(*listed):
    driven = Driven(planned=True)
    driven.propose(plan(*({"id": s} if isinstance(s, str) else s for s in listed)), "human")
    return driven


def edges(driven):
    return [(node.id, node.depends_on) for node in driven.task.nodes]


def test_a_line_of_steps_stays_a_line():
    driven = planned("a", "b", "c")
    driven.finish("a")
    driven.do(step_edits.edit, node_id="c", step=StepEdit(), before="b")
    driven.do(step_edits.add, step=StepEdit(id="n", title="New"), after="c")
    driven.do(step_edits.remove, node_id="c")
    assert edges(driven) == [("a", []), ("n", ["a"]), ("b", ["n"])]
    assert replay(driven.log) == driven.task


def test_a_graph_keeps_its_dependencies():
    driven = planned("a", "b", {"id": "c", "depends_on": []}, {"id": "d", "depends_on": ["b", "c"]})
    with pytest.raises(Refusal, match="'b' depends on 'a'"):
        driven.do(step_edits.edit, node_id="b", step=StepEdit(), before="a")
    with pytest.raises(Refusal, match="cycle"):
        driven.do(step_edits.edit, node_id="a", step=StepEdit(depends_on=["d"]))
    driven.do(step_edits.remove, node_id="b")
    assert edges(driven) == [("a", []), ("c", []), ("d", ["c", "a"])]


def test_a_persons_change_of_a_check_needs_no_second_approval():
    driven = planned({"id": "a", "check": "old"}, {"id": "b", "check": "gone"})
    driven.do(step_edits.edit, node_id="a", step=StepEdit(check=Check(run="new"), title="Other"))
    task = driven.do(step_edits.edit, node_id="b", step=StepEdit(check=None))
    assert task.state == "active"
    assert [(c.text, c.check) for c in task.criteria] == [("Other", Check(run="new")), ("b", None)]


def test_editing_an_agents_plan_does_not_approve_it():
    driven = Driven(planned=True)
    driven.propose(plan({"id": "a", "check": "theirs"}, {"id": "b"}))
    driven.verdict("pass")
    assert driven.do(step_edits.remove, node_id="b").state == "awaitingApproval"


def test_a_step_added_during_the_final_review_voids_that_review():
    driven = planned("a")
    driven.finish("a")
    driven.complete()
    task = driven.do(step_edits.add, step=StepEdit(title="More"))
    assert (task.state, edges(driven)[1]) == ("active", ("step2", ["a"]))


@pytest.mark.parametrize(
    ("edit", "allowed"),
    [
        ({"objective": "Do it well\n\nUse the reader."}, True),
        ({"files": ["src/*"]}, True),
        ({"objective": "Do it well, if you can"}, False),
        ({"acceptance": "Anything"}, False),
        ({"check": "true"}, False),
        ({"scope": ["**"]}, False),
    ],
)
def test_what_a_model_may_do_to_a_persons_step(edit, allowed):
    task = planned({"id": "a", "objective": "Do it well", "check": "t", "scope": ["a/*"]}).task
    edits = [StepEdit.model_validate({"id": "a", **edit})]
    new = plan_changes.with_edits(plan_changes.plan_in(task), ["a"], edits, "implementation")
    assert (not plan_changes.changes_needing_person(task, new)) == allowed


def test_invariants_are_bounded_and_those_left_out_are_reported():
    driven = planned("a")
    task = driven.do(invariants.add, "waypost", texts=[f"{n} " + "x" * 300 for n in range(52)])
    assert (len(task.invariants), max(map(len, task.invariants))) == (50, 200)
    assert sum(event.kind == "task/invariantLeftOut" for event in driven.log) == 2
    assert len(task.warnings) == 1
    with pytest.raises(Refusal, match="limit of 50"):
        driven.do(invariants.add, texts=["One more"])


def test_the_clock_runs_during_a_run_and_not_in_a_pause_or_while_the_daemon_is_down():
    driven = Driven()
    driven.do(executors.assign_run, run=Run(agent_timeout=1, max_steps=1), branch=None, warnings=[])
    task = driven.task
    for minute, commands in (
        (5, [runs.begin]),
        (7, [controls.pause, runs.end]),
        (60, [controls.resume, runs.begin]),
        (600, [lambda draft: runs.interrupt(draft, crashed=True)]),
    ):
        task, _ = decide(task, commands, "human", NOW + timedelta(minutes=minute))
    assert task.spent.seconds == 120
