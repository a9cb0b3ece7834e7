"""`cargo nextest`: its command, its options, and how to read its output."""

import re

from waypost_server.runners.output import Outcome, ParsedOutput, parse_counts
from waypost_server.runners.runner import Report, Runner

_SUMMARY = re.compile(r" *+Summary \[[ \d.]+s\] \d+(/\d+)? tests? run: (.*)")
_STATUS = re.compile(
    r" *+(?:TRY \d+ )?(PASS|LEAK|SKIP|FAIL|TIMEOUT|ABORT|SIG[A-Z]+) \[[ \d.s]+\] "
    r"(?:\([^)]*\) )?(.+)"
)
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "LEAK": "passed", "SKIP": "skipped"}


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("cargo nextest")
    last_tries: dict[str, Outcome] = {}
    for line in lines:
        if summary := _SUMMARY.fullmatch(line):
            counts = parse_counts(summary[2])
            parsed.summarise(
                counts["passed"], counts["failed"] + counts["timed"], counts["skipped"]
            )
            parsed.stopped_early |= bool(summary[1])
        elif status := _STATUS.fullmatch(line):
            last_tries[" ".join(status[2].split())] = _OUTCOMES.get(status[1], "failed")
    for name, outcome in last_tries.items():
        parsed.name(name, outcome)
    return parsed


RUNNER = Runner(
    "cargo cargo-nextest",
    subcommand=r"nextest",
    report=Report(
        "cargo nextest",
        read_output,
        first_line=r" +(?:Compiling|Finished|Starting) ",
        last_line=r"error: test run failed",
        quiet=r"\A(?!.* r(?:un)?\b)|--message-format",
    ),
    runs_nothing=r"--no-run",
)
