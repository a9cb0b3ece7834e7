"""What is stored about the watching of a session."""

from waypost_protocol.base import Model


class WatchRecord(Model):
    summary: str | None = None
    """How the work stands, in a few words, for a status line."""
    problems: int = 0
    """How many of the things that the person was told still hold."""
    checking: bool = False
