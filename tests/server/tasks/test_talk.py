"""Questions, notes and corrections, in the pure lifecycle of a conducted task."""

import pytest

from tests.support.lifecycle import Driven, plan
from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Run
from waypost_server.execution.step_prompt import step_prompt
from waypost_server.tasks.commands import (
    controls,
    corrections,
    executors,
    later_words,
    notes,
    requirements,
    runs,
    submissions,
    talk,
    verdicts,
)
from waypost_server.tasks.lifecycle import FINISH_STEP, node_named, replay
from waypost_server.tasks.standing import actions_of, standing_of

IN_TURN = plan({"id": "a"}, {"id": "b"})
APART = plan({"id": "a", "scope": ["a/*"]}, {"id": "b", "scope": ["b/*"], "depends_on": []})


class Conducted(Driven):
    def __init__(self, steps=None):
        super().__init__(planned=bool(steps))
        if steps:
            self.propose(steps, "human")
        run = Run(agent_command="a", agent_timeout=1, max_steps=9, tip=Base(tree="base"))
        self.do(executors.assign_run, run=run, branch="branch", warnings=[])
        self.do(runs.begin)
        self.shown = {}

    def start(self, id="main"):
        """Returns the prompt."""
        task = self.do(runs.start, "waypost", node_id=id, lane=None)
        self.shown[id] = notes.unheard(task)
        return step_prompt(task, node_named(task, id), {})

    def attempt(self, id):
        return {"node_id": id, "attempt": node_named(self.task, id).attempt}

    def ask(self, question, id="main"):
        return self.do(talk.ask, "waypost", question=question, **self.attempt(id))

    def hand_in(self, id="main"):
        def commands(draft):
            notes.mark_heard(draft, self.shown[id], id)
            runs.submit(draft, review_id=next(self.ids), report=None, **self.attempt(id))
            notes.hand_on(draft)

        return self.do(commands, "waypost")

    def commit(self):
        return self.do(runs.commit, "waypost", tip=Base(tree=self.task.accepted_tree, commit="c"))

    def work(self, *ids):
        for id in ids:
            self.start(id)
            self.hand_in(id)
            self.verdict("pass")
            self.commit()

    def ask_for_completion(self):
        self.do(submissions.request_completion, "waypost", review_id=next(self.ids))

    def tell(self, text="Whole cents", **more):
        return self.do(talk.tell, text=text, **more)

    def check_with(self, command):
        checks = [Check(run=command)]
        return self.do(corrections.change_checks, checks=checks, review_id=self.ids.__next__)


def test_a_question_costs_nothing_and_comes_back_with_its_answer():
    run = Conducted()
    run.start()
    task = run.ask("Which?\n- Net\n- Gross")
    assert task.pause.message == "The agent asks: Which?\n- Net\n- Gross"
    assert (task.nodes[0].revisions, task.pending_reviews, task.run.occupant) == (0, [], "main")
    assert [a.id for a in actions_of(task) if a.primary] == ["answer", "resume"]
    run.tell("Net")
    assert "> Which?\n  > - Net\n  > - Gross\n  The user answers: Net" in run.start()
    assert replay(run.log) == run.task


def test_a_resume_with_no_answer_leaves_it_to_the_agent():
    run = Conducted()
    run.start()
    run.ask("Which?")
    run.do(controls.resume)
    assert "> Which?\n  The user went on without an answer" in run.start()


@pytest.mark.parametrize("reason", ["user", "reviewFault", "budget", "setup"])
def test_no_pause_hides_a_question(reason):
    run = Conducted()
    run.start()
    run.do(controls.pause, reason=reason)
    run.ask("Which?")
    run.do(runs.interrupt, "waypost")
    run.check_with("other")
    assert "Which?" in standing_of(run.task).detail
    assert run.do(controls.answer, text="Net").state == "active"


def test_two_questions_are_answered_one_by_one():
    run = Conducted(APART)
    run.start("a"), run.start("b")
    run.ask("Net?", "a")
    assert run.ask("Round?", "b").pause.message == (
        "The agent of step a asks: Net?\n\nThe agent of step b asks: Round?"
    )
    assert run.tell("Yes", node_id="a").pause.message == "The agent of step b asks: Round?"
    assert run.tell("Yes").state == "active"
    assert run.start("b").count("The user answers: Yes") == 2


@pytest.mark.parametrize("moment", range(4), ids=["attempt", "review", "pause", "commit"])
def test_a_late_note_gets_an_attempt_of_its_own(moment):
    run = Conducted()
    run.start()
    if moment == 0:
        run.tell()
    run.hand_in()
    if moment == 2:
        run.do(controls.pause)
        run.do(controls.resume, note="Whole cents")
    elif moment:
        if moment == 3:
            run.verdict("pass")
        run.tell()
    assert (run.task.state, run.task.nodes[0].revisions) == ("active", 0)
    assert "Whole cents" in run.start()
    run.hand_in()
    run.verdict("pass")
    assert run.commit().state == "complete"


