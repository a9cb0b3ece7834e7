"""Vitest: its command, its options, and how to read its output."""

import re

from waypost_server.runners.javascript import (
    BAIL,
    EXCLUDED,
    NAME_SETTING,
    TEST_FILES,
    without_duration,
)
from waypost_server.runners.output import ParsedOutput, parse_counts
from waypost_server.runners.runner import ConfigFiles, Narrowing, Report, Runner

_TOTAL = re.compile(r" ++Tests  (no tests|\d.* \((\d{1,9})\))")
_FAILURE = re.compile(r" FAIL  (.+?)( \[ \S+ \])?")
_VERBOSE = re.compile(r" ++([✓↓□]) (\S+ > .+)")
_ERRORS = re.compile(r" ++Errors  \d+ errors?")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("vitest")
    broken: set[str] = set()
    for line in lines:
        if total := _TOTAL.fullmatch(line):
            counts = parse_counts(total[1])
            parsed.summarise(
                counts["passed"],
                counts["failed"],
                counts["skipped"] + counts["todo"] + counts["expected"],
            )
            parsed.stopped_early |= counts.total() < int(total[2] or 0)
        elif line.startswith("No test files found"):
            parsed.summarise()
        elif _ERRORS.fullmatch(line):
            broken.add("unhandled errors")
        elif failure := _FAILURE.fullmatch(line):
            if failure[2]:
                broken.add(failure[1])
            else:
                parsed.failing.append(failure[1])
        elif test := _VERBOSE.fullmatch(line):
            parsed.name(without_duration(test[2]), "passed" if test[1] == "✓" else "skipped")
    for file in broken if parsed.recognised else ():
        parsed.count_load_failure(file)
    return parsed


RUNNER = Runner(
    "vitest",
    report=Report(
        "vitest",
        read_output,
        first_line=r" RUN  v",
        last_line=r" +Duration  ",
        quiet=r"reporter(?![= ](?:default|verbose|dot|basic)\b)| (?:list|bench)\b",
        stops_at_failure=BAIL,
    ),
    narrowing=Narrowing(
        files=TEST_FILES,
        flags=r"run|--(?:run|silent|no-color|globals|passWithNoTests|no-watch|watch=false"
        r"|coverage\.enabled=false|no-coverage|no-file-parallelism|no-isolate|allowOnly)",
        valued=r"-c|--(?:reporter|config|environment|pool|testTimeout|maxWorkers|bail|retry)",
    ),
    filters={"name": r"--testNamePattern", "title": r"-t", "path": r"--exclude"},
    config=ConfigFiles(r"vite(?:st)?\..*", lenient=(NAME_SETTING,), excluded=EXCLUDED),
)
