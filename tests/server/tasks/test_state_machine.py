"""Any commands in any order, from anyone, with verdicts that arrive late."""

from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.support.lifecycle import Driven, plan
from waypost_protocol.errors import Refusal
from waypost_server.tasks import plan_graph
from waypost_server.tasks.commands import controls, requirements, runs, submissions, verdicts
from waypost_server.tasks.lifecycle import replay

NODES = st.sampled_from([None, "a", "b", "c"])
ACTORS = st.sampled_from(["human", "agent"])
PLANS = st.sampled_from(
    [
        plan({"id": "a"}),
        plan({"id": "a"}, {"id": "b", "check": "more"}),
        plan({"id": "a", "scope": ["a/*"]}, {"id": "c", "scope": ["c/*"], "depends_on": []}),
    ]
)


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
            self.driven.do(command, by, **arguments)
        except Refusal:
            assert self.driven.task == before
        for pending in self.driven.task.pending_reviews:
            self.begun.setdefault(pending.id, self.driven.review(pending))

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
            self.driven.do(verdicts.conclude, "waypost", review=review)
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


def test_the_lifecycle():
    Lifecycle.TestCase.settings = settings(max_examples=150, stateful_step_count=40)
    Lifecycle.TestCase().runTest()
    assert Lifecycle.completions > 50
