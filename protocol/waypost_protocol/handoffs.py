"""A note on work that was done in the wrong window, and the evidence behind it."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import Model, Text

EvidenceKind = Literal["request", "call", "result", "reply", "jobEnd"]


class Account(Model):
    """The agent's own account of its work. Nothing is checked, and an absent part is unknown."""

    summary: Text | None = None
    actions: Text | None = None
    artifacts: Text | None = None
    verification: Text | None = None
    external_effects: Text | None = None
    """What was pushed, sent, deployed or deleted."""
    remaining_work: Text | None = None


class Handoff(Model):
    """A note that hands work over to another session."""

    id: str
    session_id: str
    ticket: str | None = None
    at: datetime
    message_ids: list[str]
    """The requests that it covers."""
    note: str
    """Markdown, redacted, under 12,000 characters."""
    entries: int
    """How many records its manifest refers to."""


class EvidenceEntry(Model):
    """One record of the session log that a handoff refers to."""

    number: int
    """Its place in the manifest, from 1."""
    kind: EvidenceKind
    title: str
    mixed: bool = False
    """It also served a request that the handoff does not cover."""
    sha256: str
    """Of the record, when the handoff was made."""
    available: bool = True
    """False if the record has since gone or changed."""
