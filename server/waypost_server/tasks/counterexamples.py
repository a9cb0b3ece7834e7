"""What a task remembers of its reviewer's counterexamples, until the work is accepted. Pure."""

from waypost_protocol.reviews import CommandRun, Review
from waypost_protocol.tasks import Node, Task
from waypost_server.tasks import run_text
from waypost_server.tasks.commands import later_words
from waypost_server.tasks.record import Counterexample, TaskRecord

RULE = "counterexampleUnchanged"
MAX_PER_STEP = 3


def remember(task: TaskRecord, review: Review) -> None:
    """Drops those that the review withdraws, and adds its own in place of an earlier run."""
    known = [each for each in task.internal.counterexamples if not withdraws(review, each.run)]
    task.internal.counterexamples = known
    if not (run := review.counterexample):
        return
    step = review.node_id if review.kind == "node" else None
    heard = later_words.count(task) - len(task.internal.unheard)
    own = [each for each in known if each.step == step and each.run.command != run.command]
    own.append(Counterexample(step=step, run=run, words_heard=heard))
    task.internal.counterexamples = [*(e for e in known if e.step != step), *own[-MAX_PER_STEP:]]


def withdraws(review: Review, run: CommandRun) -> bool:
    """Whether the reviewer or a person let it pass there that this command gives the same."""
    excused = (f.evidence or "" for f in review.findings if f.rule == RULE and f.waived)
    return any(run_text.is_about(evidence, run.command) for evidence in excused)


def forget(task: TaskRecord, accepted: Node | None) -> None:
    """Forgets those of a step that is accepted, or with no step all of them."""
    step = accepted.id if accepted and task.planned else None
    task.internal.counterexamples = [
        each for each in task.internal.counterexamples if step and each.step != step
    ]


def recall(task: Task, steps: set[str | None]) -> list[Counterexample]:
    """Returns the latest against these steps, oldest first. None stands for the whole work."""
    known = task.internal.counterexamples if isinstance(task, TaskRecord) else []
    return list({e.run.command: e for e in known if e.step in steps}.values())[-MAX_PER_STEP:]


def still_binds(counterexample: Counterexample, task: Task | None) -> bool:
    """Whether the person has said nothing since, which might make its result the right one."""
    return not task or later_words.count(task) <= counterexample.words_heard
