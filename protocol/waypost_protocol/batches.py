"""What the conversation guard knows: windows, and the messages that it holds for them."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import Id, Model, Text

Label = Literal["inScope", "explicitSwitch", "suspectedMisroute", "uncertain"]
GuardMode = Literal["hold", "hint", "off"]


class HeldMessage(Model):
    id: str
    """Its `messageId`."""
    text: str
    at: datetime
    attachments: int = 0
    """How many came with it. They are counted, not kept."""
    sender: str | None = None


class Batch(Model):
    """Messages that wait together for one decision."""

    id: str
    session_id: str
    state: Literal["held", "admitted", "cancelled", "moved"]
    token: str | None = None
    """Present while it is held. Each message that joins replaces it."""
    label: Label
    reason: str
    belongs_to: str | None = None
    """The session that it seems to be meant for."""
    messages: list[HeldMessage]
    """Oldest first."""
    question: str | None = None
    """While it is held: all that a person needs to decide, with what to type."""
    moved_to: str | None = None
    """The session that it was sent to, where it is a new, admitted batch."""
    moved_from: str | None = None
    delivered_with: str | None = None
    """The `messageId` of the prompt that took it to the agent. Absent: it has not gone."""


class Binding(Model):
    """What a session in a shared channel is for, and whose it is."""

    ticket: Id
    mandate: Text
    """What the session is about, for good."""
    sender: Id
    """The only one who decides about its batches."""
    discussion: Id | None = None
    """The thread where the sender must say so."""


class WindowStatus(Model):
    session_id: str
    cwd: str | None = None
    harness: str | None = None
    about: str | None = None
    """The start of its first message, objective or mandate."""
    words: list[str]
    """A few that are typical of it."""
    mode: GuardMode
    open: bool
    """False once it is closed, or has been silent for 12 hours."""
    last_active: datetime
    binding: Binding | None = None
    held: str | None = None
    """The id of the batch that waits for a person."""
    undelivered: list[str]
    """The ids of the admitted batches that will go with its next prompt."""
