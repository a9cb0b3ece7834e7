"""Runs a pure function off the event loop, in a process of its own if its input is large.

A thread would not do for a large input: a parser and the garbage collector hold the interpreter's
lock for as long as they take, and the memory that they used stays with the daemon.
"""

import asyncio
import gc
import os
import pickle
import sys
import threading
from asyncio.subprocess import PIPE
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from waypost_protocol.errors import Refusal
from waypost_server.workspace import installation

R = TypeVar("R")

MAX_IN_THREAD_BYTES = 128 * 2**10


async def offload(function: Callable[[], R], size: int) -> R:
    """Runs `function` off the event loop: in a thread, or for a large `size` in a process.

    Once the installation has changed, only this process has the code, so a thread has to do.
    """
    if size > MAX_IN_THREAD_BYTES and await asyncio.to_thread(installation.is_intact):
        try:
            return await run_in_subprocess(function)
        except (OSError, RuntimeError):
            if await asyncio.to_thread(installation.is_intact):
                raise
    return await asyncio.to_thread(function)


async def run_in_subprocess(function: Callable[[], R]) -> R:
    """Runs `function` in a process that neither a cancellation nor `kill -9` leaves behind."""
    call = await asyncio.to_thread(pickle.dumps, function)
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    assert child.stdin
    assert child.stdout
    assert child.stderr
    try:
        child.stdin.write(call)
        answer, complaint = await asyncio.gather(child.stdout.read(), child.stderr.read())
        code = await child.wait()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if code < 0:
        raise Refusal(
            "unavailable",
            f"The process that reads a large diff or output was ended by signal {-code}. "
            "If memory ran out, free some, then try again.",
        )
    if code:
        raise RuntimeError(complaint.decode(errors="replace"))
    result: R = pickle.loads(answer)
    return result


def _end_with_input() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    # Syntax trees live to the end, so collecting would only walk them again and again.
    gc.disable()
    work = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_input, daemon=True).start()
    pickle.dump(work(), sys.stdout.buffer)
