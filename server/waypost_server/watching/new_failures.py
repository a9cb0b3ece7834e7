"""Tells what fails in one run of a check and did not in an earlier one, and words it. Pure."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from waypost_protocol.checks import Check
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.old_failures import compare
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions.watch_record import News
from waypost_server.text import headline, one_line

SLOW_SECONDS = 60
MAX_TESTS_NAMED = 20
_NOT_THERE = re.compile(r"(?i)no such file|not ?found|ENOENT|cannot find|does not exist")
_PACKAGE = re.compile(r"[\w.-]+(?:/[\w.-]+)+")
_FILE_SUFFIXES = (".py", ".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx")


@dataclass(frozen=True)
class NewFailures:
    tests: frozenset[str] = frozenset()
    """By the runner's own names."""
    what: str = "now fails"
    """What is wrong with the check, where no test is named."""

    def news(self, check: Check) -> list[News]:
        tests, what = sorted(self.tests), self.what
        command = f"cd {check.cwd} && {check.run}" if check.cwd else check.run
        if 0 < len(tests) <= MAX_TESTS_NAMED:
            return [
                News(kind="failingTest", key=digest(test), text=_short(test), command=command)
                for test in tests
            ]
        what = f"now fails in {len(tests)} tests, such as {_short(tests[0])}" if tests else what
        key, text = digest("failing", command), f"`{one_line(check.run, 60)}` {what}."
        return [News(kind="failingCheck", key=key, text=text, command=command)]


def find(result: CheckRun, before: CheckRun) -> NewFailures | None:
    if result.status == "passed" or before.status not in ("passed", "failed"):
        return None
    if result.status == "timedOut":
        hangs = NewFailures(what=f"no longer ends within {result.check.timeout:g} s")
        return hangs if before.seconds < result.check.timeout / 3 else None
    if result.status == "cannotStart":
        return NewFailures(what=f"can no longer start: {_cause(result)}")
    found = compare(result, before)
    if found.new_tests:
        return NewFailures(frozenset(failure.test for failure in found.new_tests))
    if complaints := [each for each in found.new_others if each.startswith('"')]:
        return NewFailures(what=f"now fails: {complaints[0]}")
    return NewFailures() if found.new_others or before.status == "passed" else None


def missing_among(paths: Collection[str], output: str) -> str | None:
    """Returns one of these paths, from the copy's top, that the output says is not there."""
    complaints = "\n".join(line for line in output.splitlines() if _NOT_THERE.search(line))
    named = (
        p for p in sorted(paths) if re.search(rf"(?<![\w/-])(?:\./)?{re.escape(p)}", complaints)
    )
    return next(named, None)


def lacks(check: Check, path: str) -> News:
    return _unchecked(check, f"fails for want of {path}, which is too large to copy")


def too_slow(check: Check) -> News:
    return _unchecked(check, f"takes over {SLOW_SECONDS} s, so it is left to `waypost verify`")


def cannot_run(result: CheckRun) -> News:
    """Words a check that runs to its end on neither tree."""
    if result.status != "timedOut":
        return _unchecked(result.check, f"cannot start ({_cause(result)}), so it checks nothing")
    if result.check.timeout >= SLOW_SECONDS:
        return too_slow(result.check)
    return _unchecked(result.check, f"does not end within its {result.check.timeout:g} s")


def _unchecked(check: Check, why: str) -> News:
    text = f"`{one_line(check.run, 60)}` {why}."
    return News(kind="unchecked", key=digest("unchecked", check.run, check.cwd), text=text)


def _cause(result: CheckRun) -> str:
    return headline(result.excerpt or "", 100).rstrip(".")


def _short(test: str) -> str:
    """Returns a test's own name. A file or a package that did not load keeps its path."""
    name = bare_name(test)
    is_path = "::" not in test and (test.endswith(_FILE_SUFFIXES) or _PACKAGE.fullmatch(name))
    name = one_line(test if is_path else name, 80)
    return f'"{name}"' if " " in name else name
