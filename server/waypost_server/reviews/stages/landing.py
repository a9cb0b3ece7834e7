"""Tells what, in a landing's review, is for the person to decide and not for the agent to mend.

That is a failure which is not new, and a landing of which no work is left.
"""

from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker
from waypost_server.reviews.old_failures import compare
from waypost_server.tasks import landing_status
from waypost_server.tasks.combination import Combination
from waypost_server.tasks.commands.runs import tip_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import listed

RULE = "landingNeedsPerson"


def applies(context: Context) -> bool:
    return context.spec.task is not None and landing_status.has_begun(context.spec.task)


async def run(context: Context, evidence: Evidence) -> Evidence:
    task = context.spec.task
    assert isinstance(task, TaskRecord)
    combination = task.internal.combination
    message = combination and await _for_the_person(context, task, combination, evidence)
    return Evidence([blocker(RULE, message)] if message else [])


async def _for_the_person(
    context: Context, task: TaskRecord, combination: Combination, evidence: Evidence
) -> str | None:
    target = combination.onto.branch
    if context.tree == combination.onto.tree:
        return f"Nothing is left to land: the agent has kept {target}'s side throughout."
    failed = [each for each in evidence.checks if each.status == "failed" and not each.tolerated]
    if not failed or context.tree != combination.tree:  # then the agent has been at it
        return None
    accepted = tip_of(task)[1]
    if task.internal.was_overruled and all([await _is_as_on(context, r, accepted) for r in failed]):
        commands = listed([f"`{result.check.run}`" for result in failed])
        return f"The work fails {commands}, as it did when you accepted it."
    names: list[str] = []
    for result in failed:
        if not (own := await _failures_of_target(context, result, combination.earlier_base.tree)):
            return None
        names += own
    return f"{target} fails by itself, without this work: {listed(names)}."


async def _failures_of_target(context: Context, result: CheckRun, start: str) -> list[str]:
    """Names the check's failures, if the target has them all and had none at the task's `start`.

    What failed then is what the task has mended, so its return is a new failure.
    """
    on_target = compare(result, await context.run_on_base(result.check))
    if not on_target.is_all_old:
        return []
    earlier = compare(result, await _result_on(context, result, start))
    return [] if earlier.old or earlier.doubts else on_target.old


async def _is_as_on(context: Context, result: CheckRun, tree: str) -> bool:
    before = await _result_on(context, result, tree)
    return before.status == "failed" and not compare(result, before).new


async def _result_on(context: Context, result: CheckRun, tree: str) -> CheckRun:
    known = await context.runner.cached_result(result.check, tree)
    return known or await context.run_in_copy(result.check, tree)
