"""A task driven through the pure lifecycle, with the log that it leaves."""

import itertools
from datetime import UTC, datetime
from functools import partial

from waypost_protocol.checks import Check
from waypost_protocol.plans import Plan
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Base, Task
from waypost_server.tasks.commands import requirements, submissions, verdicts
from waypost_server.tasks.lifecycle import decide, node_named

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def plan(*steps):
    return Plan.model_validate({"steps": [{"title": s["id"], **s} for s in steps]})


class Driven:
    def __init__(self, planned=False):
        self.log = []
        self.ids = (f"r-{n}" for n in itertools.count())
        self.task = Task(
            id="t",
            objective="Do it",
            state="planning",
            revision=0,
            cwd="/repo",
            repository="/repo/.git",
            created_at=NOW,
            updated_at=NOW,
            planned=planned,
            base=Base(tree="base"),
            checks=[Check(run="test")],
        )
        self.do(requirements.create, checklist=[])

    def do(self, command, by="human", **arguments):
        self.task, events = decide(self.task, [partial(command, **arguments)], by, NOW)
        self.log += events
        return self.task

    def propose(self, plan, by="agent"):
        return self.do(requirements.submit_plan, by, plan=plan, review_id=next(self.ids))

    def submit(self, node_id=None):
        return self.do(submissions.submit, "agent", node_id=node_id, review_id=next(self.ids))

    def complete(self):
        return self.do(submissions.request_completion, "agent", review_id=next(self.ids))

    def review(self, pending=None):
        """As the scheduler would begin it: bound to the task as it is now."""
        task, pending = self.task, pending or self.task.pending_reviews[0]
        return Review(
            id=pending.id,
            kind=pending.kind,
            cwd=task.cwd,
            repository=task.repository,
            node_id=pending.node_id,
            attempt=node_named(task, pending.node_id).attempt if pending.node_id else None,
            requirements_version=task.requirements_version,
            plan_version=task.plan_version,
            tree=None if pending.kind == "plan" else f"tree-{pending.id}",
            started_at=NOW,
        )

    def verdict(self, verdict, review=None):
        review = (review or self.review()).model_copy(update={"verdict": verdict, "summary": "So."})
        return self.do(verdicts.apply_verdict, "waypost", review=review)

    def finish(self, *node_ids):
        for node_id in node_ids:
            self.submit(node_id)
            self.verdict("pass")

    @property
    def states(self):
        return {node.id: node.state for node in self.task.nodes}
