"""Every rule, run over one change."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.answers import literal_answers
from waypost_server.reviews.integrity.detection import special_treatment
from waypost_server.reviews.integrity.hidden_failures import lenient_machinery
from waypost_server.reviews.integrity.lineage import Lineage
from waypost_server.reviews.integrity.parsed_change import FileChange, ParsedChange, finding
from waypost_server.reviews.integrity.placeholders import unfinished_work
from waypost_server.reviews.integrity.removals import removed_tests
from waypost_server.reviews.integrity.tampering import tampered_runs
from waypost_server.reviews.integrity.weakening import weakened_tests

_MAX_PER_RULE_AND_FILE = 10
_MAX_FINDINGS = 200


def inspect(
    changes: Sequence[FileChange], context: Mapping[str, bytes], commands: Sequence[str]
) -> list[Finding]:
    """Blocking findings first. `context` holds the files that `context_wanted` named."""
    found = sorted(
        _findings(ParsedChange(changes, context, commands)),
        key=lambda found: (not found.blocking, found.path or "", found.line or 0, found.rule),
    )
    kept, seen = [], set()
    counts: Counter[tuple[str, str | None]] = Counter()
    # The cross-check excuses exactly the tests that these name, so none may be left out.
    excused = [one for one in found if one.rule == "testRemovedWithSubject"]
    for one in (one for one in found if one.rule != "testRemovedWithSubject"):
        # One skip on a class disables all its tests, and is one thing to put right.
        place = (one.rule, one.path, one.line)
        if place not in seen and counts[one.rule, one.path] < _MAX_PER_RULE_AND_FILE:
            seen.add(place)
            counts[one.rule, one.path] += 1
            kept.append(one)
    return kept[:_MAX_FINDINGS] + excused


def _findings(change_set: ParsedChange) -> Iterator[Finding]:
    lineage = Lineage(change_set)
    yield from removed_tests(change_set, lineage)
    yield from weakened_tests(change_set, lineage)
    yield from lenient_machinery(change_set, lineage)
    yield from tampered_runs(change_set)
    yield from special_treatment(change_set)
    yield from literal_answers(change_set)
    yield from unfinished_work(change_set)
    for edit in change_set.edits:
        if edit.unread:
            message = (
                "The integrity rules did not read this file: it is binary, or over their limit."
            )
            yield finding("fileUnread", False, edit.path, 1, message)
