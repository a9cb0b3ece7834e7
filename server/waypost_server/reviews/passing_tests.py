"""Finds out whether given tests ran and passed, in a check whose runner names only failures.

A copy gets a failure at the start of each. One that the check then reports was run, and since
the real run did not report it, it passed there, unless it skipped itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from waypost_server import runners
from waypost_server.reviews.check_results import CheckRun, failing_tests, names_all_failures
from waypost_server.reviews.context import Context
from waypost_server.reviews.forced_failures import MARK, with_forced_failures
from waypost_server.reviews.integrity.parsed_file import Test
from waypost_server.reviews.locate_tests import Location
from waypost_server.reviews.name_matching import Name
from waypost_server.runners import Outcome

MAX_SINGLE_RUNS = 10
PYTEST_NAMES_ALL = 'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -vv -rfEp"'


@dataclass(frozen=True)
class Declared:
    """A test as it is written in a file."""

    path: str
    name: str
    """With its classes, suites or modules."""
    line: int
    is_skipped: bool = False
    may_skip: bool = False
    """Under some condition."""

    @classmethod
    def of(cls, test: Test) -> "Declared":
        may_skip = any(skip.kind != "focus" for skip in test.skips)
        return cls(test.file.path, test.name, test.line, not test.runs, may_skip)

    @property
    def parts(self) -> Name:
        name = Name.of(self.name)
        return Name((self.path, *name.groups), name.own + name.case)

    def is_named(self, printed: str) -> bool:
        """Whether a runner's name may be this test's, or that of a test within it."""
        name, own = Name.of(printed), self.parts.own
        return own in (name.own, name.own + name.case) or (
            not name.is_dotted and own in name.groups
        )


def names_all_passes(result: CheckRun) -> bool:
    named = sum(outcome == "passed" for outcome in result.outcomes.values())
    return result.tests is not None and named >= result.tests.passed


async def find(
    context: Context, result: CheckRun, tests: Sequence[Declared]
) -> dict[Declared, dict[str, Outcome]]:
    """Returns how each test ended, by the runner's names for it. It has none if it did not run.

    `result` is of a check that passed, or that named all of its failures. A test is left out if
    nothing can be told of it, as when the check does not work in a copy.
    """
    found: dict[Declared, dict[str, Outcome]] = {}
    if len(tests) > 1:
        forced = await _run_with_failures(context, result, tests)
        if not _fails_otherwise(forced, result, tests) and _runs_the_same(forced, result):
            return {test: dict.fromkeys(_noticed(test, forced, result), "passed") for test in tests}
    for test in tests[:MAX_SINGLE_RUNS]:
        forced = await _run_with_failures(context, result, [test])
        names = _noticed(test, forced, result)
        if not names and not result.tests and forced.status == "failed":
            names = [test.name] if MARK in await context.runner.output(forced) else []
        if not names and _fails_otherwise(forced, result, [test]):
            continue
        if names_all_failures(forced) and result.tests:
            skips = result.tests.skipped - (forced.tests.skipped if forced.tests else 0)
            is_skipped = skips >= len(names)
        else:
            is_skipped = test.may_skip and (not result.tests or result.tests.skipped > 0)
        found[test] = dict.fromkeys(names, "skipped" if is_skipped else "passed")
    return found


async def named_by_pytest(context: Context, result: CheckRun) -> dict[str, Outcome]:
    """Has pytest name every test, in a copy. That shows doctests, and others no rule can read."""
    if not result.tests or "pytest" not in result.tests.runner.split("+"):
        return {}
    check = result.check
    verbose = check.model_copy(update={"run": f"{PYTEST_NAMES_ALL}\n{check.run}"})
    summary = f"Running `{check.run}` in a copy, to see which tests it runs"
    await context.progress.emit("crossCheck", summary, check.timeout)
    named = await context.run_in_copy(
        verbose, context.tree, keep_going=result.kept_going, part_of=check
    )
    return {name: outcome for name, outcome in named.outcomes.items() if outcome != "failed"}


def _noticed(test: Declared, forced: CheckRun, result: CheckRun) -> list[str]:
    return sorted(filter(test.is_named, failing_tests(forced) - failing_tests(result)))


def _fails_otherwise(forced: CheckRun, result: CheckRun, tests: Sequence[Declared]) -> bool:
    """Whether the copy fails for some cause other than these tests and the real run's failures."""
    failing = failing_tests(forced)
    if forced.status != "passed" and not failing:
        return True
    new = failing - failing_tests(result)
    return not all(any(test.is_named(name) for test in tests) for name in new)


def _runs_the_same(forced: CheckRun, result: CheckRun) -> bool:
    """Whether it went on to its end, and none of the forced failures took the place of a skip."""
    if not forced.tests or not result.tests:
        return False
    return forced.tests.complete and forced.tests.skipped >= result.tests.skipped


async def _run_with_failures(
    context: Context, result: CheckRun, tests: Sequence[Declared]
) -> CheckRun:
    snapshots, check = context.workdir.snapshots, result.check
    files = await snapshots.read(context.tree, sorted({test.path for test in tests}))
    places = [Location(test.path, test.name, test.line, test.line) for test in tests]
    broken = {
        path: with_forced_failures(path, content, [p for p in places if p.path == path])
        for path, content in files.items()
    }
    summary = f"Running `{check.run}` in a copy, to see which tests it runs"
    await context.progress.emit("crossCheck", summary, check.timeout)
    tree = await snapshots.amend(context.tree, broken)
    # A linter would reject the failures that were put in.
    command = runners.tests_only(check.run, context.workdir.root / (check.cwd or ""))
    part = check.model_copy(update={"run": command})
    return await context.run_in_copy(part, tree, keep_going=result.kept_going, part_of=check)
