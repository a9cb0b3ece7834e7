"""The entries of the event log, which clients follow to learn of every change."""

from datetime import datetime
from typing import Any

from waypost_protocol.base import Actor, Model


class Event(Model):
    """One entry of the event log."""

    seq: int = 0
    """Rises through the whole log, and is never used twice."""
    subject: str
    """`task:ID`, `session:ID`, `consult:ID`, `review:ID` for a review with no task, or
    `output:ID` for what the agent of a task printed."""
    kind: str
    """Such as `task/paused` or `review/check`. Later versions add kinds."""
    summary: str
    """One line for a person."""
    at: datetime
    by: Actor = "waypost"
    data: dict[str, Any] = {}
    """For `task/*`: the changed fields, under `task`, and those of each node, under `nodes`."""
