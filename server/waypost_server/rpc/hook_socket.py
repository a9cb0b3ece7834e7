"""Serves the socket of `waypost-hook`, which has no time to import JSON or to shake hands.

A request is a line with two lengths, and then that many bytes each: the harness's name, the hook's
folder and its variables, parted by NUL; and the payload. Dots follow while the answer takes time.
The reply, parted by NUL too, is the exit code, whether a session begins, and what to print on
standard output and on standard error. Hooks of any version may call, so this never changes.

The word `unheard` among the variables means that the harness has not waited for this reply.
"""

import asyncio
import logging
from contextlib import closing, suppress

from waypost_protocol.errors import Refusal
from waypost_server.harnesses.adapters.hook_commands import STATUS
from waypost_server.harnesses.hooks import HookOutput
from waypost_server.harnesses.hooks.unheard_replies import UnheardReplies
from waypost_server.harnesses.status_line import StatusLine
from waypost_server.rpc import framing
from waypost_server.services import Services
from waypost_server.workspace import caller

log = logging.getLogger(__name__)

FIRST_DOT_SECONDS, DOT_SECONDS = 0.2, 1
REQUEST_SECONDS = 30


async def serve(
    services: Services,
    unheard: UnheardReplies,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, OSError, ValueError):
        async with asyncio.timeout(REQUEST_SECONDS):
            lengths = [int(word) for word in (await reader.readline()).split()]
            if len(lengths) != 2 or max(lengths) > framing.MAX_MESSAGE_BYTES:
                return
            head, body = [await reader.readexactly(length) for length in lengths]
        # A status line is redrawn for as long as its window is open, which is no use of the daemon.
        is_use = not head.startswith(f"{STATUS}\0".encode())
        services.clients += is_use
        services.connections += is_use
        try:
            answering = asyncio.create_task(_answer(services, unheard, head, body))
            await _send_when_ready(answering, reader, writer)
        finally:
            services.clients -= is_use


async def _send_when_ready(
    answering: asyncio.Task[HookOutput], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Sends dots until the answer is ready, then the answer. Stops if the hook hangs up."""
    leaving = asyncio.create_task(_wait_for_hangup(reader))
    both, pause = (answering, leaving), FIRST_DOT_SECONDS
    try:
        while not (await asyncio.wait(both, timeout=pause, return_when=asyncio.FIRST_COMPLETED))[0]:
            writer.write(b".")
            pause = DOT_SECONDS
        if answering.done():
            reply = answering.result()
            fields = (str(reply.code), "begins" * reply.begins, reply.out, reply.err)
            writer.write("\0".join(f.replace("\0", "") for f in fields).encode(errors="replace"))
            writer.write_eof()
    finally:
        answering.cancel()
        leaving.cancel()


async def _wait_for_hangup(reader: asyncio.StreamReader) -> None:
    with suppress(OSError):
        await reader.read(1)


async def _answer(
    services: Services, unheard: UnheardReplies, head: bytes, body: bytes
) -> HookOutput:
    try:
        harness, cwd, *variables = head.decode(errors="surrogateescape").split("\0")
        env = dict(variable.partition("=")[::2] for variable in variables)
        body = body.decode("utf-8-sig", errors="replace").encode()
        await framing.yield_if_large(body)
        payload = framing.parse_json(body)
        await framing.yield_if_large(body)
        if not isinstance(payload, dict):
            return HookOutput(err="Waypost ignored this event: it is not a JSON object.\n")
        is_unheard = env.pop("unheard", None) == ""
        with caller.acting_for(env):
            if harness == STATUS:
                parts = services.session_log, services.session_configs, services.guard
                line = await StatusLine(*parts, services.tasks).text(payload, cwd, env)
                return HookOutput(out=f"{line}\n")
            output = await services.hooks.answer(harness, payload, cwd, env)
        if is_unheard:
            unheard.keep(payload, output)
        return unheard.add_to(payload, output)
    except framing.BadMessage as bad:
        return HookOutput(err=f"Waypost ignored this event. {bad.message}\n")
    except Refusal as refusal:
        return HookOutput(err=f"{refusal.message}\n", code=1)
    except Exception:
        log.exception("A hook's payload could not be read")
        return HookOutput(
            err="Waypost could not read this event. The daemon's log has the details.\n"
        )
