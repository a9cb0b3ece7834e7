"""pytest and unittest."""

import re
from collections import Counter

from waypost_server.runners.tally import Tally, counts

_SUMMARY = re.compile(
    r"(?:=+ )?(no tests ran|\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?"
    r"|warnings?)(?:, \d+ [a-z ]{1,30})*) in [\d.]+(?:s| seconds)(?: \([\d:]+\))?(?: =+)?"
)
_PROGRESS = re.compile(r"(?:\S+\.py )?([.FEsxXu,-]++) ++\[ *\d+%\]")
_VERBOSE = re.compile(r"(\S[^:]*+::.+?) (PASSED|FAILED|ERROR)(?: ++\[[ \d%/]+\])?")
_WORKER = re.compile(r"\[gw\d+\] (?:\[[ \d%/]+\] )?(PASSED|FAILED|ERROR) (.+)")
_LISTED = re.compile(r"(PASSED|FAILED|ERROR|SUBFAIL(?:ED)?)(?: ?\[.*?\])?(?: ?\(.*?\))? (\S.*)")
_NODE_ID = re.compile(r"[^\[]*?(?:\[.*?\])?(?= - |$)")
_STOPPED = re.compile(r"!{3,} |INTERNALERROR>")


def read_pytest(lines: list[str]) -> Tally:
    tally = Tally("pytest")
    marks: Counter[str] = Counter()
    verbose: list[str] = []
    summaries: list[str] = []
    # A test may print a summary of its own. One that follows captured output stands only if the
    # report does not go on after it.
    doubtful = captured = listing = unfinished = False
    for line in lines:
        if summary := _SUMMARY.fullmatch(line):
            if doubtful:
                summaries.pop()
            summaries.append(summary[1])
            doubtful, listing, unfinished = captured, False, False
        elif line.startswith("-") and "- Captured " in line:
            captured = True
        elif line.startswith("=") and " short test summary info " in line:
            if doubtful:
                summaries.pop()
            tally.seen = listing = True
            doubtful = captured = False
        elif line.startswith("=") and " test session starts " in line and not captured:
            tally.stopped |= unfinished
            tally.seen = unfinished = True
        elif _STOPPED.match(line):
            tally.stopped = True
        elif listing and (listed := _LISTED.match(line)):
            node = _NODE_ID.match(listed[2])
            name = node[0] if node else listed[2]
            (tally.passing if listed[1] == "PASSED" else tally.failing).append(name)
        elif progress := _PROGRESS.fullmatch(line):
            tally.seen = True
            doubtful = captured = listing = False
            marks.update(progress[1])
        elif worker := _WORKER.match(line):
            (tally.passing if worker[1] == "PASSED" else verbose).append(worker[2])
        elif named := _VERBOSE.fullmatch(line):
            (tally.passing if named[2] == "PASSED" else verbose).append(named[1])
    listed_already = set(tally.failing)
    tally.failing += [name for name in verbose if name not in listed_already]
    for said in map(counts, summaries):
        tally.add(
            said["passed"] + said["xpassed"],
            said["failed"] + said["error"] + said["errors"],
            said["skipped"] + said["xfailed"] + said["deselected"],
        )
    if not summaries:  # -qq prints none, and neither does a run that was killed
        tally.passed = max(marks["."] + marks["X"], len(set(tally.passing)))
        tally.failed = marks["F"] + marks["E"]
        tally.skipped = marks["s"] + marks["x"]
    tally.stopped |= unfinished
    return tally


_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s")
_VERDICT = re.compile(r"(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?")
_CASE = r"(\w+) \(([\w.]+)\)"
_FAILURE = re.compile(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_CASE}")
_SUCCESS = re.compile(rf"{_CASE} \.\.\. ok")


def read_unittest(lines: list[str]) -> Tally:
    tally = Tally("unittest")
    ran: int | None = None
    first_failure = 0
    for line in lines:
        if total := _RAN.fullmatch(line):
            ran = int(total[1])
        elif ran is not None and (verdict := _VERDICT.fullmatch(line)):
            said = Counter(
                {k: int(n) for k, n in re.findall(r"(?:^|, )([a-z ]+)=(\d{1,9})", verdict[1] or "")}
            )
            # Each failed subtest is counted as a failure, but not as a test that ran.
            named = tally.failing[first_failure:]
            failed = said["failures"] + said["errors"] + said["unexpected successes"]
            failed -= len(named) - len(set(named))
            skipped = said["skipped"] + said["expected failures"]
            tally.add(max(ran - failed - skipped, 0), max(failed, 0), skipped)
            ran, first_failure = None, len(tally.failing)
        elif case := _FAILURE.match(line):
            tally.failing.append(_case_id(case))
        elif case := _SUCCESS.fullmatch(line):
            tally.passing.append(_case_id(case))
    return tally


def _case_id(case: re.Match[str]) -> str:
    method, owner = case.groups()
    return owner if owner.endswith(f".{method}") else f"{owner}.{method}"
