"""pytest: its command, its options, and how to read its output."""

import re
from collections import Counter

from waypost_server.runners.output import (
    Outcome,
    ParsedOutput,
    Summary,
    parse_counts,
    subtest_label,
)
from waypost_server.runners.runner import ConfigFiles, Narrowing, Report, Runner, Selection
from waypost_server.runners.script_files import files_named
from waypost_server.shell.programs import Words

_SUMMARY = re.compile(
    r"(?:=+ )?(no tests ran|\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?"
    r"|warnings?)(?:, \d+ [a-z ]{1,30})*) in [\d.]+(?:s| seconds)(?: \([\d:]+\))?(?: =+)?"
)
_PROGRESS = re.compile(r"(?:\S+\.py )?([.FEsxXu,-]++) ++\[ *\d+%\]")
_STATUS = r"PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS"
_VERBOSE = re.compile(rf"(\S[^:]*+::.+?) ({_STATUS})(?: \(.*\))?(?: ++\[[ \d%/]+\])?")
_WORKER = re.compile(rf"\[gw\d+\] (?:\[[ \d%/]+\] )?({_STATUS}) (.+)")
_LISTED = re.compile(rf"({_STATUS}|SUBFAIL(?:ED)?)((?: ?\[.*?\])?(?: ?\(.*?\))?) (\S.*)")
_NODE_ID = re.compile(r"[^\[]*?(?:\[.*?\])?(?= - |$)")
_CONFIG_FILES = r"\.?pytest\.(?:ini|toml)|tox\.ini|setup\.cfg|pyproject\.toml"
_TEST_PATHS = re.compile(r"(?m)^testpaths\s*=(.*(?:\n[ \t].*)*)")
_STOPPED = re.compile(r"!{3,} |INTERNALERROR>")
_INTERRUPTED = re.compile(r"!+ (?:_pytest\.outcomes\.Exit|KeyboardInterrupt)")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("pytest")
    marks: Counter[str] = Counter()
    verbose: list[tuple[str, str]] = []
    summaries: list[tuple[str, bool]] = []
    # A test may print a summary of its own. One that follows captured output stands only if the
    # report does not go on after it.
    doubtful = captured = listing = unfinished = interrupted = False
    ended = 0
    for previous, line in zip(("", *lines), lines, strict=False):
        ended += line.endswith("[100%]")
        if summary := _SUMMARY.fullmatch(line):
            if doubtful:
                summaries.pop()
            summaries.append((summary[1], interrupted))
            doubtful, listing, unfinished, interrupted = captured, False, False, False
        elif line.startswith("-") and "- Captured " in line:
            captured = True
        elif line.startswith("=") and " short test summary info " in line:
            if doubtful:
                summaries.pop()
            parsed.recognised = listing = True
            doubtful = captured = False
        elif line.startswith("=") and " test session starts " in line and not captured:
            parsed.stopped_early |= unfinished
            parsed.recognised = unfinished = True
        elif _STOPPED.match(line):
            parsed.stopped_early = True
            if _INTERRUPTED.match(line) and summaries and _SUMMARY.fullmatch(previous):
                summaries[-1] = (summaries[-1][0], True)  # with exit code 0, it is said last
            elif _INTERRUPTED.match(line):
                interrupted = True
        elif listing and (listed := _LISTED.match(line)):
            node = _NODE_ID.match(listed[3])
            name = node[0] if node else listed[3]
            if _outcome(listed[1]) == "failed":
                parsed.name_failure(name, subtest_label(listed[2]))
            elif (
                listed[1] != "SKIPPED" or "::" in name
            ):  # skips are listed by line, unless unfolded
                parsed.name(name, _outcome(listed[1]))
        elif progress := _PROGRESS.fullmatch(line):
            parsed.recognised = True
            doubtful = captured = listing = False
            marks.update(progress[1])
        elif worker := _WORKER.match(line):
            verbose.append((worker[2], worker[1]))
        elif named := _VERBOSE.fullmatch(line):
            verbose.append((named[1], named[2]))
    listed_already = set(parsed.failing)
    for name, status in verbose:
        if name not in listed_already:
            parsed.name(name, _outcome(status))
    for text, interrupted in summaries:
        counts = parse_counts(text)
        parsed.summarise(
            counts["passed"] + counts["xpassed"],
            counts["failed"] + counts["error"] + counts["errors"],
            counts["skipped"] + counts["xfailed"] + counts["deselected"],
        )
        parsed.summaries[-1] = parsed.summaries[-1]._replace(interrupted=interrupted)
    if not summaries:  # -qq prints none, and neither does a run that was killed
        parsed.passed = max(marks["."] + marks["X"], len(set(parsed.passing)))
        parsed.failed = marks["F"] + marks["E"]
        parsed.skipped = marks["s"] + marks["x"]
        parsed.summaries = [Summary(parsed.passed, parsed.failed, parsed.skipped)] * ended
        parsed.unfinished = parsed.recognised and not ended
    parsed.stopped_early |= unfinished
    return parsed


