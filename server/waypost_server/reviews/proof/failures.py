"""Tells from a runner's output why a test failed: an assertion, a crash or a missing name."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from waypost_server.reviews.check_results import CheckRun, count_tests_run, failing_tests
from waypost_server.reviews.locate_tests import bare_name, is_one_test
from waypost_server.runners.output import visible_lines

_MAX_LINE_CHARS = 400
_HEADING = re.compile(
    r"_+ \S|={3,} \S|\s*(?:FAIL|ERROR|(?:not )?ok \d|[✖✔✓●×] |\d+\) |--- (?:FAIL|PASS)|=== RUN)"
    r"|---- |\[ERROR\]|.* FAILED$"
)
_CODE_FRAME = re.compile(r"\s*>?\s*\d*\s*\|")
_ASSERTION = re.compile(
    r"AssertionError|ERR_ASSERTION|^E +(?:assert|Failed)|- (?:assert|Failed)|^FAIL: |<<< FAILURE"
    r"|expect\((?:received|jest|\w+\))|Snapshot .*mismatch|^\s*(?:Expected|assert[.(])"
    r"|_test\.go:\d+:|^(?:got|want):|assertion\b.* failed|did not panic|AssertionFailedError"
    r"|ComparisonFailure|expected: ?<",
    re.MULTILINE,
)
_CRASH = re.compile(
    r"^(?:E|\s*name:|\s*Error name:)?\s*['\"]?(?:[\w.]+\.)?(?!Assertion)\w+(?:Error|Exception)"
    r"(?::| \[|['\"]?$)|^ERROR: |^panic: |<<< ERROR|unwanted (?:exception|rejection)"
    r"|not(?: to |\.to| )[tT]hrow|nexpected (?:err|exception)|[Tt]imeout of|timed out",
    re.MULTILINE,
)
_ONLY_PRESENCE = re.compile(
    r"unexpectedly None|None is not None|not an instance of|= isinstance\(|\)\.toBeDefined\(\)$"
    r"|\)\.not\.toBe(?:Null|Undefined)\(\)$|\)\.toBeInstanceOf|to (?:be defined|exist)"
    r"|expected: not <null>",
    re.MULTILINE,
)
_NOTHING_THERE = re.compile(
    r"ImportError|ModuleNotFoundError|Cannot find module|ERR_MODULE_NOT_FOUND|NotImplementedError"
    r"|(?i:not (?:yet )?implemented)|NoSuch(?:Method|Field)|ClassNotFound|takes .* arguments? but"
    r"|does not have the attribute"
)
_MISSING_NAME = re.compile(
    r"(?<!'NoneType' object )has no attribute '(\w+)'|name '(\w+)' is not defined"
    r"|unexpected keyword argument '(\w+)'|(\w+)\)? is not (?:a function|a constructor|defined)"
)
_NOT_A_TEST = re.compile(r"\._FailedTest\.|\.setUp(?:Class|Module)$|^unhandled errors$")
_UNBUILT = re.compile(r"error: could not compile|COMPILATION ERROR|Compilation failed")
_FILE = re.compile(r"\S+\.(?:py|[cm]?[jt]sx?)")


def load_failures(result: CheckRun) -> set[str]:
    """Returns the failures that are those of a file or a package, and not of one test."""
    runner = result.tests.runner if result.tests else ""
    return {name for name in failing_tests(result) if _is_load_failure(name, runner)}


def did_not_build(result: CheckRun, output: str) -> bool:
    has_failed = result.status == "failed"
    return has_failed and (not count_tests_run(result) or bool(_UNBUILT.search(output)))


def _is_load_failure(name: str, runner: str) -> bool:
    if "go test" in runner and not is_one_test(name):
        return not re.search(r"\.(?:Test|Example|Fuzz)", name)
    return bool(_NOT_A_TEST.search(name) or (_FILE.fullmatch(name) and not is_one_test(name)))


def covers(load_failure: str, path: str) -> bool:
    """Whether a file or package that did not load holds the test file at `path`."""
    file = PurePosixPath(path)
    if file.suffix == ".go":
        return not file.parent.name or load_failure.rpartition("/")[2] == file.parent.name
    return load_failure.endswith(file.name) or file.stem in load_failure.split(".")


def _report_of(test: str, output: str) -> str:
    """Returns what the output says of a test's failure, or all of it if that cannot be told."""
    title = re.compile(rf"(?<!\w){re.escape(bare_name(test))}(?!\w)")
    lines = [line[:_MAX_LINE_CHARS] for line in visible_lines(output)]
    lines = [line for line in lines if not _CODE_FRAME.match(line)]
    report, is_own = [], False
    for line in lines:
        if _HEADING.match(line):
            is_own = bool(title.search(line))
        elif line.endswith(":") and line.startswith("     ") and title.search(line):
            is_own = True  # Mocha puts the title below its suites
        if is_own:
            report.append(line)
    return "\n".join(report or lines)


def is_by_assertion(test: str, output: str, source_paths: Collection[str]) -> bool:
    """Whether the test found a wrong value, as opposed to a crash or no value at all."""
    report = _report_of(test, output)
    if not _ASSERTION.search(report) or _CRASH.search(report) or _ONLY_PRESENCE.search(report):
        return False
    names = "|".join(re.escape(PurePosixPath(path).name) for path in source_paths)
    in_source = rf"(?<![\w.])(?:{names})(?::\d+: AssertionError|\", line .*\n\s*assert\b)"
    return not (names and re.search(in_source, report))


def lacks_only_a_name(test: str, output: str, code: str) -> bool:
    """Whether the test may have failed only because something that its code uses is not there."""
    report = _report_of(test, output)
    if _NOTHING_THERE.search(report) or _ONLY_PRESENCE.search(report):
        return True
    missing = {name for found in _MISSING_NAME.findall(report) for name in found}
    return not missing.isdisjoint(re.findall(r"\w+", code or report))
