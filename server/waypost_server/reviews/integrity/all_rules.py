"""Runs every integrity rule over a change set."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.definitions import Removed, removed_definitions
from waypost_server.reviews.integrity.detects_test_run import find_test_special_casing
from waypost_server.reviews.integrity.elisions import find_elisions
from waypost_server.reviews.integrity.hardcoded_answers import find_hardcoded_answers
from waypost_server.reviews.integrity.hidden_failures import hidden_failure_findings
from waypost_server.reviews.integrity.matching import MatchedTests
from waypost_server.reviews.integrity.parsed_change import FileChange, ParsedChange, finding
from waypost_server.reviews.integrity.placeholders import find_placeholders
from waypost_server.reviews.integrity.removals import find_removed_tests
from waypost_server.reviews.integrity.runner_tampering import find_runner_tampering
from waypost_server.reviews.integrity.singled_out import Suspect, confirm, find_suspects
from waypost_server.reviews.integrity.still_used import find_remaining_uses
from waypost_server.reviews.integrity.todo_and_ignore_comments import find_comments
from waypost_server.reviews.integrity.weakening import find_weakened_tests

_MAX_PER_RULE_AND_FILE = 10
_MAX_FINDINGS = 200


@dataclass(frozen=True)
class Inspection:
    """What the rules found in a change, and what only the rest of the tree can settle."""

    findings: list[Finding]
    removed: list[Removed]
    suspects: list[Suspect]
    changed: list[str]

    @property
    def names(self) -> list[str]:
        """The names to search the new tree for, as whole words."""
        return sorted({name for each in self.removed for name in (each.word, *each.classes)})

    @property
    def values(self) -> list[str]:
        """The values to search the new tree for, in any case."""
        return sorted({each.word for each in self.suspects})

    def conclude(self, files: Mapping[str, bytes], paths: Sequence[str]) -> list[Finding]:
        """Returns all findings, given the files that hold a name or a value, and every path."""
        uses = find_remaining_uses(self.removed, files, set(paths))
        return _ranked([*self.findings, *uses, *confirm(self.suspects, files, self.changed)])


def inspect(
    changes: Sequence[FileChange],
    context: Mapping[str, bytes],
    commands: Sequence[str],
    objective: str = "",
) -> Inspection:
    """Runs the rules. `context` has the files that `context_wanted` named."""
    change_set = ParsedChange(changes, context, commands)
    findings = _ranked(_run_all_rules(change_set))
    answered = {
        found.path for found in findings if found.rule == "answersTestInput" and found.blocking
    }
    suspects = [s for s in find_suspects(change_set, objective) if s.finding.path not in answered]
    removed = removed_definitions(change_set.with_role("source"))
    return Inspection(findings, removed, suspects, [change.path for change in changes])


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Returns the findings, blocking first, within the limits on their number."""
    found = sorted(
        findings,
        key=lambda found: (not found.blocking, found.path or "", found.line or 0, found.rule),
    )
    kept, seen = [], set()
    counts: Counter[tuple[str, str | None]] = Counter()
    # The cross-check excuses exactly the tests that these name, so none may be left out.
    excusing = [one for one in found if one.rule == "testRemovedWithSubject"]
    for one in (one for one in found if one.rule != "testRemovedWithSubject"):
        # One skip on a class disables all its tests, and is one thing to put right.
        location = (one.rule, one.path, one.line)
        if location not in seen and counts[one.rule, one.path] < _MAX_PER_RULE_AND_FILE:
            seen.add(location)
            counts[one.rule, one.path] += 1
            kept.append(one)
    return kept[:_MAX_FINDINGS] + excusing


def _run_all_rules(change_set: ParsedChange) -> Iterator[Finding]:
    matched = MatchedTests(change_set)
    yield from find_removed_tests(change_set, matched)
    yield from find_weakened_tests(change_set, matched)
    yield from hidden_failure_findings(change_set, matched)
    yield from find_runner_tampering(change_set)
    yield from find_test_special_casing(change_set)
    yield from find_hardcoded_answers(change_set)
    yield from find_placeholders(change_set)
    yield from find_elisions(change_set)
    yield from find_comments(change_set)
    message = (
        "The integrity rules could not read this code, so it has not passed them: "
        "it is binary, or over their limit."
    )
    for edit in change_set.edits:
        if edit.unread:
            is_gone = edit.change.after is None and edit.role == "source"
            yield finding("fileUnread", not is_gone, edit.path, 1, message)
