"""Python's unittest: its command, its options, and how to read its output."""

import re
from collections import Counter
from pathlib import PurePosixPath

from waypost_server.runners.output import ParsedOutput, subtest_label
from waypost_server.runners.runner import Narrowing, Report, Runner, Selection
from waypost_server.shell.programs import Words, option_value

_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s")
_VERDICT = re.compile(r"(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?")
_CASE = r"([\w.]+) \(([\w.]+)\)"
"""The first name has dots if it is that of a module that did not load."""
_FAILURE = re.compile(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_CASE}")
_VERBOSE = re.compile(rf"{_CASE} \.\.\. (?:ok|skipped .*|expected failure)")


def read_output(lines: list[str]) -> ParsedOutput:
    parsed = ParsedOutput("unittest")
    ran: int | None = None
    first_failure = 0
    for line in lines:
        if total := _RAN.fullmatch(line):
            ran = int(total[1])
        elif ran is not None and (verdict := _VERDICT.fullmatch(line)):
            counts = Counter(
                {k: int(n) for k, n in re.findall(r"(?:^|, )([a-z ]+)=(\d{1,9})", verdict[1] or "")}
            )
            # Each failed subtest is counted as a failure, but not as a test that ran.
            named = parsed.failing[first_failure:]
            failed = counts["failures"] + counts["errors"] + counts["unexpected successes"]
            failed -= len(named) - len(set(named))
            skipped = counts["skipped"] + counts["expected failures"]
            parsed.summarise(max(ran - failed - skipped, 0), max(failed, 0), skipped)
            ran, first_failure = None, len(parsed.failing)
        elif case := _FAILURE.match(line):
            parsed.name_failure(_case_id(case), subtest_label(line[case.end() :]))
        elif case := _VERBOSE.fullmatch(line):
            parsed.name(_case_id(case), "passed" if line.endswith("... ok") else "skipped")
    return parsed


def _case_id(case: re.Match[str]) -> str:
    method, owner = case.groups()
    return owner if owner.endswith(f".{method}") else f"{owner}.{method}"


def _select(asked: Selection) -> Words | None:
    """Returns the arguments that run only the files, of those that discovery would find."""
    options, roots, files, _ = asked
    start = PurePosixPath(option_value(options, "-s", "--start-directory") or ".")
    top = PurePosixPath(option_value(options, "-t", "--top-level-directory") or start)
    paths = [PurePosixPath(file) for file in files]
    if roots not in ((), ("discover",)) or not all(
        path.is_relative_to(start) and path.is_relative_to(top) for path in paths
    ):
        return None
    if not option_value(options, "-s", "-t", "--start-directory", "--top-level-directory") and all(
        len(path.parts) == 1 for path in paths
    ):
        return (*options, *files)
    # A path would also run a file that discovery passes over, and under another module name.
    modules = (".".join(path.relative_to(top).with_suffix("").parts) for path in paths)
    return ("discover", *options, *(word for name in modules for word in ("-k", f"{name}.*")))


RUNNER = Runner(
    "unittest",
    report=Report(
        "unittest",
        read_output,
        first_line=r"[=-]{70}$|[.EFsxu]+$|\w+ \([\w.]+\)",
        last_line=_VERDICT.pattern + "$",
        stream="stderr",
        quiet=r" -h\b",
        stops_at_failure=r" -[vqbc]*f[vqbc]*\b|--failfast",
    ),
    narrowing=Narrowing(
        files=r"(?:.*/)?test\w*\.py",
        flags=r"-[vqbfc]+|--(?:verbose|quiet|buffer|failfast|catch|locals)",
        valued=r"-[st]|--(?:start-directory|top-level-directory|durations)",
        select=_select,
    ),
    filters={"name": r"-k"},
)
