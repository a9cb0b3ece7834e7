"""A task's standing and actions, held against the commands that the lifecycle accepts."""

import random
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import get_args

import pytest

from tests.support.commands import parse
from tests.support.lifecycle import NOW, Driven, plan
from waypost_protocol.base import Usage
from waypost_protocol.budgets import Budget
from waypost_protocol.errors import Refusal
from waypost_protocol.methods import METHODS
from waypost_protocol.methods.task import RunParams
from waypost_protocol.plans import StepEdit
from waypost_protocol.tasks import Base, PauseReason, Replan, Run
from waypost_server.sessions import standing as session_standing
from waypost_server.tasks import budgets, plan_changes, plan_graph
from waypost_server.tasks.combination import Combination
from waypost_server.tasks.commands import (
    controls,
    executors,
    invariants,
    landings,
    later_words,
    requirements,
    runs,
    step_edits,
    submissions,
    verdicts,
)
from waypost_server.tasks.lifecycle import awaits_commit, decide, is_conducted
from waypost_server.tasks.standing import ACTIONS, CODES, actions_of, standing_of

PLANS = [
    plan({"id": "a"}),
    plan({"id": "a"}, {"id": "b", "check": "more"}, {"id": "c"}),
    plan({"id": "a", "scope": ["a/*"]}, {"id": "c", "scope": ["c/*"], "depends_on": []}),
]
AT_REST = ("paused", "stopped", "unassigned", "notStarted")
INPUTS = {
    "text": "Do so",
    "reason": "It is wrong",
    "sessionId": "s",
    "planFile": "/plan.toml",
    "step": {"title": "More"},
    "maxCost": 100,
    "maxSteps": 100,
}


def commands_for(task, method, params, review_id):
    """Returns the commands that the daemon carries out for a call."""
    node = {"node_id": getattr(params, "node_id", None)}
    step = getattr(params, "step", None)
    if method in ("task/run", "queue/add"):
        tip = None if params.in_place else Base(tree="base", commit="c")
        run = Run(agent_timeout=1, max_steps=2, tip=tip, worktree=tip and "/worktree")
        start = runs.begin if method == "task/run" else partial(runs.enqueue, priority=0, after=[])
        return [partial(executors.assign_run, run=run, branch=tip and "branch", warnings=[]), start]
    if method == "task/resume":
        resume = runs.begin if task.run and runs.has_work(task) else controls.resume
        return [resume, runs.restore] if params.from_saved else [resume]
    if method == "task/land":
        request = partial(landings.request, ending=params.ending, target="main")
        return [request] if is_conducted(task) else [request, runs.begin]
    return [
        {
            "task/approve": requirements.approve,
            "task/accept": partial(verdicts.accept, **node),
            "task/answer": partial(controls.answer, text="So"),
            "task/rebase": partial(requirements.rebase, base=Base(tree="new")),
            "task/confirmReplan": step_edits.confirm_replan,
            "task/dismissReplan": step_edits.dismiss_replan,
            "task/confirmRepair": controls.confirm_repair,
            "task/dismissRepair": controls.dismiss_repair,
            "task/attach": partial(executors.attach_session, session_id="s"),
            "task/submitPlan": partial(requirements.submit_plan, plan=PLANS[1], review_id="r"),
            "task/submitNode": partial(submissions.submit, review_id=review_id, **node),
            "task/requestCompletion": partial(submissions.request_completion, review_id=review_id),
            "task/addStep": partial(step_edits.add, step=step),
            "task/editStep": partial(step_edits.edit, step=step, **node),
            "task/removeStep": partial(step_edits.remove, **node),
            "task/reworkNode": partial(submissions.rework, reason="Again", **node),
            "task/replan": step_edits.begin_replan,
            "task/addInvariant": partial(invariants.add, texts=["Keep it"]),
            "task/proposeRepair": partial(submissions.propose_repair, reason="Broken"),
            "task/pause": controls.pause,
            "queue/remove": runs.dequeue,
            "task/cancel": controls.cancel,
        }[method]
    ]


