"""The three wire formats: how each spells a request, and how its reply is read. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

Json = dict[str, Any]
Ending = Literal["complete", "truncated", "refused", "interrupted"]


@dataclass(frozen=True)
class Completion:
    text: str
    reason: str
    """Why it ended, in the provider's word."""
    input_tokens: int | None
    output_tokens: int | None


class Api(Protocol):
    endings: Mapping[str, Ending]
    """What each of the provider's reasons means. One that is not listed is never a reply."""

    def url(self, base: str) -> str: ...
    def headers(self, key: str | None) -> dict[str, str]: ...
    def limit_field(self, base: str) -> str: ...
    def conversation(self, system: str, turns: Sequence[Json]) -> Json: ...
    def response_format(self, schema: Json) -> Json: ...
    def read(self, body: Json) -> Completion: ...


class OpenAiChat:
    endings: Mapping[str, Ending] = {
        "stop": "complete",
        "length": "truncated",
        "content_filter": "refused",
        "refusal": "refused",
        "insufficient_system_resource": "interrupted",
        "aborted": "interrupted",
    }

    def url(self, base: str) -> str:
        return f"{base}/chat/completions"

    def headers(self, key: str | None) -> dict[str, str]:
        return _bearer(key)

    def limit_field(self, base: str) -> str:
        # OpenAI's reasoning models reject the old name, and Ollama knows no other.
        is_openai = base.startswith("https://api.openai.com/")
        return "max_completion_tokens" if is_openai else "max_tokens"

    def conversation(self, system: str, turns: Sequence[Json]) -> Json:
        return {"messages": [{"role": "system", "content": system}, *turns]}

    def response_format(self, schema: Json) -> Json:
        return {"response_format": {"type": "json_schema", "json_schema": _named_schema(schema)}}

    def read(self, body: Json) -> Completion:
        choice, usage = body["choices"][0], body.get("usage") or {}
        message = choice["message"]
        content = message.get("content") or ""
        return Completion(
            content if isinstance(content, str) else _text_of(content, "text"),
            "refusal" if message.get("refusal") else str(choice.get("finish_reason")),
            _token_count(usage, "prompt_tokens"),
            _token_count(usage, "completion_tokens"),
        )


class OpenAiResponses:
    endings: Mapping[str, Ending] = {
        "completed": "complete",
        "max_output_tokens": "truncated",
        "content_filter": "refused",
        "refusal": "refused",
        "server_error": "interrupted",
        "rate_limit_exceeded": "interrupted",
    }

    def url(self, base: str) -> str:
        return f"{base}/responses"

    def headers(self, key: str | None) -> dict[str, str]:
        return _bearer(key)

    def limit_field(self, base: str) -> str:
        return "max_output_tokens"

    def conversation(self, system: str, turns: Sequence[Json]) -> Json:
        # By default the provider would keep the user's code for later retrieval.
        return {"instructions": system, "input": turns, "store": False}

    def response_format(self, schema: Json) -> Json:
        return {"text": {"format": {"type": "json_schema", **_named_schema(schema)}}}

    def read(self, body: Json) -> Completion:
        messages = [item for item in body["output"] if item["type"] == "message"]
        # Earlier messages are commentary on the way to the answer.
        parts = messages[-1]["content"] if messages else []
        reason = (
            (body.get("error") or {}).get("code")
            or (body.get("incomplete_details") or {}).get("reason")
            or body.get("status")
        )
        usage = body.get("usage") or {}
        return Completion(
            _text_of(parts, "output_text"),
            "refusal" if any(part["type"] == "refusal" for part in parts) else str(reason),
            _token_count(usage, "input_tokens"),
            _token_count(usage, "output_tokens"),
        )


class Anthropic:
    endings: Mapping[str, Ending] = {
        "end_turn": "complete",
        "max_tokens": "truncated",
        "model_context_window_exceeded": "truncated",
        "refusal": "refused",
    }

    def url(self, base: str) -> str:
        return f"{base.removesuffix('/v1')}/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2026-10-21"} | ({"x-api-key": key} if key else {})

    def limit_field(self, base: str) -> str:
        return "max_tokens"

    def conversation(self, system: str, turns: Sequence[Json]) -> Json:
        return {"system": system, "messages": turns}

    def response_format(self, schema: Json) -> Json:
        return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}

    def read(self, body: Json) -> Completion:
        usage = body.get("usage") or {}
        fresh = _token_count(usage, "input_tokens")
        cached = sum(
            _token_count(usage, f"cache_{use}_input_tokens") or 0 for use in ("creation", "read")
        )
        return Completion(
            _text_of(body["content"], "text"),
            str(body.get("stop_reason")),
            None if fresh is None else fresh + cached,
            _token_count(usage, "output_tokens"),
        )


APIS: Mapping[str, Api] = {
    "openai-chat": OpenAiChat(),
    "openai-responses": OpenAiResponses(),
    "anthropic": Anthropic(),
}


def _bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def _named_schema(schema: Json) -> Json:
    # Strict mode rejects any schema with an optional field.
    return {"name": "answer", "schema": schema, "strict": False}


def _text_of(parts: Sequence[Json], kind: str) -> str:
    return "".join(part["text"] for part in parts if part["type"] == kind)


def _token_count(usage: Json, name: str) -> int | None:
    count = usage.get(name)
    return count if type(count) is int and count >= 0 else None
