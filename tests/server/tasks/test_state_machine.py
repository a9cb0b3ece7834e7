"""Any commands in any order, from people, agents and the conductor, with late verdicts."""

from collections import Counter
from contextlib import suppress
from functools import partial

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.lifecycle import NOW, Driven, plan
from waypost_protocol.base import Usage
from waypost_protocol.budgets import Budget, Spent
from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Lane, Run
from waypost_server.execution.conducted import step_scheduling
from waypost_server.tasks import budgets, plan_graph
from waypost_server.tasks.commands import (
    controls,
    corrections,
    executors,
    notes,
    requirements,
    runs,
    submissions,
    talk,
    verdicts,
)
from waypost_server.tasks.lifecycle import awaits_commit, is_conducted, node_named, replay

NODES = st.sampled_from([None, "a", "b", "c"])
ACTORS = st.sampled_from(["human", "agent"])
ONE = plan({"id": "a"})
IN_TURN = plan({"id": "a"}, {"id": "b", "check": "more"})
APART = plan({"id": "a", "scope": ["a/*"]}, {"id": "c", "scope": ["c/*"], "depends_on": []})
PLANS = st.sampled_from([ONE, IN_TURN, APART])
# A plan, whether the run is in place, and how many steps it takes at once.
RUNS = [(APART, False, 2), (IN_TURN, False, 1), (None, False, 1), (ONE, True, 1), (None, True, 1)]
ENDINGS = st.sampled_from(["submit", "submit", "fail", "suspend", "ask"])


class Lifecycle(RuleBasedStateMachine):
    completions = 0

    @initialize(planned=st.booleans())
    def create(self, planned):
        self.driven = Driven(planned)
        self.begun = {}
        self.verdicts = {}

    def attempt(self, command, by="human", **arguments):
        before = self.driven.task.model_copy(deep=True)
        try:
            self.driven.do(partial(self.whole_change, partial(command, **arguments)), by)
        except Refusal:
            assert self.driven.task == before
        for pending in self.driven.task.pending_reviews:
            self.begun.setdefault(pending.id, self.driven.review(pending))

    def whole_change(self, command, draft):
        """Ends the command as the daemon ends every change."""
        enforce = partial(budgets.enforce, spent_before=self.driven.task.spent, today=Spent())
        for each in (command, enforce):
            draft.targets = {draft.task.state}
            each(draft)
            assert draft.task.state in draft.targets
        draft.targets = {draft.task.state}

    def next_id(self):
        return next(self.driven.ids)

    @rule(plan=PLANS, by=ACTORS)
    def propose(self, plan, by):
        self.attempt(requirements.submit_plan, by, plan=plan, review_id=self.next_id())

    @rule(node=NODES, worker=st.sampled_from([None, "w"]))
    def start(self, node, worker):
        self.attempt(submissions.start, "agent", node_id=node, worker=worker)

    @rule(node=NODES)
    def submit(self, node):
        self.attempt(submissions.submit, "agent", node_id=node, review_id=self.next_id())

    @precondition(lambda self: self.begun)
    @rule(data=st.data(), verdict=st.sampled_from(["pass", "revise", "needsUser"]))
    def any_verdict(self, data, verdict):
        self.conclude(data.draw(st.sampled_from(sorted(self.begun))), verdict)

    @rule(steps=st.integers(1, 6))
    def make_headway(self, steps):
        """Random commands seldom get far, so this takes the next proper steps."""
        for _ in range(steps):
            task = self.driven.task
            if task.pending_reviews:
                self.conclude(task.pending_reviews[0].id, "pass")
            elif task.state == "awaitingApproval":
                self.attempt(requirements.approve)
            elif open := [n for n in task.nodes if n.state == "running"] or plan_graph.ready(
                task.nodes
            ):
                self.submit(open[0].id)
            else:
                self.attempt(submissions.request_completion, "agent", review_id=self.next_id())

    def conclude(self, id, verdict):
        review = self.begun[id].model_copy(update={"verdict": verdict, "summary": "So."})
        with suppress(Refusal):
            conclude = partial(verdicts.apply_verdict, review=review)
            self.driven.do(partial(self.whole_change, conclude), "waypost")
            assert id not in self.verdicts, "one review gave two verdicts"
            self.verdicts[id] = review

    @rule(node=NODES, by=ACTORS)
    def rework(self, node, by):
        self.attempt(submissions.rework, by, node_id=node, reason="Again")

    @rule(node=NODES)
    def accept(self, node):
        self.attempt(verdicts.accept, node_id=node)

    @rule()
    def edit(self):
        self.attempt(requirements.edit, objective="Changed")

    @rule(node=NODES, confirm=st.booleans())
    def tell(self, node, confirm):
        self.attempt(talk.tell, text=f"Note {self.next_id()}", node_id=node, confirm=confirm)

    @rule(name=st.sampled_from(["one", "two"]), of_checks=st.booleans())
    def correct(self, name, of_checks):
        if of_checks:
            self.attempt(
                corrections.change_checks, checks=[Check(run=name)], review_id=self.next_id
            )
        else:
            self.attempt(corrections.change_reviewer, reviewer=name, review_id=self.next_id)

    @rule()
    def repair(self):
        self.attempt(submissions.propose_repair, "agent", reason="Broken")
        self.attempt(controls.confirm_repair)

    @rule(
        command=st.sampled_from(
            [requirements.approve, controls.pause, controls.resume, controls.resume, runs.interrupt]
        )
    )
    def control(self, command):
        self.attempt(command)

    @precondition(lambda self: len(self.driven.log) > 30)
    @rule()
    def cancel(self):
        self.attempt(controls.cancel)

    @invariant()
    def nothing_completes_without_a_review_of_the_current_version(self):
        task = self.driven.task
        if task.state != "complete":
            return
        Lifecycle.completions += 1
        review = self.verdicts[task.acceptance.review_id]
        assert review.kind == "completion"
        assert review.verdict == "pass" or task.acceptance.by == "human"
        assert review.requirements_version == task.requirements_version
        assert review.plan_version == task.plan_version
        assert all(node.state == "passed" for node in task.nodes)

    @invariant()
    def a_node_passes_only_by_a_review_of_its_current_attempt(self):
        nodes = {node.id: node for node in self.driven.task.nodes}
        for node in (node for node in nodes.values() if node.state == "passed"):
            review = self.verdicts[node.acceptance.review_id]
            assert (review.node_id, review.attempt) == (node.id, node.attempt)
            assert review.verdict == "pass" or node.acceptance.by == "human"
            assert all(nodes[parent].state == "passed" for parent in node.depends_on)

    def teardown(self):
        if hasattr(self, "driven"):
            assert replay(self.driven.log) == self.driven.task


