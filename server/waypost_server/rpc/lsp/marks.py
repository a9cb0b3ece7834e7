"""What a review has to mark in each file: its findings, and the hints of its proof. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass

from lsprotocol.types import DiagnosticSeverity

from waypost_protocol.proofs import Proof
from waypost_protocol.reviews import Review


@dataclass(frozen=True)
class Mark:
    path: str
    line: int | None
    """From 1, in the file as it was reviewed. None for the whole file."""
    severity: DiagnosticSeverity
    code: str
    message: str
    finding_id: str | None = None
    line_count: int = 1


def finding_marks(review: Review) -> Iterator[Mark]:
    """Yields a mark for each place of each finding that still stands."""
    for finding in review.findings:
        if not finding.path or finding.waived or (finding.blocking and review.accepted_at):
            continue
        severity = DiagnosticSeverity.Error if finding.blocking else DiagnosticSeverity.Information
        places = [(each.path, each.line, each.message) for each in finding.occurrences or ()]
        for path, line, message in places or [(finding.path, finding.line, finding.message)]:
            yield Mark(path, line, severity, finding.rule, message, finding.id)


def proof_marks(proof: Proof) -> Iterator[Mark]:
    """Yields a hint for the lines that nothing ran, and for each mutant that survived."""
    hint = DiagnosticSeverity.Hint
    for lines in proof.unrun:
        count = lines.end_line - lines.line + 1
        what = f"these {count} changed lines" if count > 1 else "this changed line"
        yield Mark(lines.path, lines.line, hint, "notRun", f"No check ran {what}.", None, count)
    for mutant in proof.survivors:
        message = f"No test fails if {mutant.description}."
        yield Mark(mutant.path, mutant.line, hint, "mutantSurvived", message)
