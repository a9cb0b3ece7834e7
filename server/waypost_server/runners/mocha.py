"""Mocha: its command, its options, and how to read its output."""

import re

from waypost_server.runners.javascript import (
    BAIL,
    EXCLUDED,
    TitleStack,
    split_indent,
    without_duration,
)
from waypost_server.runners.output import ParsedOutput, Summary, parse_counts
from waypost_server.runners.runner import ConfigFiles, Report, Runner

_PASSING = re.compile(r"  (\d{1,9}) passing \(\d+\w+\)")
_OTHER = re.compile(r"  \d{1,9} (?:pending|failing)")
_FAILURE = re.compile(r"  \d+\) (.+)")
_TEST_FRAME = re.compile(r"at Context\.\S+ \((?:file://)?(.+):\d+:\d+\)")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("mocha")
    suites = TitleStack()
    titles: list[str] = []
    unnamed = 0
    for line in lines:
        indent, text = split_indent(line)
        if total := _PASSING.fullmatch(line):
            parsed.summarise(passed=int(total[1]))
        elif parsed.recognised and _OTHER.fullmatch(line):
            counts = parse_counts(line)
            parsed.count(failed=counts["failing"], skipped=counts["pending"])
            passed, failed, skipped, _ = parsed.summaries.pop()
            parsed.summaries.append(
                Summary(passed, failed + counts["failing"], skipped + counts["pending"])
            )
            unnamed += counts["failing"]
        elif unnamed and (failure := _FAILURE.fullmatch(line)):
            titles = [failure[1]]
        elif titles:
            titles.append(text)
        elif parsed.failing and (frame := _TEST_FRAME.match(text)):
            parsed.places.setdefault(len(parsed.failing) - 1, frame[1])
        elif text.startswith(("✔ ", "✓ ")) or (text.startswith("- ") and not parsed.recognised):
            name = " > ".join(suites.path(indent, without_duration(text[2:])))
            parsed.name(name, "skipped" if text[0] == "-" else "passed")
        elif indent and text:
            suites.enter(indent, text)
        if titles and titles[-1].endswith(":"):
            parsed.failing.append(" > ".join(titles)[:-1])
            parsed.stopped_early |= '" hook' in titles[-1]  # the suite's other tests are abandoned
            titles, unnamed = [], unnamed - 1
    return parsed


RUNNER = Runner(
    "mocha _mocha",
    report=Report(
        "mocha",
        read_output,
        first_line=r" +(?:[✔✓] |\d+\) |\d+ passing)",
        last_line=r"\S",
        quiet=r"(?:reporter| -R)(?![= ](?:spec|dot|list|min)\b)",
        stops_at_failure=rf"{BAIL}| -b\b",
    ),
    filters={"name": r"--f?grep", "title": r"-g", "path": r"--ignore|--exclude"},
    config=ConfigFiles(
        r"\.mocharc.*", lenient=(r"""\bf?grep["']?\s*:\s*\S+""",), excluded=EXCLUDED
    ),
)