def allow_one_revision(draft):
    draft.task.limits.revisions = 1
    draft.record("limited", "One revision")


def hand_in(draft, submit, shown, node_id, attempt):
    notes.mark_heard(draft, shown, node_id)
    submit(draft, node_id=node_id, attempt=attempt)
    notes.hand_on(draft)


class ConductedLifecycle(Lifecycle):
    """Adds the conductor, which acts on a task that may have moved on since it looked."""

    reached = Counter()

    @initialize(setup=st.sampled_from(RUNS), passes=st.sampled_from([6, 4, 2]))
    def create(self, setup, passes):
        plan, in_place, parallel = setup
        self.driven, self.begun, self.verdicts, self.started = Driven(bool(plan)), {}, {}, []
        self.shown = {}
        self.attempt(allow_one_revision)
        if plan:
            self.propose(plan, "human")
        self.give_to_conductor(in_place, parallel)
        self.conduct([("submit", "pass")] * passes)

    @rule(in_place=st.booleans(), parallel=st.integers(1, 2))
    def give_to_conductor(self, in_place, parallel):
        tip = None if in_place else Base(tree="base", commit="c")
        run = Run(agent_timeout=1, max_steps=4, tip=tip, parallel=parallel if tip else 1)
        self.attempt(executors.assign_run, run=run, branch=tip and "branch", warnings=[])

    @rule()
    def give_to_session(self):
        self.attempt(executors.attach_session, session_id="s")

    @precondition(lambda self: self.driven.task.run)
    @rule(
        fates=st.lists(
            st.tuples(ENDINGS, st.sampled_from(["pass", "pass", "revise"])), min_size=3, max_size=12
        )
    )
    def conduct(self, fates):
        """Takes the next proper steps, in the order of the run loop."""
        for ending, verdict in fates:
            task = self.driven.task
            running = [
                n for n in task.nodes if n.state == "running" and not (n.lane and n.lane.done)
            ]
            if task.pause and (failed := step_scheduling.given_up(task)):
                self.attempt(runs.record_saved_ref, "waypost", ref="refs/saved", node_id=failed.id)
                self.attempt(runs.vacate, "waypost", node_id=failed.id)
            elif not runs.has_work(task):
                self.attempt(runs.end, "waypost")
                self.attempt(controls.resume if task.pause else requirements.approve)
                self.attempt(runs.restore)
            elif not task.run.active:
                self.attempt(runs.begin, "waypost")
            elif task.state == "planning":
                self.propose(plan({"id": "a"}), "agent")
            elif task.state == "active" and awaits_commit(task):
                self.attempt(runs.commit, "waypost", tip=Base(tree=task.accepted_tree, commit="d"))
            elif task.state == "active" and (id := step_scheduling.to_evict(task)):
                self.attempt(runs.vacate, "waypost", node_id=id)
            elif task.state == "active" and (node := step_scheduling.to_combine(task)):
                ids = {"node_id": node.id, "attempt": node.attempt}
                self.attempt(runs.combine, "waypost", **ids, onto=task.run.tip, beside=[])
                self.end_attempt((node.id, node.attempt), "submit")
            elif not awaits_commit(task) and (start := step_scheduling.next_start(task)):
                self.start_attempt(*start)
            elif running:
                self.end_attempt((running[0].id, running[0].attempt), ending)
            elif task.pending_reviews:
                self.conclude(task.pending_reviews[0].id, verdict)
            elif task.objection and task.objection.tree:
                self.attempt(runs.add_finishing_step, "waypost")
            else:
                self.attempt(submissions.request_completion, "waypost", review_id=self.next_id())

    def start_attempt(self, node, in_lane):
        task = self.driven.task
        lane = Lane(number=step_scheduling.free_lane(task), base=task.run.tip) if in_lane else None
        self.attempt(runs.start, "waypost", node_id=node.id, lane=node.lane or lane)
        if self.driven.task.revision != task.revision:
            node = node_named(self.driven.task, node.id)
            self.started.append((node.id, node.attempt))
            self.shown[node.id, node.attempt] = notes.unheard(task)

    @precondition(lambda self: self.started and self.driven.task.run)
    @rule(data=st.data(), how=ENDINGS)
    def any_attempt_ends(self, data, how):
        self.end_attempt(data.draw(st.sampled_from(self.started)), how)

    def end_attempt(self, started, how):
        before = self.driven.task
        command = {
            "submit": partial(runs.submit, review_id=self.next_id(), report=None),
            "fail": partial(runs.fail_attempt, failure="It crashed."),
            "suspend": partial(runs.suspend, why="A usage limit."),
            "ask": partial(talk.ask, question="Which?"),
        }[how]
        if how == "submit" and runs.is_running(before, *started):
            command = partial(hand_in, submit=command, shown=self.shown[started])
        self.attempt(command, "waypost", node_id=started[0], attempt=started[1])
        if not runs.is_running(before, *started):
            assert self.driven.task.nodes == before.nodes, "an attempt that was over counted"

    @precondition(lambda self: self.driven.task.run)
    @rule(
        command=st.sampled_from(
            [
                runs.cut_off,
                runs.end,
                runs.restore,
                partial(runs.record_saved_ref, ref="refs/saved", node_id="a"),
                partial(runs.set_limits, max_steps=9, agent_timeout=None),
                partial(runs.record_direction_check, summary="So.", replan=True),
                partial(verdicts.spend, usage=Usage(cost_usd=1)),
                partial(budgets.set_limits, given=Budget(max_cost=1)),
            ]
        )
    )
    def mishap(self, command):
        self.attempt(command, "waypost")

    @precondition(lambda self: self.driven.task.run)
    @rule(leaves=st.booleans())
    def join_the_queue(self, leaves):
        for command in [runs.end, partial(runs.enqueue, priority=0, after=[])] + [
            runs.dequeue
        ] * leaves:
            self.attempt(command)

    @precondition(lambda self: self.driven.task.run)
    @rule(ends=st.booleans())
    def meet_a_usage_limit(self, ends):
        for command in [partial(runs.wait, until=NOW)] + [runs.stop_waiting] * ends:
            self.attempt(command, "waypost")

    @invariant()
    def no_note_and_no_question_is_passed_over(self):
        task = self.driven.task
        if task.state == "complete" and task.run and task.acceptance.by == "review":
            assert not task.internal.unheard
        if task.state != "cancelled" and task.internal.questions:
            assert "Which?" in task.pause.message

    @invariant()
    def a_task_has_one_executor(self):
        assert not (self.driven.task.run and self.driven.task.session_id)

    @invariant()
    def what_completes_on_a_branch_is_what_is_committed(self):
        task = self.driven.task
        if task.state == "complete" and task.branch:
            assert task.run.tip.tree == task.acceptance.tree

    @invariant()
    def no_run_idles_at_a_limit(self):
        task = self.driven.task
        if is_conducted(task) and task.state == "active" and not awaits_commit(task):
            left = [node for node in task.nodes if node.state != "passed"]
            if left and not step_scheduling.under_way(task):
                assert not budgets.limit_reached(task, Spent(), NOW)

    def teardown(self):
        super().teardown()
        if hasattr(self, "driven"):
            self.reached.update(event.kind.removeprefix("task/") for event in self.driven.log)


def test_the_lifecycle_under_the_conductor():
    ConductedLifecycle.TestCase.settings = settings(max_examples=100, stateful_step_count=40)
    ConductedLifecycle.TestCase().runTest()
    assert not {
        *("assigned", "attached", "runStarted", "runEnded", "laneDone", "combined", "committed"),
        *("attemptFailed", "attemptSuspended", "waiting", "waited", "steered", "shelved"),
        *("vacated", "restoring", "queued", "dequeued", "limited"),
    }.difference(ConductedLifecycle.reached)


def test_the_lifecycle():
    Lifecycle.completions = 0
    Lifecycle.TestCase.settings = settings(max_examples=150, stateful_step_count=40)
    Lifecycle.TestCase().runTest()
    assert Lifecycle.completions > 50
