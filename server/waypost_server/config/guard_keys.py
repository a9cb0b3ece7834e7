"""The keys that govern the conversation guard."""

from typing import Literal

from pydantic import Field

from waypost_protocol.batches import GuardMode
from waypost_server.config.table import Keys


class GuardKeys(Keys):
    """Keys for either file."""

    guard: GuardMode = "hold"
    """What to do with a message that seems meant for another window. `hint` only says so."""
    guard_denies_tools: bool = False
    """While a message is held, also deny the tools of that session and of its children."""


class UserGuardKeys(Keys):
    """Keys for the user's file alone."""

    guard_model: str | None = None
    """A name under `[models]` that judges messages. It is sent their text, redacted."""
    guard_model_for: Literal["doubtful", "all"] = "doubtful"
    """`doubtful`: only the messages that the default classifier would hold or hint at."""
    guard_model_timeout: float = Field(default=30, gt=0, le=600)
    """Seconds that the model has, after which the message is held for a person."""
