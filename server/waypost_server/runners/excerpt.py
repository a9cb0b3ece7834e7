"""The part of a failed run that a person would quote."""

import re
from collections.abc import Iterable

from waypost_server.runners.output import visible_lines

_FAILURE = re.compile(
    r"_+ \S.* _+$|(?:FAIL|ERROR): \w+ \(| *+not ok \d| *+✖ |  ● (?!Console)| FAIL  "
    r"|  \d+\) | *+--- FAIL|panic: |\S+\.go:\d+:\d+: |---- .* stdout ----| *+thread '.*panicked"
    r"|error(?:\[E\d+\])?: |.*<<< (?:FAILURE|ERROR)!|\[ERROR\] \S+\.java|\S[^>]*+> .* FAILED$"
)
_ASSERTION = re.compile(
    r"[E>] |\S+:\d+: |\s*+(?:> \d+ \||[\w.]*(?:Error|Exception)\b|assert|left:|right:|error:"
    r"|[Ee]xpected|Received|actual)"
)
_NOISE = re.compile(
    r"\s*+(?:at .*(?:node:|node_modules|/rustc/|org\.junit|java\.base|org\.apache\.maven)"
    r"|.*\(node:[\w/]+:\d|\d+: +(?:core|std|__rustc|<)|duration_ms|---$|\.\.\.$|[-=⎯^~]++$"
    r"|=== (?:RUN|PAUSE|CONT)|--- PASS|ok \d|ok  \t|# Subtest|[✓✔] |PASS(?:ED)? |test .* ok$"
    r"|.*\[ *\d+%\]$|\[INFO\]|Compiling |Download)"
)
_MAX_LINE = 300
_BLOCK = 14
_BLOCK_REACH = 200
_GAP_COST = len("[… 9999999 lines cut]\n")


def failure_excerpt(output: str, limit: int = 4000) -> str:
    """At most `limit` characters: the first failures and the summary, or else head and tail."""
    lines = visible_lines(output)
    whole = "\n".join(lines).strip("\n")
    if len(whole) <= limit:
        return whole
    width = max(min(_MAX_LINE, limit // 4), 2)
    lines = [_clipped(line, width) for line in whole.split("\n")]
    starts = [number for number, line in enumerate(lines) if _FAILURE.match(line)]
    useful = [n for n, line in enumerate(lines) if line and not (starts and _NOISE.match(line))]
    page = _Page(lines, limit - _GAP_COST)
    page.fill(reversed(useful), limit // 4 if starts else limit * 2 // 3)
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        if not page.fill(_block(lines, start, end), limit):
            break
    if not starts:
        page.fill(useful, limit)
    return page.text()[:limit]


def _clipped(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width // 2]}[…]{line[-width // 2 :]}"


def _block(lines: list[str], start: int, end: int) -> list[int]:
    """One failure's lines, the most telling first."""
    body = [
        number
        for number in range(start + 1, min(end, start + _BLOCK_REACH))
        if lines[number] and not _NOISE.match(lines[number])
    ]
    body.sort(key=lambda number: not _ASSERTION.match(lines[number]))
    return [start, *body[:_BLOCK]]


class _Page:
    """A choice of lines that fits, together with the marks for what lies between them."""

    def __init__(self, lines: list[str], room: int) -> None:
        self._lines = lines
        self._room = room
        self._chosen: set[int] = set()

    def fill(self, numbers: Iterable[int], share: int) -> bool:
        """Takes lines until `share` or the page is used up; says whether all of them fitted."""
        for number in numbers:
            if number in self._chosen:
                continue
            neighbours = len(self._chosen & {number - 1, number + 1})
            cost = len(self._lines[number]) + 1 + _GAP_COST * (1 - neighbours)
            if cost > min(share, self._room):
                return False
            self._chosen.add(number)
            share -= cost
            self._room -= cost
        return True

    def text(self) -> str:
        parts: list[str] = []
        following = 0
        for number in [*sorted(self._chosen), len(self._lines)]:
            cut = self._lines[following:number]
            if sum(len(line) + 1 for line in cut) > _GAP_COST:
                cut = [f"[… {len(cut)} line{'s' * (len(cut) > 1)} cut]"]
            parts += cut + self._lines[number : number + 1]
            following = number + 1
        return "\n".join(parts)
