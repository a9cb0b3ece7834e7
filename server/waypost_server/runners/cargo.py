"""`cargo test`: its command, its options, and how to read its output."""

import re
from collections import Counter
from dataclasses import dataclass, field

from waypost_server.runners.output import ParsedOutput, parse_counts
from waypost_server.runners.runner import ConfigFiles, Report, Runner

_RESULT = re.compile(r"test result: (?:ok|FAILED)\. (.*)")
_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (ok|ignored.*)")
_DOC_LINE = re.compile(r" \(line \d+\)")
_UNBUILT = re.compile(r"error: could not compile `([^`]+)` \([^)]*test")
_RUNNING = re.compile(r"running (\d{1,9}) tests?")
_TARGET_FAILED = re.compile(r"error: (?:doc)?test failed(?:, to rerun pass `(.*)`)?")
_MAX_NESTING = 20


@dataclass
class _Target:
    """A test program that has begun, and whatever results were printed before its own."""

    tests: int
    inner: list[tuple[Counter[str], list[str]]] = field(default_factory=list)


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("cargo test")
    begun: list[_Target] = []
    listed: list[str] = []
    listing = gave_up = has_failed_test = False
    for line in lines:
        if result := _RESULT.match(line):
            counts = parse_counts(result[1])
            tests = sum(counts[word] for word in ("passed", "failed", "ignored", "measured"))
            if any(target.tests == tests for target in begun):
                # What lies between a target's start and its result, its tests printed.
                while begun.pop().tests != tests:
                    pass
            if begun:
                begun[-1].inner.append((counts, listed))
            else:
                _count(parsed, counts, listed)
            listed, listing, has_failed_test = [], False, bool(counts["failed"])
        elif (running := _RUNNING.fullmatch(line)) and len(begun) < _MAX_NESTING:
            begun.append(_Target(int(running[1])))
        elif line == "failures:":  # printed twice; the second heads the bare names
            listed, listing = [], True
        elif listing and line.startswith("    "):
            listed.append(_DOC_LINE.sub("", line.strip()))
        elif test := _TEST.fullmatch(line):
            parsed.name(_DOC_LINE.sub("", test[1]), "passed" if test[2] == "ok" else "skipped")
        elif unbuilt := _UNBUILT.match(line):
            parsed.count_load_failure(unbuilt[1])
        elif failed := _TARGET_FAILED.match(line):
            if failed[1] and not has_failed_test and not begun:  # as with `harness = false`
                parsed.count_load_failure(failed[1])
            has_failed_test = False
            unplaced = range(len(parsed.places), len(parsed.failing))
            parsed.places |= dict.fromkeys(unplaced, failed[1] or "")
            # Later targets are left out, unless --no-fail-fast goes on to list the failed ones.
            gave_up |= line.startswith("error: test")
        elif re.match(r"error: \d+ targets? failed", line):
            gave_up = False
    for target in begun:
        for counts, names in target.inner:
            _count(parsed, counts, names)
    parsed.unfinished = bool(begun)
    parsed.stopped_early |= parsed.unfinished or gave_up
    return parsed


def _count(parsed: ParsedOutput, counts: Counter[str], failing: list[str]) -> None:
    parsed.summarise(counts["passed"], counts["failed"], counts["ignored"] + counts["filtered"])
    parsed.failing += failing


RUNNER = Runner(
    "cargo",
    subcommand=r"test|t|llvm-cov|tarpaulin",
    report=Report(
        "cargo test",
        read_output,
        first_line=r" +(?:Compiling|Finished|Running|Doc-tests) |running \d+ test",
        last_line=r"test result: ",
        summaries="some",
        quiet=r"--(?:list|format|bench\w*)\b|harness\s*=\s*false| (?:report|clean|nextest)\b",
    ),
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
