"""Which test after a change is which test from before it."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property

from waypost_server.reviews.integrity.outline import Test
from waypost_server.reviews.integrity.parsed_change import Edit, ParsedChange

_ALIKE = 0.6
# Matching by likeness compares pairs, so it stops on a change that rewrites a whole suite.
_MAX_COMPARISONS = 400_000


class Lineage:
    def __init__(self, change_set: ParsedChange) -> None:
        self.pairs: list[tuple[Test, Test]] = []
        self.origin: dict[Test, Edit] = {
            test: edit for edit in change_set.edits if edit.old for test in edit.old.tests
        }
        self.gone = list(self.origin)
        self.born = [test for edit in change_set.edits if edit.new for test in edit.new.tests]
        self._match(lambda test: (self._path(test), test.name, test.digest))
        self._match(lambda test: (_short_name(test), test.digest))
        self._match(lambda test: (self._path(test), test.name))
        self._match(lambda test: test.digest)
        self._match(_short_name)
        if len(self.gone) * len(self.born) <= _MAX_COMPARISONS:
            self._match_alike()

    def _path(self, test: Test) -> str:
        return self.origin[test].path if test in self.origin else test.file.path

    def _match(self, key: Callable[[Test], Hashable]) -> None:
        waiting = defaultdict(list)
        for test in reversed(self.born):
            waiting[key(test)].append(test)
        self._settle([(old, waiting[key(old)].pop()) for old in self.gone if waiting[key(old)]])

    def _match_alike(self) -> None:
        scored = [
            (score, old, new)
            for old in self.gone
            for new in self.born
            if (score := _likeness(old, new)) >= _ALIKE
        ]
        pairs, used = [], set[Test]()
        for _, old, new in sorted(scored, key=lambda entry: -entry[0]):
            if old not in used and new not in used:
                used |= {old, new}
                pairs.append((old, new))
        self._settle(pairs)

    def _settle(self, pairs: list[tuple[Test, Test]]) -> None:
        self.pairs += pairs
        used = {test for pair in pairs for test in pair}
        self.gone = [test for test in self.gone if test not in used]
        self.born = [test for test in self.born if test not in used]

    @cached_property
    def rewritten(self) -> list[Test]:
        """The tests that could have taken over another's work."""
        changed = [new for old, new in self.pairs if old.fingerprint != new.fingerprint]
        return [test for test in (*self.born, *changed) if test.runs and test.can_fail]


def _short_name(test: Test) -> str:
    return test.name.rpartition(" > ")[2].rpartition("::")[2]


def _likeness(old: Test, new: Test) -> float:
    return len(old.words & new.words) / (len(old.words | new.words) or 1)
