"""What a task remembers of its earlier reviews' tests, to hold later attempts against it. Pure."""

from collections.abc import Collection

from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.tasks import red_steps
from waypost_server.tasks.record import Attempt, TaskRecord

MAX_ATTEMPTS = 20
MAX_FAILED_TESTS = 100
"""For each check of an attempt."""


def remember(task: TaskRecord, review: Review) -> None:
    """Adds a review's test results. Of earlier reviews, only the failures are still wanted."""
    step = next((node for node in task.nodes if node.id == review.node_id), None)
    if step and red_steps.is_red(step):
        red_steps.remember(task, step, review)
        return
    results = [(result.check.run, result.tests) for result in review.checks if result.tests]
    if not results or not review.base or not review.tree:
        return
    latest = Attempt(
        step=review.node_id if review.kind == "node" else None,
        base=review.base,
        tree=review.tree,
        failed={run: tests.failing[:MAX_FAILED_TESTS] for run, tests in results if tests.failing},
        ran={run: tests.passed + tests.failed for run, tests in results if tests.complete},
        skipped={run: tests.skipped for run, tests in results},
    )
    earlier = [a for a in task.internal.attempts if a.failed and a != latest]
    task.internal.attempts = [*earlier, latest][-MAX_ATTEMPTS:]


def forget(task: TaskRecord, steps: Collection[str] | None = None) -> None:
    """Forgets the attempts at these steps and at the whole, or else all of them."""
    kept = (a for a in task.internal.attempts if steps is not None and a.step not in (None, *steps))
    task.internal.attempts = list(kept)


def recall(task: Task | None, step: str | None) -> list[Attempt]:
    """Returns the attempts at this step, oldest first. The whole answers for all of its steps."""
    if not isinstance(task, TaskRecord):
        return []
    steps = {step} if step else {None, *(node.id for node in task.nodes)}
    return [attempt for attempt in task.internal.attempts if attempt.step in steps]
