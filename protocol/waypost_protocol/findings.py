"""What a review has to say about a change."""

from waypost_protocol.base import Model


class Occurrence(Model):
    """One of the notes that were folded into a finding."""

    path: str
    line: int | None = None
    message: str


class Finding(Model):
    """One thing that a review has to say: an objection, or a note."""

    rule: str
    """What raised it, such as `checkFailed` or `emptyDiff`."""
    blocking: bool
    """False for a note, which stops nothing."""
    message: str
    path: str | None = None
    """Relative to the repository's root."""
    line: int | None = None
    """From 1."""
    evidence: str | None = None
    """The output or source text that shows it."""
    id: str | None = None
    """Present on a blocking finding that is a matter of judgement, so that a person can accept it.
    It is the same on any machine for the same edit."""
    waived: str | None = None
    """Why it no longer blocks: a person accepted it, or the reviewer explained it."""
    occurrences: list[Occurrence] | None = None
    """Present on a note that stands for several alike: all of them, its own place first."""
