"""A pure function, run in a process of its own.

A thread would not do for a large input: a parser and the garbage collector hold the interpreter's
lock for as long as they take, and the memory that they used stays with the daemon.
"""

import asyncio
import gc
import pickle
import sys
from asyncio.subprocess import PIPE
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

R = TypeVar("R")

MOST_BYTES_HERE = 128 * 2**10


async def computed(function: Callable[[], R], size: int) -> R:
    """Off the event loop, for an input of `size` bytes. A small one is not worth a process."""
    return await (apart(function) if size > MOST_BYTES_HERE else asyncio.to_thread(function))


async def apart(function: Callable[[], R]) -> R:
    """Cancelling ends the process. If the daemon dies, it ends when it has its answer."""
    call = await asyncio.to_thread(pickle.dumps, function)
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    try:
        answer, complaint = await child.communicate(call)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode:
        raise RuntimeError(f"Exit {child.returncode}: {complaint.decode(errors='replace')}")
    result: R = pickle.loads(answer)
    return result


if __name__ == "__main__":
    # Syntax trees live to the end, so collecting would only walk them again and again.
    gc.disable()
    pickle.dump(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)
