"""Judges a check that fails in a step after a red one, where the awaited tests may still fail."""

from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.old_failures import Comparison
from waypost_server.reviews.red import load_errors, trees
from waypost_server.reviews.red.load_errors import failures


async def excuse(
    context: Context, result: CheckRun, before: CheckRun, found: Comparison
) -> list[str] | None:
    """Returns the awaited failures, or None if there are none, and corrects `found` for them.

    Tests that do not load hide others, and may end the whole run. So what is new is then taken
    from runs without them.
    """
    spec, output = context.spec, context.runner.output
    recorded = [a.failed[result.check.run] for a in spec.awaited if result.check.run in a.failed]
    if not recorded or result.status != "failed":
        return None
    awaited = await trees.written_in(context, spec.awaited)
    names = {name for each in recorded for name in each}
    still = sorted(n for n in failures(result) if n in names or awaited.named_by(n))
    found.new_tests = [each for each in found.new_tests if not awaited.named_by(each.test)]
    if load_errors.did_not_load(before, await output(before)):
        now, purpose = result, "without the tests that are to fail"
        if load_errors.did_not_load(result, await output(result)):
            tree = await trees.without(context, context.tree, spec.awaited)
            now = await trees.run_on(context, result, tree, purpose)
        found.new_tests, found.new_others = [], []
        if now.status != "passed":
            base = await trees.without(context, spec.base, spec.awaited)
            then = await trees.run_on(context, result, base, f"on the base, {purpose}")
            found.new_others = trees.broken(now, then, awaited)
    names_nothing = not failures(result) and before.status == "failed"
    return still if still or names_nothing else None
