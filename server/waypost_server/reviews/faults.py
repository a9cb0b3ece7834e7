"""Why a review reached no verdict. That is not the agent's doing, and accepts nothing."""

from typing import Literal

FaultKind = Literal["setup", "external", "internal"]
"""The cause: the user's commands or configuration; a model, git or the disk; a bug in Waypost."""

INTERNAL = "An internal fault"


class ReviewFault(Exception):
    def __init__(self, message: str, kind: FaultKind = "external") -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind


class OutOfTime(ReviewFault):
    """The time budget ended a run, which so says nothing. The pipeline goes on without it."""
