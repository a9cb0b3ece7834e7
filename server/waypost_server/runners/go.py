"""go test."""

import re

from waypost_server.runners.tally import Tally

_TEST = re.compile(r" *+--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)")
_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)\s(.*)")


def read_go(lines: list[str]) -> Tally:
    """Without -v, go names no passing test, so a package that passed counts as one."""
    tally = Tally("go test")
    tests: list[tuple[str, str]] = []
    for line in lines:
        if test := _TEST.fullmatch(line):
            tests.append((test[1], test[2]))
        elif line.startswith("panic: "):
            tally.stopped = True
        elif package := _PACKAGE.fullmatch(line):
            _close(tally, package[1].strip(), package[2], package[3], tests)
            tests = []
    return tally


def _close(
    tally: Tally, verdict: str, package: str, remark: str, tests: list[tuple[str, str]]
) -> None:
    tally.add()
    parents = {(outcome, name.rpartition("/")[0]) for outcome, name in tests}
    for outcome, name in tests:
        if (outcome, name) in parents:
            continue
        tally.add(outcome == "PASS", outcome == "FAIL", outcome == "SKIP")
        if outcome != "SKIP":
            (tally.passing if outcome == "PASS" else tally.failing).append(f"{package}.{name}")
    if verdict == "FAIL" and all(outcome != "FAIL" for outcome, _ in tests):
        tally.broke(package)
    elif verdict == "ok" and not tests and "[no tests to run]" not in remark:
        tally.add(passed=1)