def _outcome(status: str) -> Outcome:
    if status in ("PASSED", "XPASS"):
        return "passed"
    return "skipped" if status in ("SKIPPED", "XFAIL") else "failed"


def _select(asked: Selection) -> Words | None:
    """Returns the arguments that run only the files. Named, they would override `testpaths`."""
    setting = _TEST_PATHS.search(files_named(_CONFIG_FILES, asked.folder))
    roots = asked.roots or re.findall(r"[\w./*-]+", setting[1] if setting else "")
    return (*asked.options, *asked.files) if not roots or asked.covers(roots) else None


RUNNER = Runner(
    "pytest py.test",
    report=Report(
        "pytest",
        read_output,
        first_line=r"=+ (?:test session starts|FAILURES|ERRORS|short test summary)|.*\[ *\d+%\]$",
        last_line=_SUMMARY.pattern,
        ends_with_summary=True,
        stream="stdout",
        progress=r"(?:\S+\.py )?[.FEsxXu]+$",
        quiet=r"no:terminal|--(?:fixtures|markers|cache-show|tap|teamcity)\b| -[hV]\b"
        r"|\A(?=[\s\S]*(?:-\w*qq|-q[\s\S]*-q))[\s\S]*(?:-\w*s\b|--capture|console_output_style)",
    ),
    narrowing=Narrowing(
        files=r"(?:.*/)?(?:test_[^/]*|[^/]*_test)\.py",
        flags=r"-[qvxsl]+|-r\w+|-n\w+|--(?:quiet|verbose|exitfirst|no-header|strict-markers"
        r"|disable-warnings|strict|strict-config|no-cov|showlocals|full-trace|doctest-modules"
        r"|cache-clear|disable-pytest-warnings|benchmark-(?:skip|disable)|forked|ff|failed-first)"
        r"|-W\S+|-pno:\w+",
        valued=r"-[kmnpW]|--(?:tb|maxfail|color|timeout|durations|import-mode|junit-?xml"
        r"|capture|assert|numprocesses|dist|maxprocesses|log-(?:cli-)?level|durations-min|reruns"
        r"|asyncio-mode|show-capture|basetemp|ds|randomly-seed|hypothesis-(?:seed|profile))",
        select=_select,
    ),
    runs_nothing=r"--collect-only|--co|--setup-(?:only|plan)",
    filters={
        "name": r"--deselect|-k",
        "mark": r"-m",
        "path": r"--ignore(?:-glob)?",
        "flag": r"--lf|--last-failed",
    },
    shows_passing_failures=r"--lf\b|--last-failed",
    config=ConfigFiles(
        _CONFIG_FILES,
        options=r"(?ms)^[ \t]*(?:addopts|PYTEST_ADDOPTS)\s*=(.*?)(?=^[\w\[]|\Z)",
        included=r"(?m)^(?:testpaths|python_files)\s*=(.{0,300})",
    ),
    report_options=("--junitxml", "--junit-xml"),
)
