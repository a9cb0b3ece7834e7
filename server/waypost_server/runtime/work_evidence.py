"""What a session's log shows of its tests, builds, commits and pushes."""

from waypost_protocol.base import Model


class WorkEvidence(Model):
    """The latest outcome of each."""
