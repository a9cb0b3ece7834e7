"""The stage that tries new tests on the base, and notes it when they pass there too."""

import asyncio
from pathlib import PurePosixPath

from waypost_server import runners
from waypost_server.reviews.check_results import CheckRun, failing_tests, names_all_failures
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, note
from waypost_server.reviews.forced_failures import with_forced_failures
from waypost_server.reviews.integrity import FileChange
from waypost_server.reviews.locate_tests import Location, bare_name, locations_in
from waypost_server.reviews.mixed_trees import MixedTrees

MAX_SECONDS = 120
MESSAGE = "The new tests pass on the old code too, so they do not show that it changed."


def applies(context: Context) -> bool:
    """Whether source changed and tests were only added. Edited ones are the cross-check's."""
    change_set = context.change_set
    return bool(change_set.tests and change_set.having("source") and not change_set.edits_tests)


async def run(context: Context, evidence: Evidence) -> Evidence:
    files = context.change_set.tests
    added = await asyncio.to_thread(lambda: {f: tests for f in files if (tests := _new_tests(f))})
    for result in evidence.passing_checks if added else ():
        check, mixed = result.check, MixedTrees(context, result)
        if not result.tests and not runners.runs_tests(check.run):
            continue
        summary = f"Running `{check.run}` on the base, with the new tests"
        await context.progress.emit("crossCheck", summary, check.timeout)
        tree = await mixed.old_code_with_new_tests()
        on_base = await mixed.run(tree, new_tests=True)
        if mixed.passes(on_base) and await _check_runs_them(mixed, tree, on_base, added):
            path = next(iter(added)).path
            return Evidence(waivable=[note("newTestsPassOnBase", MESSAGE, path=path)])
    return Evidence()


def _new_tests(file: FileChange) -> list[Location]:
    """Returns the tests that the file gained, or all of them if it gained only cases."""
    old = {test.name for test in locations_in(file.path, file.before or b"")}
    tests = locations_in(file.path, file.after or b"") if file.after != file.before else []
    return [test for test in tests if test.name not in old] or tests


async def _check_runs_them(
    mixed: MixedTrees, tree: str, on_base: CheckRun, added: dict[FileChange, list[Location]]
) -> bool:
    """Whether the check runs any of these tests. Unless it named one, they are made to fail."""
    names = {test.name for tests in added.values() for test in tests}
    passed = names & {
        bare_name(t) for t, outcome in on_base.outcomes.items() if outcome == "passed"
    }
    # A name that the base has too may be an old test's.
    if passed and not await mixed.snapshots.search(mixed.base, min(passed), limit=1):
        return True
    broken = {f.path: with_forced_failures(f.path, f.after or b"", added[f]) for f in added}
    result = await mixed.run(await mixed.snapshots.amend(tree, broken), new_tests=True)
    if not (failed := failing_tests(result) - mixed.tolerated):
        return result.status == "failed" and not mixed.tolerated and not names_all_failures(result)
    # A file that was broken as a whole fails under its own name, or its module's.
    files = [PurePosixPath(path) for path in broken]
    names |= {name for file in files for name in (file.name, file.stem)}
    return any({bare_name(test), PurePosixPath(test).name} & names for test in failed)
