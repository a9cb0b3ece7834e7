"""`go test`: its command, its options, and how to read its output."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from waypost_server.runners.output import Outcome, ParsedOutput
from waypost_server.runners.runner import Narrowing, Report, Runner, Selection
from waypost_server.shell.programs import Words

# What a test printed last may stand before these, if it lacked a newline.
_TEST = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_PACKAGE = re.compile(r"(ok  |FAIL|\?   )\t(\S+)\s(.*)")
_TURN = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)$")
_LOG = re.compile(r"( +)\S+\.go:\d+: ")
_PASSED_OVER = re.compile(r"testdata|vendor|[._].*")
_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


@dataclass
class _Package:
    tests: list[tuple[str, str]] = field(default_factory=list)
    """Each with its action."""
    running: set[str] = field(default_factory=set)
    concluded: bool = False
    """Whether its test program got as far as PASS or FAIL."""


def read_events(report: str, lines: list[str]) -> ParsedOutput:
    """Reads what `go_shim` kept of the events of `go test -json`, and the lines that it printed."""
    logged = {test for test, _ in logs_of_parents(lines)}
    parsed = ParsedOutput("go test", is_prose=False)
    packages: defaultdict[str, _Package] = defaultdict(_Package)
    # The last line is empty, or else the shim was killed while writing it.
    for event in map(json.loads, report.split("\n")[:-1]):
        action, name, test = event["Action"], event["Package"], event.get("Test")
        package = packages[name]
        if action == "output":
            package.concluded = True
        elif test and action == "run":
            package.running.add(test)
        elif test and action in _OUTCOMES:
            package.running.discard(test)
            package.tests.append((action, test))
        elif action in _OUTCOMES:
            _count_package(parsed, name, action == "fail", packages.pop(name).tests, logged)
            parsed.stopped_early |= not package.concluded and bool(package.tests or package.running)
            parsed.unfinished |= (
                not package.concluded and bool(package.running) and action == "pass"
            )
            if action == "pass" and not package.concluded and not package.tests:
                parsed.empty.append(name)
    parsed.unfinished |= bool(packages)
    parsed.stopped_early |= parsed.unfinished
    return parsed


def read_output(lines: list[str]) -> ParsedOutput:
    """Reads the results. Without -v, no pass is named, so a package that passed counts as one."""
    parsed = ParsedOutput("go test")
    tests: list[tuple[str, str]] = []
    logged = {test for test, _ in logs_of_parents(lines)}
    for line in lines:
        if test := _TEST.search(line):
            tests.append((test[1].lower(), test[2]))
        elif line.startswith("panic: "):
            parsed.stopped_early = True
        elif package := _PACKAGE.fullmatch(line):
            unnamed = package[1] == "ok  " and not tests and "[no tests to run]" not in package[3]
            _count_package(parsed, package[2], package[1] == "FAIL", tests, logged, int(unnamed))
            tests = []
    return parsed


def logs_of_parents(lines: list[str]) -> list[tuple[str, str]]:
    """Returns what tests with a failed subtest logged themselves, each line with its test's id.

    Go prints an error as it does any other log, so any of these may be one.
    """
    found: list[tuple[str, str]] = []
    logs: list[tuple[str, str]] = []
    parents: set[str] = set()
    current, verbose = "", False
    for line in lines:
        if turn := _TURN.search(line):
            current, verbose = turn[1], True
        elif test := _TEST.search(line):
            parent = test[2].rpartition("/")[0]
            current = parent if verbose else test[2]
            parents |= {parent} if test[1] == "FAIL" else set()
        elif log := _LOG.match(line):
            owner = current if verbose else "/".join(current.split("/")[: len(log[1]) // 4])
            logs.append((owner, line.strip()))
        elif package := _PACKAGE.fullmatch(line):
            found += [(f"{package[2]}.{name}", x) for name, x in logs if name and name in parents]
            logs, parents, current, verbose = [], set(), "", False
    return found


def after_tests(lines: list[str]) -> list[str]:
    """Returns what failed packages printed once their tests had ended, as `TestMain` may."""
    found: list[str] = []
    since: list[str] | None = None
    for line in lines:
        if line in ("PASS", "FAIL"):
            since = []
        elif package := _PACKAGE.fullmatch(line):
            found += since if since and package[1] == "FAIL" else []
            since = None
        elif since is not None:
            since.append(line)
    return found


def _count_package(
    parsed: ParsedOutput,
    package: str,
    failed: bool,
    tests: list[tuple[str, str]],
    logged: Collection[str],
    unnamed: int = 0,
) -> None:
    parents = {(action, name.rpartition("/")[0]) for action, name in tests}
    counts = Counter({"pass": unnamed})
    for action, name in tests:
        if (action, name) not in parents or (action == "fail" and f"{package}.{name}" in logged):
            counts[action] += 1
            parsed.name(f"{package}.{name}", _OUTCOMES[action])
    parsed.summarise(counts["pass"], counts["fail"], counts["skip"])
    if failed and not counts["fail"]:
        parsed.count_load_failure(package)


def _select(asked: Selection) -> Words | None:
    """Returns the arguments that test only the packages of the files, or of folders like `dir/`."""
    packages = sorted({PurePosixPath(file.rpartition("/")[0]) for file in asked.files})
    if not all(root.startswith(".") for root in asked.roots):
        return None

    def is_listed(package: PurePosixPath, root: str) -> bool:
        top = PurePosixPath(root.removesuffix("..."))
        if not root.endswith("/...") or not package.is_relative_to(top):
            return package == top
        below = package.relative_to(top)
        nested = (top / each / "go.mod" for each in (below, *below.parents) if each.parts)
        return not any(map(_PASSED_OVER.fullmatch, below.parts)) and not (
            asked.folder and any((asked.folder / each).exists() for each in nested)
        )

    if not all(any(is_listed(each, root) for root in asked.roots or (".",)) for each in packages):
        return None
    return (*asked.options, *(f"./{each}" if each.parts else "." for each in packages))


RUNNER = Runner(
    "go",
    subcommand=r"test",
    report=Report(
        "go test",
        read_output,
        first_line=r"=== RUN|.*--- FAIL|(?:ok  |FAIL|\?   )\t",
        last_line=r"(?:ok  |FAIL|\?   )\t",
        summaries="some",
        quiet=r" --?(?:c|n|h|json|list)\b",
        stops_at_failure=r"-failfast",
    ),
    narrowing=Narrowing(
        files=r".*_test\.go|.*/",
        flags=r"--?(?:v|race|short|failfast|trimpath|json|cover|fullpath)(?:=\w+)?",
        valued=r"--?(?:count|timeout|tags|p|parallel|cpu|run|skip|shuffle|vet|mod|ldflags|gcflags"
        r"|covermode|buildvcs)",
        select=_select,
    ),
    filters={"name": r"-run|-skip"},
)