class Walk(Driven):
    """A task that agents, reviews, the conductor and a person move at random."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        super().__init__(planned=self.random.random() < 0.75)
        self.task.limits.revisions = 1

    def outcomes(self):
        """Yields each offered action with the task that it leads to. A refusal fails the test."""
        for action in actions_of(self.task):
            for node_id in action.node_ids or [None]:
                given = action.params | ({"nodeId": node_id} if node_id else {})
                if action.input_param:
                    given[action.input_param] = INPUTS[action.input_param]
                params = METHODS[action.method].params.model_validate(given)
                assert given.keys() <= params.model_dump().keys()
                commands = commands_for(self.task, action.method, params, next(self.ids))
                yield action, decide(self.task, commands, "human", NOW)[0]

    def work(self):
        """Takes the next proper step, as the agent, the reviewer or the conductor."""
        task, by = self.task, "waypost" if self.task.run else "agent"
        steps = [n for n in task.nodes if n.state == "running"] or plan_graph.ready(task.nodes)
        combination = task.internal.combination
        if task.replan and task.replan.state == "running":
            self.propose_replan()
            if self.random.random() < 0.5:
                self.do(controls.pause, "waypost", reason="escalated")
        elif is_conducted(task) and task.state == "complete" and runs.has_work(task):
            self.land()
        elif combination and is_conducted(task) and awaits_commit(task):
            tip = Base(tree=task.accepted_tree, commit="e")
            self.do(landings.update_branch, by, tip=tip, rebuilt={}, summary="Rebased")
        elif combination and not combination.is_in_worktree and not task.pending_reviews:
            self.do(landings.lay_out, by, review_id=next(self.ids))
        elif is_conducted(task) and awaits_commit(task):
            self.do(runs.commit, by, tip=Base(tree=task.accepted_tree, commit="d"))
        elif is_conducted(task) and not runs.has_work(task):
            self.do(runs.end, by)
        elif task.pending_reviews:
            self.verdict(self.random.choice(["pass", "pass", "revise", "needsUser"]))
        elif task.state == "planning":
            self.propose(self.random.choice(PLANS))
        elif steps:
            step = self.random.choice(steps)
            submit = partial(submissions.submit, review_id=next(self.ids))
            self.do(submit if step.state == "running" else submissions.start, by, node_id=step.id)
        else:
            self.do(submissions.request_completion, by, review_id=next(self.ids))

    def complete_on_a_branch(self):
        if self.task.planned:
            self.propose(self.random.choice(PLANS), by="human")
        for command in commands_for(self.task, "task/run", RunParams(), None):
            self.do(command)
        self.task.run.max_steps = 20
        while self.task.state != "complete":
            self.verdict("pass") if self.task.pending_reviews else self.work()
        self.do(runs.end, "waypost")

    def land(self):
        moved = Combination(
            onto=Base(tree="newer", commit="n", branch="main"),
            tip=self.task.run.tip.commit,
            fork="c",
            tree="combined",
            conflicts=self.random.choice([[], ["file"]]),
            earlier_base=self.task.base,
            new_commits=1,
            subjects=["Newer"],
        )
        url = "address" if self.task.landing.ending == "pr" else None
        steps = [
            partial(landings.combine, combination=moved, base=moved.onto),
            partial(landings.block, problem="Files are in the way."),
            partial(landings.finish, commit="d", url=url),
        ]
        self.do(self.random.choice(steps), "waypost")

    def propose_replan(self):
        pending = [node.id for node in plan_changes.pending(self.task)]
        replan = Replan(
            state="proposed",
            diff="+",
            steps=[*(StepEdit(id=id) for id in pending), StepEdit(title="Last")],
            replaces=pending,
            basis=plan_changes.digest(plan_changes.plan_in(self.task)),
        )
        self.do(step_edits.end_replan, "waypost", replan=replan, apply=False)

    def mishap(self):
        reason = self.random.choice(get_args(PauseReason))
        mishaps = [partial(controls.pause, reason=reason)] * 3
        mishaps += [runs.interrupt, runs.end, partial(requirements.edit, objective="Other")]
        if self.task.session_id:
            mishaps += [partial(later_words.set_waiting, waits=True)] * 4
        if self.task.pending_reviews:
            mishaps.append(partial(controls.pause, reason="decision"))
        if is_conducted(self.task):
            mishaps.append(partial(runs.wait, until=NOW + timedelta(hours=1)))
        self.do(self.random.choice(mishaps), "waypost")
        if self.task.run and (pending := plan_changes.pending(self.task)):
            self.do(runs.record_saved_ref, "waypost", ref="saved", node_id=pending[0].id)


def test_every_offered_action_is_accepted_and_no_wait_is_a_dead_end():
    codes, ids, commands = set(), set(), set()
    for seed in range(70):
        walk = Walk(seed)
        if seed >= 50:
            walk.complete_on_a_branch()
        for _ in range(45):
            standing, outcomes = standing_of(walk.task), list(walk.outcomes())
            ways_on = [standing_of(task) for action, task in outcomes if action.primary]
            if standing.needs_person or standing.code in AT_REST:
                assert any(after != standing for after in ways_on), (seed, standing)
            codes.add(standing.code)
            ids |= {action.id for action, _ in outcomes}
            commands |= {action.command for action, _ in outcomes}
            if standing.code == "cancelled":
                break
            luck = walk.random.random()
            if outcomes and luck < (0.7 if standing.needs_person else 0.25):
                weights = [0.05 if a.id == "cancel" else 1 + 3 * a.primary for a, _ in outcomes]
                walk.task = walk.random.choices(outcomes, weights)[0][1]
                continue
            with suppress(Refusal):
                walk.mishap() if luck > 0.92 else walk.work()
    assert (codes, ids) == (set(CODES), set(ACTIONS))
    for command in commands:
        parse(command, whole=True)


def test_the_manual_lists_every_code_and_action():
    page = (Path(__file__).parents[3] / "docs/protocol.md").read_text("utf-8")
    assert [
        name for name in (*CODES, *session_standing.CODES, *ACTIONS) if f"`{name}`" not in page
    ] == []


def primary(task):
    return [action.title for action in actions_of(task) if action.primary]


def test_a_question_can_be_accepted_answered_or_sent_back():
    driven = Driven()
    driven.submit()
    task = driven.verdict("needsUser")
    assert (standing_of(task).code, standing_of(task).detail) == ("decision", "So.")
    assert primary(task) == ["Accept as it is", "Answer", "Send back"]
    assert actions_of(task)[0].params == {"taskId": "t", "revision": task.revision}


def test_a_moved_history_is_offered_a_new_base_even_after_an_objection():
    driven = Driven()
    driven.submit()
    driven.verdict("revise")
    driven.submit()
    task = driven.do(controls.pause, "waypost", reason="decision")
    assert primary(task) == ["Count changes from the present commit"]
    assert "Resume, after switching back" in [action.title for action in actions_of(task)]


def test_each_step_that_can_be_accepted_is_named():
    driven = Driven(planned=True)
    driven.propose(PLANS[2], "human")
    for id in "ac":
        driven.submit(id)
        driven.verdict("revise")
    accepts = [action for action in actions_of(driven.task) if action.id == "accept"]
    assert [action.title for action in accepts] == ["Accept “a” as it is", "Accept “c” as it is"]
    assert accepts[1].command == "waypost task accept t --step c"


@pytest.mark.parametrize(("cost", "needed"), [(2, "maxCost"), (0.5, None)])
def test_a_resume_asks_for_the_limit_that_is_reached(cost, needed):
    driven = Driven()
    driven.do(budgets.set_limits, given=Budget(max_cost=1))
    driven.do(verdicts.spend, usage=Usage(cost_usd=cost))
    task = driven.do(controls.pause, "waypost", reason="budget")
    assert actions_of(task)[0].input_param == needed


def test_a_proposed_replan_comes_before_the_ways_to_start():
    walk = Walk(seed=1)
    walk.task.reviewer = "model"
    walk.propose(PLANS[1], "human")
    assert primary(walk.task) == ["Have an agent do it", "Have your own work reviewed"]
    walk.do(step_edits.begin_replan)
    walk.propose_replan()
    assert primary(walk.task) == ["Apply", "Dismiss"]


def test_a_pause_that_lifts_by_itself_needs_nobody():
    driven = Driven()
    driven.do(executors.assign_run, run=Run(agent_timeout=1, max_steps=1), branch=None, warnings=[])
    driven.do(runs.begin)
    driven.do(controls.pause, "waypost", reason="reviewFault")
    standing = standing_of(driven.do(runs.wait, "waypost", until=NOW))
    assert (standing.code, standing.needs_person) == ("usageLimit", False)


def test_a_long_plan_has_no_more_actions_than_a_short_one():
    counts = set()
    for size in (3, 1000):
        driven = Driven(planned=True)
        driven.propose(plan(*({"id": f"s{n}"} for n in range(size))), "human")
        counts.add(len(actions_of(driven.task)))
    assert len(counts) == 1