def test_the_next_step_hears_a_note_unless_it_is_for_this_one():
    run = Conducted(IN_TURN)
    run.start("a")
    run.tell()
    assert run.hand_in("a").state == "reviewing"
    run.tell("Not so", node_id="a")
    assert run.states == {"a": "pending", "b": "pending"}
    run.work("a", "b")
    assert list(run.states) == ["a", "b"]


@pytest.mark.parametrize("in_final_review", [False, True])
def test_a_note_after_the_last_step_began_gets_a_step_that_need_change_nothing(in_final_review):
    run = Conducted(IN_TURN)
    run.work("a")
    run.start("b")
    run.hand_in("b")
    if not in_final_review:
        run.tell()
    run.verdict("pass")
    run.commit()
    if in_final_review:
        run.ask_for_completion()
        run.tell()
    assert (run.task.state, node_named(run.task, FINISH_STEP).recheck) == ("active", True)
    assert "Whole cents" in run.start(FINISH_STEP)


def test_neither_an_edit_nor_many_words_push_out_a_note_that_is_unheard():
    run, long = Conducted(), "x" * 99_000
    run.tell(long)
    run.tell()
    run.do(later_words.add, text="Later")
    run.do(requirements.edit, objective="Other")
    with pytest.raises(Refusal, match="more notes waiting"):
        run.tell("y" * 99_000)
    assert f"- {long}\n- Whole cents" in run.start()


def test_a_completed_plan_is_repaired_in_one_more_step_once_that_is_confirmed():
    run = completed()
    run.tell("One")
    assert standing_of(run.tell("Two")).detail == "It adds one more step: One\n\nTwo"
    assert run.task.state == "complete"
    run.tell("Two", confirm=True)
    assert run.states == {"a": "passed", "b": "passed", FINISH_STEP: "pending"}
    assert later_words.as_text(run.task) == "- One\n  \n  Two"


def completed():
    run = Conducted(IN_TURN)
    run.work("a", "b")
    run.ask_for_completion()
    run.verdict("pass")
    run.commit()
    return run


def test_an_agent_cannot_replace_a_persons_proposal():
    run = completed()
    run.tell("Mine")
    with pytest.raises(Refusal, match="the user has proposed one"):
        run.do(submissions.propose_repair, "agent", reason="Drop the test")


def test_an_agents_proposal_is_never_taken_for_the_persons_words():
    told, confirmed = completed(), completed()
    for run in (told, confirmed):
        run.do(submissions.propose_repair, "agent", reason="Drop the test")
    told.tell("Mine", confirm=True)
    assert (told.states["a"], later_words.as_text(told.task)) == ("passed", "- Mine")
    confirmed.do(controls.confirm_repair)
    assert (confirmed.states["a"], later_words.as_text(confirmed.task)) == ("pending", "")


def test_a_note_on_an_agents_plan_sends_it_back():
    driven = Driven(planned=True)
    driven.propose(IN_TURN)
    driven.verdict("pass")
    task = driven.do(talk.tell, text="Split b")
    assert (task.state, task.objection.text) == ("planning", "The user says: Split b")


def test_a_person_may_accept_over_their_own_note():
    run = Conducted()
    run.start()
    run.hand_in()
    run.verdict("needsUser")
    run.tell()
    run.do(verdicts.accept)
    assert run.commit().state == "complete"


def test_new_checks_keep_the_plan_and_have_the_same_work_reviewed_again():
    run = Conducted(IN_TURN)
    run.work("a")
    run.start("b")
    run.hand_in("b")
    old = run.review()
    assert run.check_with("other").state == "reviewing"
    assert run.states == {"a": "passed", "b": "reviewing"}
    with pytest.raises(Refusal, match="no longer waits"):
        run.verdict("pass", old)
    assert run.verdict("pass").nodes[1].attempt == 1


@pytest.mark.parametrize("verdict", [None, "pass", "needsUser"])
def test_a_new_reviewer_reads_work_that_is_not_yet_committed(verdict):
    run = Conducted()
    run.start()
    old = run.hand_in().pending_reviews
    if verdict:
        run.verdict(verdict)
    task = run.do(corrections.change_reviewer, reviewer="model", review_id=run.ids.__next__)
    assert (len(task.pending_reviews), task.acceptance) == (1, None)
    assert task.pending_reviews != old
    assert run.states == {"main": "reviewing"}
