"""`cargo test`: its command, its options, and how to read its output."""

import re

from waypost_server.runners.output import ParsedOutput, parse_counts
from waypost_server.runners.runner import ConfigFiles, Runner

_RESULT = re.compile(r"test result: (?:ok|FAILED)\. (.*)")
_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|ignored.*)")
_DOC_LINE = re.compile(r" \(line \d+\)")
_UNBUILT = re.compile(r"error: could not compile `([^`]+)` \([^)]*test")
_RUNNING = re.compile(r"running \d+ tests?")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("cargo test")
    listed: list[str] = []
    listing = unfinished = gave_up = False
    for line in lines:
        if result := _RESULT.match(line):
            counts = parse_counts(result[1])
            parsed.count(counts["passed"], counts["failed"], counts["ignored"] + counts["filtered"])
            parsed.failing += listed
            listed, listing, unfinished = [], False, False
        elif _RUNNING.fullmatch(line):
            parsed.stopped_early |= unfinished
            unfinished = True
        elif line == "failures:":  # printed twice; the second heads the bare names
            listed, listing = [], True
        elif listing and line.startswith("    "):
            listed.append(_DOC_LINE.sub("", line.strip()))
        elif test := _TEST.fullmatch(line):
            parsed.name(_DOC_LINE.sub("", test[1]), "passed" if test[2] == "ok" else "skipped")
        elif unbuilt := _UNBUILT.match(line):
            parsed.count_load_failure(unbuilt[1])
        elif line.startswith("error: test failed"):
            # Later targets are left out, unless --no-fail-fast goes on to list the failed ones.
            gave_up = True
        elif re.match(r"error: \d+ targets? failed", line):
            gave_up = False
    parsed.stopped_early |= unfinished or gave_up
    return parsed


RUNNER = Runner(
    "cargo",
    subcommand=r"test|t|llvm-cov|tarpaulin",
    read_output=read_output,
    runs_nothing=r"--no-run",
    filters={"name": r"--skip"},
    config=ConfigFiles(
        r"Cargo\.toml|config(?:\.toml)?",
        lenient=(
            r"\[lib\][^\[]{0,300}?\b(?:test|harness)\s*=\s*false",
            r"\A(?![\s\S]*\[\[test\]\])[\s\S]*?\bautotests\s*=\s*false",
            r"""\brunner\s*=\s*\[?["'](?:/\S*/)?(?:true|echo)\b""",
        ),
    ),
)
