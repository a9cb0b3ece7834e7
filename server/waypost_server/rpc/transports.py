"""The ways in: Unix sockets for many clients, and standard input and output for one."""

import asyncio
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from waypost_server.rpc import connection, hook_socket
from waypost_server.services import Services

CHUNK = 2**16
HOOK_SOCKET = "daemon.hook"

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[Any, Any, None]]


@asynccontextmanager
async def on_socket(services: Services, path: Path) -> AsyncIterator[None]:
    """The caller holds the home's lock, so a socket file that is there already is stale."""
    hooks, link = path.with_suffix(".hook"), services.home.path / HOOK_SOCKET
    if hooks != link:
        link.unlink(missing_ok=True)
        link.symlink_to(hooks)
    # That for hooks first: whoever starts a daemon waits for the other.
    async with (
        _listening(hooks, partial(hook_socket.serve, services)),
        _listening(path, partial(connection.serve, services)),
    ):
        yield


@asynccontextmanager
async def _listening(path: Path, serve: Serve) -> AsyncIterator[None]:
    clients: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = asyncio.create_task(serve(reader, writer))
        clients.add(client)
        client.add_done_callback(clients.discard)

    path.unlink(missing_ok=True)
    server = await asyncio.start_unix_server(accept, path, backlog=1024)
    path.chmod(0o600)
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        for client in clients:
            client.cancel()
        await asyncio.gather(*clients, return_exceptions=True)


@asynccontextmanager
async def on_stdio(services: Services) -> AsyncIterator[None]:
    """The daemon stops when its one client has left."""
    source, sink = os.dup(0), os.dup(1)
    # Nothing that prints can then damage a message.
    os.dup2(2, 1)
    reader, writer, copying = await _streams(source, sink)
    client = asyncio.create_task(connection.serve(services, reader, writer))
    client.add_done_callback(lambda _: services.stopping.set())
    try:
        yield
    finally:
        client.cancel()
        await asyncio.gather(client, return_exceptions=True)
        if copying:
            await asyncio.to_thread(copying.join, connection.LAST_ANSWERS)


async def _streams(
    source: int, sink: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, threading.Thread | None]:
    loop = asyncio.get_running_loop()
    if all(Path(f"/dev/fd/{fd}").is_fifo() for fd in (source, sink)):
        reader = asyncio.StreamReader()
        await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(source, "rb", 0)
        )
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), os.fdopen(sink, "wb", 0)
        )
        return reader, asyncio.StreamWriter(transport, protocol, None, loop), None
    # The loop cannot watch a file, and must not change the mode of a terminal.
    ours, theirs = socket.socketpair()

    def copy_in() -> None:
        with suppress(OSError):
            while chunk := os.read(source, CHUNK):
                theirs.sendall(chunk)
            theirs.shutdown(socket.SHUT_WR)

    def copy_out() -> None:
        with suppress(OSError), os.fdopen(sink, "wb") as file:
            while chunk := theirs.recv(CHUNK):
                file.write(chunk)
                file.flush()

    threading.Thread(target=copy_in, daemon=True).start()
    copying = threading.Thread(target=copy_out, daemon=True)
    copying.start()
    return (*await asyncio.open_unix_connection(sock=ours), copying)
