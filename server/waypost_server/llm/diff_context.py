"""Widens the context of a diff, so that it shows each changed function whole. Pure."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

MAX_FUNCTION_LINES = 300
MAX_FUNCTION_CHARS = 15_000
HUNK_HEADER_CHARS = 40

FunctionFinder = Callable[[str], list[range]]
"""Returns the line numbers, from 1, of each function in a file's text. It has to be picklable."""

_NO_NEWLINE = "\n\\ No newline at end of file"
_HUNK_HEADER = re.compile(r"@@ -(\d+)(,\d+)? \+(\d+)(,\d+)? @@")


class Source(NamedTuple):
    """One changed file."""

    diff: str
    text: str
    """As it is after the change."""
    find_functions: FunctionFinder


class _Row(NamedTuple):
    """One line of a diff. A side that lacks the line has the number of its next one."""

    old: int
    new: int
    text: str
    """With its mark."""

    @property
    def is_old(self) -> bool:
        return self.text[0] in " -"

    @property
    def is_new(self) -> bool:
        return self.text[0] in " +"


@dataclass
class _File:
    heading: list[str]
    lines: list[str]
    rows: list[_Row] = field(default_factory=list)
    """The whole file, as one hunk."""
    shown: set[int] = field(default_factory=set)
    """The positions of the rows that are to be shown."""
    is_widened: bool = False


def widen(sources: Mapping[str, Source], room: int, redact: Callable[[str], str]) -> dict[str, str]:
    """Returns the diffs that have grown. Together they have grown by no more than `room`.

    The functions that take least room come first. Any other keeps its ordinary context.
    """
    files: dict[str, _File] = {}
    wanted: list[tuple[int, str, range]] = []
    for path, source in sources.items():
        # Redacted as a whole, since a key that spans lines is not known by its middle.
        file = files[path] = _read(source.diff, redact(source.text))
        for rows in _changed_functions(file, source.find_functions(source.text)):
            if more := sum(len(file.rows[at].text) + 1 for at in rows if at not in file.shown):
                wanted.append((more + HUNK_HEADER_CHARS, path, rows))
    for cost, path, rows in sorted(wanted, key=lambda each: each[0]):
        if (room := room - cost) < 0:
            break
        files[path].shown.update(rows)
        files[path].is_widened = True
    return {path: _as_diff(file) for path, file in files.items() if file.is_widened}


def lines_of(text: str) -> list[str]:
    """Splits text as git does, for which a form feed or a lone carriage return ends no line."""
    return text.removesuffix("\n").split("\n") if text else []


def indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())


def _read(diff: str, content: str) -> _File:
    """Reads one file's diff, and fills in the lines before, between and after its hunks."""
    lines = lines_of(content)
    file = _File([], lines)
    old = new = 1

    def fill_up_to(end: int) -> None:
        nonlocal old, new
        for line in lines[new - 1 : end - 1]:
            is_unended = new == len(lines) and not content.endswith("\n")
            file.rows.append(_Row(old, new, f" {line}{_NO_NEWLINE * is_unended}"))
            old, new = old + 1, new + 1

    in_hunks = False
    for text in lines_of(diff):
        if header := _HUNK_HEADER.match(text):
            in_hunks = True
            fill_up_to(int(header[3]) + (header[4] == ",0"))
        elif in_hunks:
            file.shown.add(len(file.rows))
            file.rows.append(row := _Row(old, new, text or " "))
            old, new = old + row.is_old, new + row.is_new
        else:
            file.heading.append(text)
    fill_up_to(len(lines) + 1)
    return file


def _changed_functions(file: _File, functions: Sequence[range]) -> Iterator[range]:
    """Yields the rows of each changed function. For a huge one, those of the functions in it."""
    edits = sorted(_edits(file.rows))
    positions = {row.new: at for at, row in enumerate(file.rows) if row.is_new}
    covered_to = 0
    for function in sorted(functions, key=lambda lines: (lines.start, -lines.stop)):
        first, last = function.start, min(function.stop - 1, len(file.lines))
        if last <= covered_to or not first <= last < first + MAX_FUNCTION_LINES:
            continue
        inside = edits[bisect_left(edits, (first,)) : bisect_left(edits, (last + 1,))]
        # What was removed just after its last line was part of it, if that was indented further.
        depth = indent_of(file.lines[first - 1])
        is_changed = any(line < last or indent > depth for line, indent in inside)
        if is_changed and sum(map(len, file.lines[first - 1 : last])) <= MAX_FUNCTION_CHARS:
            covered_to = last
            yield range(positions[first], positions[last] + 1)


def _edits(rows: Sequence[_Row]) -> Iterator[tuple[int, float]]:
    """Yields each added line's number, and for removed lines the one before and their indent."""
    previous, is_removing = 0, False
    for row in (row for row in rows if row.text[1:].strip()):
        if row.text[0] == "+":
            yield row.new, math.inf
        elif row.text[0] == "-" and not is_removing:
            yield previous, indent_of(row.text[1:])
        previous, is_removing = row.new if row.is_new else previous, row.text[0] == "-"


def _as_diff(file: _File) -> str:
    lines = list(file.heading)
    for is_shown, group in groupby(enumerate(file.rows), lambda each: each[0] in file.shown):
        if is_shown:
            rows = [row for _, row in group]
            old, new = sum(row.is_old for row in rows), sum(row.is_new for row in rows)
            lines.append(f"@@ -{rows[0].old - (not old)},{old} +{rows[0].new - (not new)},{new} @@")
            lines += [row.text for row in rows]
    return "\n".join(lines) + "\n"
