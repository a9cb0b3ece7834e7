"""What a review needs from a model, whether an HTTP API or an agent CLI provides it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from waypost_protocol.base import Usage


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class ModelReply:
    text: str
    usage: Usage


class ModelFault(Exception):
    """No usable reply. The message names the cause and the next step, and never holds a key."""

    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        retry_after: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.transient = transient
        self.retry_after = retry_after
        self.usage = usage


class LanguageModel(Protocol):
    route: str
    """How the model is reached, for the record: "claude", "openai-chat:deepseek-flash"."""

    async def ask(
        self,
        system: str,
        messages: Sequence[Message],
        *,
        schema: Mapping[str, Any] | None,
        timeout: float,
    ) -> ModelReply:
        """Makes one request, without tools. A reply that is not whole, or empty, is a ModelFault.

        The model is asked to follow `schema`; the caller still has to validate the reply.
        """


def with_schema(system: str, schema: Mapping[str, Any] | None) -> str:
    """Adds the schema to the prompt: the only way to ask for one that every provider accepts."""
    if schema is None:
        return system
    shape = json.dumps(dict(schema), ensure_ascii=False, separators=(",", ":"))
    return f"{system}\n\nAnswer with JSON alone, no code fence, matching this JSON Schema:\n{shape}"
