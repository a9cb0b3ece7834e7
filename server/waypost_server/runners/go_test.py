"""`go test`: its command, its options, and how to read its output."""

import re

from waypost_server.runners.output import Outcome, ParsedOutput
from waypost_server.runners.runner import Runner

_TEST = re.compile(r" *+--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)")
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)\s(.*)")


def read_output(lines: list[str]) -> ParsedOutput:
    """Reads the results. Without -v, no pass is named, so a package that passed counts as one."""
    parsed = ParsedOutput("go test")
    tests: list[tuple[str, str]] = []
    for line in lines:
        if test := _TEST.fullmatch(line):
            tests.append((test[1], test[2]))
        elif line.startswith("panic: "):
            parsed.stopped_early = True
        elif package := _PACKAGE.fullmatch(line):
            _count_package(parsed, package[1].strip(), package[2], package[3], tests)
            tests = []
    return parsed


def _count_package(
    parsed: ParsedOutput, verdict: str, package: str, remark: str, tests: list[tuple[str, str]]
) -> None:
    parsed.count()
    parents = {(outcome, name.rpartition("/")[0]) for outcome, name in tests}
    for outcome, name in tests:
        if (outcome, name) in parents:
            continue
        parsed.count(outcome == "PASS", outcome == "FAIL", outcome == "SKIP")
        parsed.name(f"{package}.{name}", _OUTCOMES[outcome])
    if verdict == "FAIL" and all(outcome != "FAIL" for outcome, _ in tests):
        parsed.count_load_failure(package)
    elif verdict == "ok" and not tests and "[no tests to run]" not in remark:
        parsed.count(passed=1)


RUNNER = Runner("go", subcommand=r"test", read_output=read_output, filters={"name": r"-run|-skip"})
