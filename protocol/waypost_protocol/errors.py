"""Refusals: the errors that a caller can do something about."""

from typing import Literal

Reason = Literal[
    "forbidden",
    "notFound",
    "ambiguous",
    "stale",
    "invalidState",
    "invalidParams",
    "invalidPlan",
    "invalidConfig",
    "untrusted",
    "setup",
    "limit",
    "unavailable",
]

REFUSED = -32803  # LSP's RequestFailed


class Refusal(Exception):
    """A request that was understood and declined. The message names the cause and the next step."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
