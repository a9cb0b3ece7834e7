"""A runner's output: its visible lines, and the results parsed from them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["passed", "failed", "skipped"]

_COUNT = re.compile(r"(?<!\d)(\d{1,9}) ([a-z]+)")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\([A-Z])")


@dataclass
class ParsedOutput:
    """What one runner's lines add up to."""

    runner: str
    recognised: bool = False
    """Whether the output is this runner's at all."""
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failing: list[str] = field(default_factory=list)
    """One entry per failure, so that their number can be held against `failed`."""
    passing: list[str] = field(default_factory=list)
    skipping: list[str] = field(default_factory=list)
    stopped_early: bool = False
    """The run ended before it had tried every test."""

    def count(self, passed: int = 0, failed: int = 0, skipped: int = 0) -> None:
        """Adds to the totals, and marks the output as this runner's."""
        self.recognised = True
        self.passed += passed
        self.failed += failed
        self.skipped += skipped

    def count_load_failure(self, unit: str) -> None:
        """Counts a file or package that failed as a whole, so that its tests are unknown."""
        self.count(failed=1)
        self.failing.append(unit)
        self.stopped_early = True

    def name(self, test: str, outcome: Outcome) -> None:
        """Records one test's outcome, without counting it."""
        names = {"passed": self.passing, "failed": self.failing, "skipped": self.skipping}
        names[outcome].append(test)


def parse_counts(summary: str) -> Counter[str]:
    """Reads `2 failed, 3 passed` by word."""
    found: Counter[str] = Counter()
    for number, word in _COUNT.findall(summary):
        found[word] += int(number)
    return found


def visible_lines(output: str) -> list[str]:
    """Returns the lines as a terminal shows them: no colour, and a redrawn line's last state."""
    return [line.rstrip().rpartition("\r")[2] for line in _ESCAPE.sub("", output).split("\n")]
