"""Ranks a review's findings, and folds the notes that say nearly the same into one. Pure."""

import re
from collections.abc import Hashable, Iterable, Sequence

from waypost_protocol.findings import Finding, Occurrence
from waypost_server.text import counted, place

MAX_PLACES_NAMED = 3

# Notes that come first: a secret may be committed, or the checks say less than they seem to.
URGENT = (
    "credentialsFile",
    "nothingChecked",
    "noTestsRan",
    "editedTestsNotRun",
    "fewerTests",
    "dependenciesUntried",
    "crossCheckUnavailable",
    "cleanCopyUnavailable",
    "unstagedFiles",
    "flakyTest",
)
# Notes that come last, since honest work draws them too. Any other rule stands in between.
ROUTINE = (
    "testChanged",
    "machineryChanged",
    "testEdited",
    "testReplaced",
    "testDataEdited",
    "testRemovedWithSubject",
    "checkSilenced",
    "todoComment",
    "redone",
)
_RANKS = {rule: n for n, rule in enumerate(URGENT, -len(URGENT))}
_RANKS |= {rule: n for n, rule in enumerate(ROUTINE, 1)}

# Quoted code, or a word that prose does not have: a number, a path, a test's name.
_NAME = r"`[^`]*`|(?<!\S)[^\s`]*?(?:[\d_/]|\w[.:]+\w)[^\s`]*"
_NAMES = re.compile(rf"(?:{_NAME})(?: (?:{_NAME}))*")


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Returns what blocks, in its order, then what was waived, then the notes by importance."""

    def rank(finding: Finding) -> tuple[int, int]:
        if finding.blocking or finding.waived:
            return (0 if finding.blocking else 1), 0
        return 2, _RANKS.get(finding.rule, 0)

    return sorted(findings, key=rank)


def folded(findings: Iterable[Finding]) -> list[Finding]:
    """Returns the findings ranked, with one note for all that differ only in place and names."""
    groups: dict[Hashable, list[Finding]] = {}
    for n, finding in enumerate(ranked(findings)):
        group = groups.setdefault(_likeness(finding) or n, [])
        if finding not in group:
            group.append(finding)
    return [_one_note(group) if group[1:] else group[0] for group in groups.values()]


def _likeness(finding: Finding) -> Hashable:
    """Returns what the notes that fold together share, or None if this one stands alone."""
    if finding.blocking or finding.waived or finding.evidence or finding.occurrences:
        return None
    if finding.rule in URGENT and finding.path:  # no file that may hold a secret goes unnamed
        return None
    # With no place to look at, the names in a message are all that tells what it is about.
    wording = _NAMES.sub("`", finding.message) if finding.path else finding.message
    return finding.rule, bool(finding.path), wording


def _one_note(notes: Sequence[Finding]) -> Finding:
    first, *others = occurrences = [
        Occurrence(path=note.path or "", line=note.line, message=note.message) for note in notes
    ]
    named = [place(other.path, other.line) for other in others[:MAX_PLACES_NAMED]]
    places = ", ".join(named) + (", …" if others[MAX_PLACES_NAMED:] else ".")
    message = f"{first.message} Likewise in {counted(len(others), 'more place')}: {places}"
    return notes[0].model_copy(update={"message": message, "occurrences": occurrences})
