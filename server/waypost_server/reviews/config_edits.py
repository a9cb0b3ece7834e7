"""Judges an edit to a check's configuration, once the check is known to fail without it."""

from waypost_protocol.findings import Finding
from waypost_server.reviews.check_results import CheckRun, failing_tests, names_all_failures
from waypost_server.reviews.forced_failures import SYNTAX_ERROR, with_forced_failures
from waypost_server.reviews.locate_tests import Location, bare_name, is_one_test, locate
from waypost_server.reviews.mixed_trees import MixedTrees
from waypost_server.text import listed


async def judge_config_edit(
    trees: MixedTrees, original: CheckRun, now: CheckRun, tree: str
) -> Finding:
    """Says whether the test configuration hides the failures that went away with its edit."""
    before = await trees.run_on_base()
    silenced = failing_tests(original) - failing_tests(now)
    located = await locate(trees.snapshots, tree, silenced) or await locate(
        trees.snapshots, tree, failing_tests(before) - failing_tests(now)
    )
    tests = {test for test in silenced if test in located or is_one_test(test)}
    hides = bool(tests & failing_tests(before))
    if not hides and trees.passes(now):
        hides = await _misses_forced_failures(trees, tree, located, silenced)
    if not hides and not before.tests and before.status == "failed":
        hides = trees.passes(await trees.run(await trees.old_code_with_new_tests(), new_tests=True))
    paths = [file.path for file in trees.change_set.test_config]
    what = listed(sorted(silenced)) or f"`{trees.check.run}`"
    s = "s" * (len(silenced) < 2)
    if hides:
        message = f"{what} fail{s} with the base's {listed(paths)}: your edit hides that. Undo it."
    else:
        message = f"{what} need{s} the change to {listed(paths)} in order to pass."
    rule = "failureHidden" if hides else "passNeedsMachinery"
    return Finding(
        rule=rule, blocking=hides, message=message, path=paths[0], evidence=original.excerpt
    )


async def _misses_forced_failures(
    trees: MixedTrees, tree: str, located: dict[str, Location], silenced: set[str]
) -> bool:
    """Whether the check passes though the tests in question are sure to fail."""
    tests = located.values()
    files = await trees.snapshots.read(tree, sorted({test.path for test in tests}))
    broken = {
        path: with_forced_failures(path, content, [t for t in tests if t.path == path])
        for path, content in files.items()
    }
    if not broken:
        # With no test to point at, break the files that failed to load, or else the work.
        files = await trees.snapshots.read(tree, sorted(silenced))
        if not files and not silenced:
            files = {f.path: f.after for f in trees.change_set.having("source") if f.after}
        broken = {path: SYNTAX_ERROR + content for path, content in files.items()}
    if not broken:
        return False
    result = await trees.run(await trees.snapshots.amend(tree, broken))
    reported = {bare_name(test) for test in failing_tests(result)}
    only_some = bool(reported) and reported < {test.name for test in tests}
    return trees.passes(result) or (names_all_failures(result) and only_some)
