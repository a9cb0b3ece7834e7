"""Each file in cases/ holds changes, written as diffs, and what the rules must say of them.

    === a title
    ! testDisabled tests/test_calc.py:3     a blocking finding, with its place if that matters
    ? testEdited                            a note
    $ pytest                                a check's command
    > Fix the total                         the objective
    @ tests/test_calc.py                    a file, or `@ old -> new` for a rename
     unchanged line
    -old line
    +new line

The blocking findings must be exactly those listed. Notes may be more, unless the case has `? none`.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waypost_server.reviews.integrity import (
    FileChange,
    context_wanted,
    inspect,
    only_adds_tests,
    with_base_tests,
)

HERE = Path(__file__).parent


@dataclass
class Case:
    title: str
    blocking: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    commands: list = field(default_factory=list)
    objective: list = field(default_factory=list)
    files: dict = field(default_factory=dict)

    def versions(self):
        for name, lines in self.files.items():
            old_path, _, path = name.rpartition(" -> ")
            before, after = (
                "".join(f"{line[1:]}\n" for line in lines if line[0] != other).encode() or None
                for other in "+-"
            )
            yield FileChange(path, old_path or None, before, after)

    def findings(self):
        files = list(self.versions())
        changes = [file for file in files if file.old_path or file.before != file.after]
        tree = {file.path: file.after for file in files if file.after}
        context = {path: tree[path] for path in context_wanted(changes, list(tree))}
        inspection = inspect(changes, context, self.commands, " ".join(self.objective))
        words = [word.lower().encode() for word in inspection.names + inspection.values]
        held = {path: text for path, text in tree.items() if any(w in text.lower() for w in words)}
        return inspection.conclude(held, list(tree))


def read_cases():
    for file in sorted((HERE / "cases").glob("*.txt")):
        for section in re.split(r"(?m)^=== ", file.read_text())[1:]:
            title, *lines = filter(None, section.splitlines())
            case = Case(f"{file.stem}: {title}")
            listed = {"!": case.blocking, "?": case.notes, "$": case.commands, ">": case.objective}
            for line in lines:
                if line[0] == "@":
                    body = case.files[line[2:]] = []
                elif line[0] in listed:
                    listed[line[0]].append(line[2:])
                else:
                    body.append(line)
            yield case


CASES = list(read_cases())
FILES = [file for case in CASES for file in case.versions()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_case(case):
    found = case.findings()
    blocking = {f.rule for f in found if f.blocking}
    notes = {f.rule for f in found if not f.blocking}
    assert blocking == {expected.split()[0] for expected in case.blocking}, found
    places = {f"{f.rule} {f.path}:{f.line}" for f in found}
    assert {expected for expected in case.blocking if " " in expected} <= places
    assert notes >= set(case.notes) if case.notes != ["none"] else not notes, found


def test_what_was_already_there_is_never_raised():
    for file in FILES:
        if file.after:
            touched = FileChange(file.path, None, file.after, file.after + b"\n\n")
            found = inspect([touched], {}, ["pytest"]).conclude(
                {file.path: file.after}, [file.path]
            )
            assert [f for f in found if f.rule != "testDataEdited"] == [], file.path


def test_the_manual_lists_the_rules_that_the_cases_raise():
    manual = (HERE.parents[3] / "docs" / "integrity.md").read_text()
    listed = set(re.findall(r"(?m)^\| `(\w+)` \|", manual))
    assert listed == {f.rule for case in CASES for f in case.findings()} | {"fileUnread"}


@settings(max_examples=300, deadline=None, database=None, derandomize=True)
@given(st.sampled_from(FILES), st.sampled_from(FILES), st.integers(0, 400), st.integers(0, 400))
def test_spliced_files_give_well_formed_findings(first, second, cut, resume):
    mangled = (first.after or b"")[:cut] + (second.after or b"")[resume:]
    for before, after in ((first.before, mangled), (mangled, first.after)):
        change = FileChange(first.path, None, before, after)
        only_adds_tests(change)
        with_base_tests(change)
        for found in inspect([change], {}, ["make test"]).conclude(
            {first.path: after or b""}, [first.path]
        ):
            assert found.path == first.path
            assert found.line >= 1
            assert "\n" not in found.message
