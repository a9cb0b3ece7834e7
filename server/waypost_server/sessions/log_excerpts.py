"""The bounded, redacted part of a text or a tool call that goes into the log."""

import json

from pydantic_core import to_json

from waypost_protocol.tools import Tool
from waypost_server.redaction import MASK, Redactor

MESSAGE = 24_000
OUTPUT = 4000
ARGUMENTS = 2000
MAX_PATHS = 50
MAX_PATH_CHARS = 1000
MAX_BRACKETS = 100
"""JSON that is nested too deeply could not be read back."""
# Redacted along with what is kept, so that no cut falls inside a secret before it is masked.
MARGIN = 2000


def excerpt(text: str, limit: int, redact: Redactor) -> str:
    """Redacts and cuts the text. Both ends stay, since there a program says what happened."""
    half, size = limit // 2, len(text)
    if size <= limit + 2 * MARGIN:
        head = tail = redact(text)
        if len(head) <= limit:
            return head
    else:
        head = redact(text[: half + MARGIN])[: -MARGIN // 2]
        tail = redact(text[-half - MARGIN :])[MARGIN // 2 :]
    return f"{head[:half]}\n[... cut from {size:,} characters ...]\n{tail[-half:]}"


def masked(value: object, redact: Redactor) -> object:
    """Redacts a JSON value of bounded depth, and keeps its shape."""
    if isinstance(value, list):
        return [masked(each, redact) for each in value]
    if isinstance(value, dict):
        return {name: _masked_field(name, each, redact) for name, each in value.items()}
    return redact(value) if isinstance(value, str) else value


def _masked_field(name: str, value: object, redact: Redactor) -> object:
    """Redacts a field with its name, since some secrets are known only by that."""
    shown = masked(value, redact)
    field = json.dumps({name: shown})
    return MASK if isinstance(shown, str) and redact(field) != field else shown


def logged(tool: Tool, redact: Redactor) -> Tool:
    arguments = tool.input
    if isinstance(arguments, dict) and tool.command is not None:
        arguments = {name: value for name, value in arguments.items() if value != tool.command}
    if arguments:
        text = to_json(arguments).decode()
        shown = excerpt(text, ARGUMENTS, redact)
        if shown != text or text.count("[") + text.count("{") > MAX_BRACKETS:
            arguments = shown
    return Tool(
        name=tool.name[:200],
        kind=tool.kind,
        command=tool.command and excerpt(tool.command, OUTPUT, redact),
        paths=tool.paths
        and [excerpt(path, MAX_PATH_CHARS, redact) for path in tool.paths[:MAX_PATHS]],
        input=arguments,
    )
