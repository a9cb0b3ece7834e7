"""The lines in which a tool that names no tests says what is wrong, made fit to compare."""

import re
from collections.abc import Sequence

from waypost_server.runners import go_test
from waypost_server.runners.output import ParsedOutput, visible_lines
from waypost_server.runners.registry import RUNNERS
from waypost_server.runners.results import MAX_LINE_CHARS

_FAILED_TARGET = re.compile(r"g?make(?:\[\d+\])?: \*\*\* \[(?:[^\]]*:\d+: )?([^\]]+)\] ")
_QUOTED_SOURCE = re.compile(r"\s*+\d*+ *+[|│]")
_SUGGESTED_EDIT = re.compile(r"\s*+\d*+ *+[-+~](?: |$)")
# Totals, advice, and what make and the package managers say of themselves.
_NO_COMPLAINT = re.compile(
    r"[\W_]*+$"
    r"|g?make(?:\[\d+\])?: |npm (?:error|ERR!|notice)"
    r"|> |Found \d+ |\[\*\] \d+ fix|No fixes available|✖ \d+ problem|.*potentially fixable"
    r"|Your code has been rated|\d+ (?:errors?|files?|issues?)\b|error: could not compile"
    r"|All checks passed|Success: no issues| +(?:Compiling|Checking|Finished|Download\w+) "
)
# A number after a letter is part of a name or a rule's code.
_NUMBER = re.compile(r"(?<![A-Za-z_\d])\d++(?:\.\d+)?(?:m?s\b)?")
_TEMPORARY = re.compile(r"/(?:private/)?(?:tmp|var/folders)/\S+|\b0x[\da-f]+")
_ERROR = re.compile(r"(?i)error|exception|assert|panic|\.go:")
_ALARMING = re.compile(r"(?i)error|\bfail|\bwould\b|\bleak|\.\w+[:(]#")
# What fails a run in the middle of its report, and is no test.
_VERDICT = re.compile(
    r"FAIL Required test coverage|ERROR: Coverage |Jest: .*threshold|Vitest caught \d+ unhandled"
)
_REPEATS_FAILURES = re.compile(
    r"error: (?:(?:doc)?test|\d+ targets?) failed| +`-.*`$|FAIL$|BUILD FAILED in "
)
# What their tests print may come after the report.
_UNCAPTURED = {"unittest", "mocha"}


def failed_targets(output: str) -> list[str]:
    """Returns the make targets that failed."""
    return [found[1] for line in visible_lines(output) if (found := _FAILED_TARGET.match(line))]


def complaints(output: str, readings: Sequence[ParsedOutput], *, only_alarming: bool) -> list[str]:
    """Returns the lines outside the runners' reports, without what changes when code moves.

    An indented line comes with its heading, which is how some linters name the file.
    """
    found, heading, quoting = [], "", False
    for line in _outside_reports(visible_lines(output), readings):
        if quoting := bool(_QUOTED_SOURCE.match(line) or (quoting and _SUGGESTED_EDIT.match(line))):
            continue
        text = _steady(line)
        indented = line.startswith((" ", "\t"))
        heading = heading if indented else text
        if not _NO_COMPLAINT.match(line) and (not only_alarming or _ALARMING.search(text)):
            found.append(f"{heading} {text}".strip() if indented else text)
    return found


def closing_complaints(output: str, readings: Sequence[ParsedOutput]) -> list[str]:
    """Returns what may have failed a run besides its tests, such as a leak or too little coverage.

    What tests print while they run is left out, since a test that passes may well log an error.
    """
    lines = [line[:MAX_LINE_CHARS] for line in visible_lines(output)]
    names = {parsed.runner for parsed in readings}
    ends = [r.report.last_line for r in RUNNERS if r.report and r.report.name in names]
    last = max((at for at, x in enumerate(lines) for end in ends if re.match(end, x)), default=None)
    after = [] if last is None or names & _UNCAPTURED else lines[last + 1 :]
    found = [line for line in lines if _VERDICT.match(line) and line not in after]
    if "go test" in names:
        after += go_test.after_tests(lines)
        found += [f"{test}: {line}" for test, line in go_test.logs_of_parents(lines)]
    found += [
        line
        for line in after
        if _ALARMING.search(line) or _VERDICT.match(line)
        if not _NO_COMPLAINT.match(line) and not _REPEATS_FAILURES.match(line)
    ]
    return [_steady(line) for line in found]


def _steady(line: str) -> str:
    return " ".join(_NUMBER.sub("#", _TEMPORARY.sub("…", line)).split())


def has_no_other_errors(output: str, other: str) -> bool:
    """Whether the output has errors, and the other has each of them, in whatever folder."""
    ours, theirs = (
        {
            re.sub(r"/\S+|(?<![\d.])[\d.]++ ?m?s\b|:\d+", "", line)
            for line in lines
            if _ERROR.search(line)
        }
        for lines in (visible_lines(output), visible_lines(other))
    )
    return bool(ours) and ours <= theirs


def _outside_reports(lines: list[str], readings: Sequence[ParsedOutput]) -> list[str]:
    names = {parsed.runner for parsed in readings}
    reports = [runner.report for runner in RUNNERS if runner.report and runner.report.name in names]
    outside, inside = [], None
    for line in (line[:MAX_LINE_CHARS] for line in lines):
        inside = inside or next((r for r in reports if re.match(r.first_line, line)), None)
        if not inside:
            outside.append(line)
        elif re.match(inside.last_line, line):
            inside = None
    return outside
