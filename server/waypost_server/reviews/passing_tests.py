"""Finds out whether given tests ran and passed, in a check whose runner names only failures.

A copy gets a failure at the start of each. One that the check then reports was run, and since
the real run did not report it, it passed there, unless it skipped itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from waypost_server.reviews.check_results import CheckRun, failing_tests, names_all_failures
from waypost_server.reviews.context import Context
from waypost_server.reviews.forced_failures import MARK, with_forced_failures
from waypost_server.reviews.integrity.parsed_file import Test
from waypost_server.reviews.locate_tests import Location
from waypost_server.reviews.name_matching import Name
from waypost_server.runners import Outcome

MAX_SINGLE_RUNS = 10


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

    `result` is of a check that passed, or that named all of its failures.
    """
    found: dict[Declared, dict[str, Outcome]] = {}
    if len(tests) > 1:
        forced = await _run_with_failures(context, result, tests)
        if names_all_failures(forced) and not _skips_fewer(forced, result):
            return {test: dict.fromkeys(_noticed(test, forced, result), "passed") for test in tests}
    for test in tests[:MAX_SINGLE_RUNS]:
        forced = await _run_with_failures(context, result, [test])
        names = _noticed(test, forced, result)
        if not names and not result.tests and forced.status == "failed":
            names = [test.name] if MARK in await context.runner.output(forced) else []
        if names_all_failures(forced) and result.tests:
            skips = result.tests.skipped - (forced.tests.skipped if forced.tests else 0)
            is_skipped = skips >= len(names)
        else:
            is_skipped = test.may_skip and (not result.tests or result.tests.skipped > 0)
        found[test] = dict.fromkeys(names, "skipped" if is_skipped else "passed")
    return found


def _noticed(test: Declared, forced: CheckRun, result: CheckRun) -> list[str]:
    return sorted(filter(test.is_named, failing_tests(forced) - failing_tests(result)))


def _skips_fewer(forced: CheckRun, result: CheckRun) -> bool:
    return bool(forced.tests and result.tests and forced.tests.skipped < result.tests.skipped)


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
    return await context.runner.run_in_copy(check, tree, keep_going=result.kept_going)
