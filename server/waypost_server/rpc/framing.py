"""Reads one JSON-RPC message from a stream, or raises the error that answers it."""

import asyncio
import json
from typing import Any

import pydantic_core

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_SKIPPED_BYTES = 256 * 2**20
MAX_HEADERS = 32
LARGE_MESSAGE_BYTES, YIELD_SECONDS_PER_MIB = 2**20, 0.001

PARSE_ERROR = -32700
INVALID_REQUEST = -32600


class BadMessage(Exception):
    """A message that cannot be served, with what its error response needs."""

    def __init__(
        self,
        code: int,
        message: str,
        *,
        id: int | str | None = None,
        limit: bool = False,
        fatal: bool = False,
        unread: int = 0,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.id = id
        self.limit = limit
        self.fatal = fatal
        """Where the next message starts cannot be known."""
        self.unread = unread
        """Bytes to pass over, once the refusal is on its way."""


async def read_message(reader: asyncio.StreamReader) -> dict[str, Any]:
    body = await read_body(reader)
    await yield_if_large(body)
    message = parse(body)
    await yield_if_large(body)
    return message


async def read_body(reader: asyncio.StreamReader) -> bytes:
    """Returns one message's bytes. Raises IncompleteReadError at the end of the stream."""
    length = b""
    for count in range(MAX_HEADERS):
        try:
            line = (await reader.readuntil(b"\n")).strip()
        except asyncio.LimitOverrunError:
            break
        name, colon, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = value.strip()
        elif (count and not line) or (line and not colon) or line.startswith(b"{"):
            break
    else:
        length = b""
    if not length.isdigit():
        raise BadMessage(INVALID_REQUEST, "A message needs a Content-Length header.", fatal=True)
    size = int(length[:20])
    if size > MAX_MESSAGE_BYTES:
        message = f"A message may have {MAX_MESSAGE_BYTES // 2**20} MiB at most."
        fatal = size > MAX_SKIPPED_BYTES
        raise BadMessage(INVALID_REQUEST, message, limit=True, fatal=fatal, unread=size)
    return await reader.readexactly(size)


async def skip(reader: asyncio.StreamReader, size: int) -> None:
    while size:
        size -= len(await reader.readexactly(min(size, 2**16)))


async def yield_if_large(body: bytes) -> None:
    """Lets other clients' requests finish between two costly steps with a large message."""
    if len(body) > LARGE_MESSAGE_BYTES:
        await asyncio.sleep(len(body) / LARGE_MESSAGE_BYTES * YIELD_SECONDS_PER_MIB)


def parse_json(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError:
        return _parse_leniently(body)


def parse(body: bytes) -> dict[str, Any]:
    message = parse_json(body)
    if not isinstance(message, dict):
        raise BadMessage(INVALID_REQUEST, "A message is one JSON object. Batches are not taken.")
    id = _id_of(message)
    is_call = isinstance(message.get("method"), str)
    is_reply = "method" not in message and ("result" in message or "error" in message)
    if message.get("jsonrpc") != "2.0" or not (is_call or is_reply):
        raise BadMessage(INVALID_REQUEST, 'A message needs "jsonrpc": "2.0" and a method.', id=id)
    if is_call and "id" in message and id is None:
        raise BadMessage(INVALID_REQUEST, "An id is a string or an integer.")
    return message


def _parse_leniently(body: bytes) -> Any:
    """Parses what the quick parser refused, to mend half a surrogate pair or name the fault."""
    too_deep = BadMessage(INVALID_REQUEST, "A message may nest 200 deep at most.", limit=True)
    try:
        message = json.loads(body.decode())
        mended = json.dumps(message, ensure_ascii=False, allow_nan=False).encode(errors="replace")
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise BadMessage(PARSE_ERROR, f"Not JSON in UTF-8: {error}") from None
    try:
        return pydantic_core.from_json(mended)
    except ValueError:
        too_deep.id = _id_of(message)
        raise too_deep from None


def _id_of(message: object) -> int | str | None:
    id = message.get("id") if isinstance(message, dict) else None
    return id if isinstance(id, int | str) and not isinstance(id, bool) else None
