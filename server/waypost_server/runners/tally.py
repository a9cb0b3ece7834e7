"""What one runner's lines add up to."""

import re
from collections import Counter
from dataclasses import dataclass, field

_COUNT = re.compile(r"(?<!\d)(\d{1,9}) ([a-z]+)")


@dataclass
class Tally:
    runner: str
    seen: bool = False
    """Whether the output is this runner's at all."""
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failing: list[str] = field(default_factory=list)
    """One entry per failure, so that their number can be held against `failed`."""
    passing: list[str] = field(default_factory=list)
    stopped: bool = False
    """The run ended before it had tried every test."""

    def add(self, passed: int = 0, failed: int = 0, skipped: int = 0) -> None:
        self.seen = True
        self.passed += passed
        self.failed += failed
        self.skipped += skipped

    def broke(self, unit: str) -> None:
        """Counts a file or package that failed as a whole, so that its tests are unknown."""
        self.add(failed=1)
        self.failing.append(unit)
        self.stopped = True


def counts(summary: str) -> Counter[str]:
    """Reads `2 failed, 3 passed` by word."""
    found: Counter[str] = Counter()
    for number, word in _COUNT.findall(summary):
        found[word] += int(number)
    return found
