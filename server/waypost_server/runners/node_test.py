"""Node's own runner, `node --test`: its command, its options, and how to read its output."""

import re

from waypost_server.runners.javascript import (
    DURATION,
    TEST_FILES,
    TitleStack,
    split_indent,
    without_duration,
)
from waypost_server.runners.output import ParsedOutput
from waypost_server.runners.runner import Narrowing, Runner

_TOTAL = re.compile(r"[#ℹ] (pass|fail|cancelled|skipped|todo) (\d{1,9})")
_RESULT = re.compile(r"(?:(ok|not ok) \d+(?: -)?|([✔✖﹣⚠])) (.+)")
_SKIPPED = re.compile(r" # (?:SKIP|TODO)| \([\d.]+ms\) # ")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("node:test")
    suites = TitleStack()
    repeating = False
    last_failure = -1
    for line in lines:
        indent, text = split_indent(line)
        if total := _TOTAL.fullmatch(line):
            kind, number = total[1], int(total[2])
            parsed.count(
                number * (kind == "pass"),
                number * (kind in ("fail", "cancelled")),
                number * (kind in ("skipped", "todo")),
            )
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


RUNNER = Runner(
    "node tsx",
    subcommand=r"--test",
    read_output=read_output,
    narrowing=Narrowing(
        files=TEST_FILES, flags=r"--no-warnings", valued=r"--test-(?:reporter|concurrency)"
    ),
    filters={"name": r"--test-(?:name|skip)-pattern", "flag": r"--test-only"},
)
