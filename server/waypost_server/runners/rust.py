"""cargo test and cargo nextest."""

import re

from waypost_server.runners.tally import Tally, counts

_RESULT = re.compile(r"test result: (?:ok|FAILED)\. (.*)")
_TEST = re.compile(r"test (.+?)(?: - should panic)? \.\.\. ok")
_DOC_LINE = re.compile(r" \(line \d+\)")
_UNBUILT = re.compile(r"error: could not compile `([^`]+)` \([^)]*test")
_RUNNING = re.compile(r"running \d+ tests?")


def read_cargo(lines: list[str]) -> Tally:
    tally = Tally("cargo test")
    listed: list[str] = []
    listing = unfinished = gave_up = False
    for line in lines:
        if result := _RESULT.match(line):
            said = counts(result[1])
            tally.add(said["passed"], said["failed"], said["ignored"] + said["filtered"])
            tally.failing += listed
            listed, listing, unfinished = [], False, False
        elif _RUNNING.fullmatch(line):
            tally.stopped |= unfinished
            unfinished = True
        elif line == "failures:":  # printed twice; the second heads the bare names
            listed, listing = [], True
        elif listing and line.startswith("    "):
            listed.append(_DOC_LINE.sub("", line.strip()))
        elif test := _TEST.fullmatch(line):
            tally.passing.append(_DOC_LINE.sub("", test[1]))
        elif unbuilt := _UNBUILT.match(line):
            tally.broke(unbuilt[1])
        elif line.startswith("error: test failed"):
            # Later targets are left out, unless --no-fail-fast goes on to list the failed ones.
            gave_up = True
        elif re.match(r"error: \d+ targets? failed", line):
            gave_up = False
    tally.stopped |= unfinished or gave_up
    return tally


_SUMMARY = re.compile(r" *+Summary \[[ \d.]+s\] \d+(/\d+)? tests? run: (.*)")
_STATUS = re.compile(
    r" *+(?:TRY \d+ )?(PASS|LEAK|FAIL|TIMEOUT|ABORT|SIG[A-Z]+) \[[ \d.]+s\] (?:\([^)]*\) )?(.+)"
)


def read_nextest(lines: list[str]) -> Tally:
    tally = Tally("cargo nextest")
    passed: dict[str, bool] = {}
    for line in lines:
        if summary := _SUMMARY.fullmatch(line):
            said = counts(summary[2])
            tally.add(said["passed"], said["failed"] + said["timed"], said["skipped"])
            tally.stopped |= bool(summary[1])
        elif status := _STATUS.fullmatch(line):
            passed[" ".join(status[2].split())] = status[1] in ("PASS", "LEAK")
    for name, success in passed.items():
        (tally.passing if success else tally.failing).append(name)
    return tally
