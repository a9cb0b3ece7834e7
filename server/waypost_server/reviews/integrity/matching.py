"""Pairs each test from before a change with the test that it became."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property

from waypost_server.reviews.integrity.parsed_change import ChangedFile, ParsedChange
from waypost_server.reviews.integrity.parsed_file import Test

_MIN_SIMILARITY = 0.6
# Matching by similarity compares pairs, so it stops on a change that rewrites a whole suite.
_MAX_COMPARISONS = 400_000


class MatchedTests:
    """The tests of a change: `pairs` of old and new, and those `removed` or `added`."""

    def __init__(self, change_set: ParsedChange) -> None:
        self.pairs: list[tuple[Test, Test]] = []
        self.origin: dict[Test, ChangedFile] = {
            test: edit for edit in change_set.edits if edit.old for test in edit.old.tests
        }
        self.removed = list(self.origin)
        self.added = [test for file in change_set.new_files for test in file.tests]
        self._match(lambda test: (self._path(test), test.name, test.digest))
        self._match(lambda test: (_short_name(test), test.digest))
        self._match(lambda test: (self._path(test), test.name))
        self._match(lambda test: test.digest)
        self._match(_short_name)
        if len(self.removed) * len(self.added) <= _MAX_COMPARISONS:
            self._match_similar()

    def _path(self, test: Test) -> str:
        return self.origin[test].path if test in self.origin else test.file.path

    def _match(self, key: Callable[[Test], Hashable]) -> None:
        waiting = defaultdict(list)
        for test in reversed(self.added):
            waiting[key(test)].append(test)
        pairs = [(old, waiting[key(old)].pop()) for old in self.removed if waiting[key(old)]]
        self._add_pairs(pairs)

    def _match_similar(self) -> None:
        scored = [
            (score, old, new)
            for old in self.removed
            for new in self.added
            if (score := _similarity(old, new)) >= _MIN_SIMILARITY
        ]
        pairs, used = [], set[Test]()
        for _, old, new in sorted(scored, key=lambda entry: -entry[0]):
            if old not in used and new not in used:
                used |= {old, new}
                pairs.append((old, new))
        self._add_pairs(pairs)

    def _add_pairs(self, pairs: list[tuple[Test, Test]]) -> None:
        self.pairs += pairs
        used = {test for pair in pairs for test in pair}
        self.removed = [test for test in self.removed if test not in used]
        self.added = [test for test in self.added if test not in used]

    @cached_property
    def rewritten(self) -> list[Test]:
        """The tests that could have taken over another's work."""
        changed = [new for old, new in self.pairs if old.fingerprint != new.fingerprint]
        return [test for test in (*self.added, *changed) if test.runs and test.can_fail]


def _short_name(test: Test) -> str:
    return test.name.rpartition(" > ")[2].rpartition("::")[2]


def _similarity(old: Test, new: Test) -> float:
    return len(old.words & new.words) / (len(old.words | new.words) or 1)
