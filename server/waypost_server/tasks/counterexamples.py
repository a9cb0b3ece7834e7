"""What a task remembers of its reviewer's counterexamples, until the work is accepted. Pure."""

from waypost_protocol.reviews import CommandRun, Review
from waypost_protocol.tasks import Node, Task
from waypost_server.tasks.record import Counterexample, TaskRecord

MAX_PER_STEP = 3


def remember(task: TaskRecord, review: Review) -> None:
    """Adds the review's counterexample, in place of an earlier run of the same command."""
    if not (run := review.counterexample):
        return
    step = review.node_id if review.kind == "node" else None
    known = task.internal.counterexamples
    own = [each for each in known if each.step == step and each.run.command != run.command]
    own.append(Counterexample(step=step, run=run))
    task.internal.counterexamples = [*(e for e in known if e.step != step), *own[-MAX_PER_STEP:]]


def forget(task: TaskRecord, accepted: Node | None) -> None:
    """Forgets those of a step that is accepted, or all once the whole work is."""
    step = accepted.id if accepted and task.planned else None
    task.internal.counterexamples = [
        each for each in task.internal.counterexamples if step and each.step != step
    ]


def recall(task: Task, steps: set[str | None]) -> list[CommandRun]:
    """Returns the latest against these steps, oldest first. None stands for the whole work."""
    known = task.internal.counterexamples if isinstance(task, TaskRecord) else []
    return list({e.run.command: e.run for e in known if e.step in steps}.values())[-MAX_PER_STEP:]
