"""`session/*`: the six calls that embed Waypost in a harness."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import Id, Model


class SessionParams(Model):
    session_id: Id
    at: datetime | None = None
    """When it happened, for replays. Absent: now."""


class PromptParams(SessionParams):
    text: str
    message_id: Id | None = None
    """Sent again, it gives the same answer."""
    source: Literal["human", "machine"] = "human"
    attachments: int = 0
    """How many files or images came with it."""
    sender: Id | None = None
    """Who wrote it, in a shared channel."""
    discussion: Id | None = None
    """The thread that it was written in, in a shared channel."""


class BatchTicket(Model):
    id: str
    token: str
    """What a person gives to allow, cancel or move it."""


class PromptResult(Model):
    decision: Literal["admit", "hold", "handled"]
    """`handled`: the text was a control, and needs no model turn."""
    context: str | None = None
    """For the model."""
    message: str | None = None
    """For the person."""
    batch: BatchTicket | None = None
