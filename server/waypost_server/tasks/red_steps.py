"""Steps that add failing tests, which later steps must turn green: what a task keeps of them. Pure.

Only trees and the names of failures are kept. `reviews/red/` reads the tests from those trees.
"""

import re
from collections.abc import Sequence

from waypost_protocol.plans import Work
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Node, Task
from waypost_server import runners
from waypost_server.tasks.plan_graph import with_descendants
from waypost_server.tasks.record import RedAttempt, TaskRecord
from waypost_server.text import bullets

MAX_NAMED = 20

FOR_RED_STEP = """\
Add or change tests so that they fail now, and will pass once the work is done. Do not do that \
work: a later step does, and may not edit your tests. A test may import a name that does not exist \
yet, or you may add an empty stub for it. All that passed before must still pass, and a skipped \
test does not count."""
FOR_REOPENED_STEP = "Where the code for a test is already there, that test may pass."
FOR_LATER_STEP = """\
An earlier step added tests that fail on purpose. By the end of the task they must run and pass, \
so make those pass that belong to your step. Do not edit, rename, skip or remove them, or their \
cases. You may add other tests. If one is wrong, leave it, and say why."""
IF_THE_USER_ASKED = "Only where the user has since asked for such an edit, make it."


def is_red(step: Work | None) -> bool:
    return step is not None and step.expect == "red"


def remember(task: TaskRecord, step: Node, review: Review) -> None:
    """Keeps what a review saw of a red step, whatever its verdict, since a person may accept it."""
    assert review.base
    assert review.tree
    expected = ((result.check.run, result.expected_failures) for result in review.checks)
    latest = RedAttempt(
        step=step.id,
        base=review.base,
        tree=review.tree,
        failed={run: names for run, names in expected if names is not None},
        passed=review.verdict == "pass",
    )
    kept = [
        each
        for each in task.internal.red_attempts
        if each.step != step.id or (each.passed and each.base != review.base)
    ]
    task.internal.red_attempts = [*kept, latest]


def binding(task: Task) -> list[RedAttempt]:
    """Returns the attempts whose tests others must keep, oldest first. Reopening lifts that."""
    passed = {node.id for node in task.nodes if is_red(node) and node.state == "passed"}
    return [each for each in _attempts(task) if each.step in passed and not each.is_lifted]


def lift(task: Task) -> None:
    """Frees the tests of the red steps that a repair leaves as they are. They have passed."""
    for attempt in binding(task):
        attempt.is_lifted = True


def note_persons_words(task: Task) -> None:
    for attempt in binding(task):
        attempt.person_spoke = True


def passed_before(task: Task, step: Node) -> list[RedAttempt]:
    """Returns the attempts that were accepted before the step was reopened."""
    attempts = (each for each in _attempts(task) if each.step == step.id)
    return [each for each in attempts if each.passed and each.base != step.base]


def notice(task: Task, node: Node) -> str:
    """Returns what the step's agent has to know of such tests."""
    if is_red(node):
        return f"{FOR_RED_STEP} {FOR_REOPENED_STEP}" if passed_before(task, node) else FOR_RED_STEP
    if not (attempts := binding(task)):
        return ""
    names = sorted(_failures(attempts))
    more = [f"and {len(names) - MAX_NAMED} more"] * (len(names) > MAX_NAMED)
    unless = f" {IF_THE_USER_ASKED}" * any(each.person_spoke for each in attempts)
    return f"{FOR_LATER_STEP}{unless}\n\n{bullets([*names[:MAX_NAMED], *more])}"


def lost_in(task: Task, steps: Sequence[Node]) -> str | None:
    """Says which red step these new steps would undo, of those that only a person may."""
    new = {step.id: step for step in steps}
    for old in filter(is_red, task.nodes):
        step = new.get(old.id)
        if old.state == "passed" and (not step or step.state != "passed"):
            return f"step {old.id!r} has added its failing tests, and only a person can reopen it."
        if old.from_person and not is_red(step):
            return f'the user\'s step {old.id!r} has to stay, with expect = "red".'
    return None


def reopened_with(task: Task, step: Node) -> str | None:
    """Returns a red step whose tests would be free to edit again if this step were reworked."""
    affected = with_descendants(task.nodes, [step.id])
    return next((each.step for each in binding(task) if each.step in affected), None)


def fails_hook(task: Task, step: Node | None, output: str) -> bool:
    """Whether a git hook rejects a step for tests that are meant to fail: no agent can mend it."""
    if not step or all(node.state == "passed" for node in task.nodes):
        return False
    if not (attempts := binding(task)):
        return False
    names = _failures(attempts)
    # A linter names a test's file too, so only a runner's own report counts, or one test's name.
    results = runners.read_results("\n".join(line.strip() for line in output.splitlines()))
    if not results or not results.failed:
        return any("::" in name and name in output for name in names)
    # The hook may use another runner than the check, which spells the path to a test otherwise.
    return is_red(step) or {*map(_own_name, results.failing)} <= {*map(_own_name, names)}


def _failures(attempts: Sequence[RedAttempt]) -> set[str]:
    return {name for each in attempts for run in each.failed.values() for name in run}


def _own_name(test: str) -> str:
    return re.split(r"::|[./]| > ", test.removesuffix(".py"))[-1]


def _attempts(task: Task) -> list[RedAttempt]:
    return task.internal.red_attempts if isinstance(task, TaskRecord) else []
