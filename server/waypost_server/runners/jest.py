"""Jest: its command, its options, and how to read its output."""

import re

from waypost_server.runners.javascript import (
    BAIL,
    EXCLUDED,
    NAME_SETTING,
    SCRIPTS,
    TEST_FILES,
    TitleStack,
    split_indent,
    without_duration,
)
from waypost_server.runners.output import ParsedOutput, parse_counts
from waypost_server.runners.runner import ConfigFiles, Narrowing, Report, Runner

_FILE = re.compile(r" ?(?:PASS|FAIL) +(?:\S+ +)??(\S+\.[cm]?[jt]sx?)(?: \(.*\))?")
_TOTAL = re.compile(r"Tests: ++(.*\d total)")
_SUITES = re.compile(r"Test Suites: .*\d of \d+ total")
_TEST = re.compile(r"(?:([✓√])|○ skipped|✎ todo) (.+)")
_NOT_A_TEST = ("Console", "Validation Warning", "Deprecation Warning", "Cannot log after")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("jest")
    suites = TitleStack()
    file = ""
    repeating = False
    broken: set[str] = set()
    for line in lines:
        indent, text = split_indent(line)
        if total := _TOTAL.fullmatch(line):
            counts = parse_counts(total[1])
            parsed.summarise(counts["passed"], counts["failed"], counts["skipped"] + counts["todo"])
            file, repeating = "", False
        elif line.startswith("No tests found"):
            parsed.summarise()
        elif _SUITES.match(line):
            parsed.stopped_early |= "skipped" not in line
        elif line == "Summary of all failing tests":
            repeating = True
        elif header := _FILE.fullmatch(line):
            file, suites = header[1].removeprefix("./"), TitleStack()
        elif repeating or not file or not text:
            continue
        elif line == "  ● Test suite failed to run":
            broken.add(file)
        elif line.startswith("  ● ") and not text[2:].startswith(_NOT_A_TEST):
            parsed.failing.append(f"{file} › {text[2:]}")
        elif test := _TEST.fullmatch(text):
            name = " › ".join([file, *suites.path(indent, without_duration(test[2]))])
            parsed.name(name, "passed" if test[1] else "skipped")
        elif not text.startswith(("✕ ", "○ ", "✎ ")):
            suites.enter(indent, text)
    for file in broken if parsed.recognised else ():
        parsed.count_load_failure(file)
    return parsed


RUNNER = Runner(
    "jest",
    report=Report(
        "jest",
        read_output,
        first_line=r" ?(?:PASS|FAIL) ",
        last_line=r"Ran all test suites",
        quiet=r"reporters|--(?:json|showConfig|clearCache)\b",
        stops_at_failure=BAIL,
    ),
    narrowing=Narrowing(
        files=rf"{TEST_FILES}|(?:.*/)?__tests__/{SCRIPTS}",
        flags=r"-i|--(?:ci|silent|verbose|runInBand|forceExit|detectOpenHandles|passWithNoTests"
        r"|no-cache|(?:no-)?colors?|no-coverage|(?:coverage|watchAll|watch)=false|no-watchman"
        r"|logHeapUsage|bail(?:=\d+)?)",
        valued=r"-[cw]|--(?:maxWorkers|config|env|testEnvironment|testTimeout)",
    ),
    runs_nothing=r"--listTests",
    filters={"name": r"--testNamePattern", "title": r"-t", "path": r"--testPathIgnorePatterns"},
    config=ConfigFiles(
        r"jest\..*|package\.json",
        lenient=(r"""\btestFailureExitCode["']?\s*:\s*0""", NAME_SETTING),
        excluded=EXCLUDED,
    ),
)
