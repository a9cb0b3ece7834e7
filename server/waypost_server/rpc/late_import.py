"""Imports the JSON-RPC side once the daemon is running, since the first hook need not wait for it.

pygls and its types are a third of all that the daemon imports.
"""

import asyncio
import gc
from functools import cache
from importlib import import_module

from waypost_server.workspace import installation

# With no client it is imported all the same, since by the first the installation may be gone.
DELAY_SECONDS = 1


async def wait() -> None:
    """Returns once `waypost_server.rpc.connection` is imported. Hooks are answered meanwhile."""
    await asyncio.shield(_start())


async def after_first_hooks() -> None:
    await asyncio.sleep(DELAY_SECONDS)
    await wait()


@cache
def _start() -> asyncio.Task[None]:
    return asyncio.create_task(asyncio.to_thread(_import))


def _import() -> None:
    gc.disable()
    try:
        import_module("waypost_server.rpc.connection")
        installation.load()
        gc.freeze()
    finally:
        gc.enable()
