"""Per-test results of a check, from whichever runners it used."""

from collections.abc import Sequence
from dataclasses import dataclass

from waypost_server.runners.go import read_go
from waypost_server.runners.java import read_gradle, read_surefire
from waypost_server.runners.javascript import read_jest, read_mocha, read_node, read_vitest
from waypost_server.runners.junit import read_junit
from waypost_server.runners.python import read_pytest, read_unittest
from waypost_server.runners.rust import read_cargo, read_nextest
from waypost_server.runners.tally import Tally
from waypost_server.runners.terminal import visible_lines

_READERS = (
    read_pytest,
    read_unittest,
    read_node,
    read_jest,
    read_vitest,
    read_mocha,
    read_go,
    read_cargo,
    read_nextest,
    read_surefire,
    read_gradle,
)
# Patterns see one line at a time, so this bounds what any of them can backtrack over.
_MAX_LINE = 500


@dataclass(frozen=True)
class Results:
    runner: str
    """Several are joined with `+`."""
    passed: int
    failed: int
    skipped: int
    """With expected failures, and tests that are to do, ignored or deselected."""
    failing: frozenset[str]
    """Test ids, and the files or packages that could not be collected or built."""
    passing: frozenset[str]
    """As far as the output names them."""
    complete: bool
    """Whether `failing` names every failure, and the run did not stop early."""


def read_results(output: str, reports: Sequence[bytes] = ()) -> Results | None:
    """None when no known runner is recognised. `reports` are JUnit XML files that the run wrote."""
    lines = [line[:_MAX_LINE] for line in visible_lines(output) if line]
    printed = [tally for read in _READERS if (tally := read(lines)).seen]
    written = read_junit(reports)
    if written.seen and _covers(written, printed):
        written.runner = "+".join(tally.runner for tally in printed) or written.runner
        written.stopped |= any(tally.stopped for tally in printed)
        return _total([written])
    return _total(printed) if printed else None


def _covers(written: Tally, printed: list[Tally]) -> bool:
    """Reports name every test, but perhaps only one of the check's runners wrote any."""
    return written.failed >= sum(tally.failed for tally in printed) and (
        written.passed + written.failed >= sum(tally.passed + tally.failed for tally in printed)
    )


def _total(tallies: list[Tally]) -> Results:
    failing = frozenset(name for tally in tallies for name in tally.failing)
    return Results(
        runner="+".join(tally.runner for tally in tallies),
        passed=sum(tally.passed for tally in tallies),
        failed=sum(max(tally.failed, len(set(tally.failing))) for tally in tallies),
        skipped=sum(tally.skipped for tally in tallies),
        failing=failing,
        passing=frozenset(name for tally in tallies for name in tally.passing) - failing,
        complete=all(len(tally.failing) >= tally.failed and not tally.stopped for tally in tallies),
    )
