"""Any bytes give messages that can be answered, or a refusal that can be sent.

Run with `python -m tests.fuzz.frames -max_total_time=180`.
"""

import asyncio
from contextlib import suppress

import atheris
import pydantic_core

from tests.fuzz.engine import fuzz
from tests.support.wire import framed, request

with atheris.instrument_imports(include=["waypost_server"]):
    from waypost_server.rpc import framing

LOOP = asyncio.new_event_loop()
SEEDS = [
    framed(request("initialize", {"capabilities": {}})) + framed(request("task/list", id="a")),
    framed({"jsonrpc": "2.0", "id": 1, "error": {"code": 1.5e10, "message": "\ud800"}}),
    b"Content-Type: x\r\n" + framed(b"[" * 250 + b"]" * 250),
    b'{"jsonrpc": "2.0", "method": "exit", "params": [null, true, -1e3]}',
]
WORDS = ["Content-Length: ", "\r\n\r\n", '"id":', '"method":', "\\ud800", "1e999", "NaN", "9" * 40]


async def read_all(data):
    reader = asyncio.StreamReader(limit=256)
    reader.feed_data(data)
    reader.feed_eof()
    with suppress(asyncio.IncompleteReadError):
        while True:
            try:
                pydantic_core.to_json(framing.parse(await framing.read_body(reader)))
            except framing.BadMessage as bad:
                pydantic_core.to_json([bad.id, bad.message])
                if bad.fatal:
                    return
                await framing.skip(reader, bad.unread)


def target(data):
    # A mutation seldom keeps a length right, so the bytes are also tried as a body.
    LOOP.run_until_complete(read_all(framed(data) + data))


if __name__ == "__main__":
    fuzz(target, SEEDS, WORDS)
