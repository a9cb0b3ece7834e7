"""Node's own runner, `node --test`: its command, its options, and how to read its output."""

import re
from collections import Counter

from waypost_server.runners.javascript import (
    DURATION,
    TEST_FILES,
    TitleStack,
    split_indent,
    without_duration,
)
from waypost_server.runners.output import ParsedOutput
from waypost_server.runners.runner import Narrowing, Report, Runner

_TOTAL = re.compile(r"[#ℹ] (pass|fail|cancelled|skipped|todo) (\d{1,9})")
_RESULT = re.compile(r"(?:(ok|not ok) \d+(?: -)?|([✔✖﹣⚠])) (.+)")
_SKIPPED = re.compile(r" # (?:SKIP|TODO)| \([\d.]+ms\) # ")
_TAP_PLACE = re.compile(r"location: '(?:file://)?(.+):\d+:\d+'")
_SPEC_PLACE = re.compile(r"test at (?:file://)?(.+):\d+:\d+")
_MAX_SOUGHT = 50


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("node:test")
    suites = TitleStack()
    repeating = False
    last_failure = -1
    totals: Counter[str] = Counter()
    place = ""
    for line in lines:
        indent, text = split_indent(line)
        if total := _TOTAL.fullmatch(line):
            totals[total[1]] = int(total[2])
            if total[1] == "todo":  # the last of them
                failed = totals["fail"] + totals["cancelled"]
                parsed.summarise(totals["pass"], failed, totals["skipped"] + totals["todo"])
                totals.clear()
        elif (location := _TAP_PLACE.fullmatch(text)) and parsed.failing:
            parsed.places.setdefault(len(parsed.failing) - 1, location[1])
        elif location := _SPEC_PLACE.fullmatch(line):
            place = location[1]
        elif repeating and place and line.startswith("✖ "):
            _place_failure(parsed, without_duration(line[2:]), place)
            place = ""
        elif line == "✖ failing tests:":
            repeating = True
        elif line.startswith(("> ", "TAP version")):
            repeating = False
        elif text.startswith(("# Subtest: ", "▶ ")) and not DURATION.search(text):
            suites.enter(indent, text.removeprefix("# Subtest: ").removeprefix("▶ "))
        elif (result := _RESULT.match(text)) and not repeating:
            if skip := _SKIPPED.search(result[3]):
                title = result[3][: skip.start()]
                parsed.name(" > ".join(suites.path(indent, title)), "skipped")
                continue
            if result[2] and (result[2] in "﹣⚠" or not text.endswith("ms)")):
                continue
            name = " > ".join(suites.path(indent, without_duration(result[3])))
            if result[1] == "ok" or result[2] == "✔":
                parsed.passing.append(name)
                last_failure = min(last_failure, indent)
                continue
            # A suite is reported after its tests, and fails whenever one of them did.
            if last_failure <= indent:
                parsed.failing.append(name)
            last_failure = indent
    return parsed


def _place_failure(parsed: ParsedOutput, title: str, file: str) -> None:
    """Gives the file to the first failure of that title that has none. The list repeats them."""
    for at in range(len(parsed.places), min(len(parsed.failing), len(parsed.places) + _MAX_SOUGHT)):
        if at not in parsed.places and f" > {parsed.failing[at]}".endswith(f" > {title}"):
            parsed.places[at] = file
            return


RUNNER = Runner(
    "node tsx",
    subcommand=r"--test",
    report=Report(
        "node:test",
        read_output,
        first_line=r"TAP version|[▶✔✖﹣] ",
        last_line=r"# duration_ms|g?make|> ",
        quiet=r"--test-reporter(?![= ](?:spec|tap)\b)",
    ),
    narrowing=Narrowing(
        files=TEST_FILES, flags=r"--no-warnings", valued=r"--test-(?:reporter|concurrency)"
    ),
    filters={"name": r"--test-(?:name|skip)-pattern", "flag": r"--test-only"},
)
