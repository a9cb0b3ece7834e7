"""Compares the tests that failed in an earlier attempt with what has become of them. Pure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from waypost_server.reviews.integrity.parsed_file import ParsedFile, Test, parse_file
from waypost_server.reviews.integrity.syntax import literals
from waypost_server.reviews.name_matching import Name
from waypost_server.reviews.passing_tests import Declared

Fate = Literal["kept", "gone", "skipped", "emptied", "caseGone"]
Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Followed:
    printed: str
    """The runner's name for it when it failed."""
    was: Declared
    fate: Fate
    now: Declared | None = None


@dataclass(frozen=True)
class Comparison:
    followed: list[Followed]
    undeclared: list[str]
    """The failures that are no test in the files: files that did not load, and computed names."""
    growth: int
    """How many more tests the files declare than they did."""


def compare(failed: Sequence[str], base: Files, then: Files, now: Files) -> Comparison:
    """Follows the failed tests that the work had added. The integrity rules answer for the base's.

    The three are versions of the files that the work has touched, at either time.
    """
    in_base, old = _tests(_parse(base)), _tests(_parse(then))
    files = _parse(now)
    new = _tests(files)
    # Such a file fails its check, and only seems to have lost its tests.
    broken = {file.path for file in files if file.has_syntax_error}
    followed, undeclared = [], []
    for printed in failed:
        if not (test := _declaration(printed, old)):
            undeclared.append(printed)
            continue
        original = _successor(test, in_base, old, by_content=False)
        successor = _successor(test, new, old, by_content=True)
        fate = _fate(printed, test, successor, new, original)
        if (not original or fate == "caseGone") and test.file.path not in broken:
            now_at = Declared.of(successor) if successor else None
            followed.append(Followed(printed, Declared.of(test), fate, now_at))
    return Comparison(followed, undeclared, count(new) - count(old))


def count(tests: Sequence[Test]) -> int:
    """Returns how many of the tests are enabled."""
    return sum(test.runs for test in tests)


def declares_fewer(before: Files, after: Files) -> bool:
    """Whether the files have fewer tests than they had, or fewer cases."""
    old, new = _tests(_parse(before)), _tests(_parse(after))
    cases = [sum(max(len(test.cases), 1) for test in tests) for tests in (old, new)]
    return count(new) < count(old) or cases[1] < cases[0]


def _parse(files: Files) -> list[ParsedFile]:
    return [file for path, content in files.items() if (file := parse_file(path, content))]


def _tests(files: Sequence[ParsedFile]) -> list[Test]:
    return [test for file in files for test in file.tests]


def _declaration(printed: str, tests: Sequence[Test]) -> Test | None:
    """Returns the test that a runner means, if it is in the file or module that the runner says."""
    name = Name.of(printed)
    if "_FailedTest" in name.groups:  # unittest's name for a module that did not load
        return None
    said = set(re.findall(r"\w+", printed))

    def agreement(test: Test) -> int:
        return len(said & set(re.findall(r"\w+", f"{test.file.path} {test.name}")))

    def may_be_meant(test: Test) -> bool:
        path = test.file.path
        stem = path.rpartition("/")[2].partition(".")[0]
        names_file = path.endswith(".py") or re.search(r"\.[cm]?[jt]sx? [>›] ", printed)
        in_file = not names_file or set(re.findall(r"\w+", stem)) <= said
        return _own(test) in (name.own, name.own + name.case) and in_file

    return max(filter(may_be_meant, tests), key=agreement, default=None)


def _own(test: Test) -> str:
    name = Name.of(test.name)
    return name.own + name.case


def _successor(
    test: Test, tests: Sequence[Test], old: Sequence[Test], *, by_content: bool
) -> Test | None:
    """Returns the one of `tests` that is this test: by its name, or else by what it asserts."""
    for other in tests:
        if (other.file.path, other.name) == (test.file.path, test.name):
            return other
    places = {(each.file.path, each.name): each.digest for each in old}
    arrived = [other for other in tests if (other.file.path, other.name) not in places]
    moved = (other for other in arrived if _own(other) == _own(test))
    same = (other for other in (tests if by_content else arrived) if other.digest == test.digest)
    changed = [
        other for other in tests if places.get((other.file.path, other.name)) != other.digest
    ]
    merged = (other for other in changed if by_content and _takes_over(other, test))
    return max([*moved, *same, *merged], key=lambda other: other.runs, default=None)


def _takes_over(other: Test, test: Test) -> bool:
    """Whether the other makes all of the test's assertions, or uses all of its values."""
    asserted = {assertion.digest for assertion in test.assertions}
    live = {assertion.digest for assertion in other.assertions if assertion.state == "live"}
    if test.values:
        return test.values <= other.literals and bool(test.calls & other.names) and other.can_fail
    return bool(asserted) and asserted <= live


def _fate(
    printed: str, test: Test, successor: Test | None, new: Sequence[Test], original: Test | None
) -> Fate:
    if not successor:
        return "gone"
    # A skip that was there when the test failed is of some subtest, and not of all of it.
    if test.runs and not successor.runs:
        return "skipped"
    if test.can_fail and not successor.can_fail and successor.calls <= test.calls:
        return "emptied"
    return "caseGone" if _lost_its_case(printed, test, successor, new, original) else "kept"


def _lost_its_case(
    printed: str, test: Test, successor: Test, new: Sequence[Test], original: Test | None
) -> bool:
    """Whether its table lost a row that the work had added, and that may be the one that failed."""
    if len(successor.cases) >= len(test.cases):
        return False
    label = set(re.findall(r"[^\W_]+", Name.of(printed).case))

    def shows(values: set[str]) -> int:
        return len(label & set(re.findall(r"[^\W_]+", " ".join(values))))

    rows = [literals(row) for row in test.cases]
    best = max(map(shows, rows))
    in_base = [literals(row) for row in original.cases] if original else []
    return any(
        shows(row) == best and row not in in_base and not any(row <= each.literals for each in new)
        for row in rows
    )
