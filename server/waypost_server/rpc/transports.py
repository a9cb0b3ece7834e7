"""Listens for clients: many on Unix sockets, or one on standard input and output."""

import asyncio
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from waypost_server.background_jobs import JobGroup
from waypost_server.harnesses.hooks.unheard_replies import UnheardReplies
from waypost_server.rpc import hook_socket, late_import
from waypost_server.services import Services

CHUNK_BYTES = 2**16
HOOK_SOCKET = "daemon.hook"

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[Any, Any, None]]


@asynccontextmanager
async def on_socket(services: Services, path: Path) -> AsyncIterator[None]:
    """Serves both sockets. The caller holds the home's lock, so an existing file is stale."""
    hooks, link = path.with_suffix(".hook"), services.home.path / HOOK_SOCKET
    if hooks != link:
        link.unlink(missing_ok=True)
        link.symlink_to(hooks)
    # That for hooks first: whoever starts a daemon waits for the other.
    async with (
        _listening(hooks, partial(hook_socket.serve, services, UnheardReplies(services.tasks))),
        _listening(path, partial(_serve_client, services)),
    ):
        yield


async def _serve_client(
    services: Services, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with closing(writer):
        services.clients += 1
        try:
            await late_import.wait()
        finally:
            services.clients -= 1
        from waypost_server.rpc import connection

        await connection.serve(services, reader, writer)


@asynccontextmanager
async def _listening(path: Path, serve: Serve) -> AsyncIterator[None]:
    clients = JobGroup("connection", keeps_daemon_alive=False)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.start(path.name, serve(reader, writer))

    path.unlink(missing_ok=True)
    server = await asyncio.start_unix_server(accept, path, backlog=1024)
    path.chmod(0o600)
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        await clients.close()


@asynccontextmanager
async def on_stdio(services: Services) -> AsyncIterator[None]:
    """Serves one client, and stops the daemon when it has left."""
    await late_import.wait()
    from waypost_server.rpc import connection

    source, sink = os.dup(0), os.dup(1)
    # Nothing that prints can then damage a message.
    os.dup2(2, 1)
    # Threads copy to and from a socket, since the loop cannot watch every kind of file.
    ours, theirs = socket.socketpair()
    threading.Thread(target=_copy_in, args=(source, theirs), daemon=True).start()
    (output := threading.Thread(target=_copy_out, args=(theirs, sink), daemon=True)).start()
    reader, writer = await asyncio.open_unix_connection(sock=ours)
    client = asyncio.create_task(connection.serve(services, reader, writer))
    client.add_done_callback(lambda _: services.stopping.set())
    try:
        yield
    finally:
        client.cancel()
        await asyncio.gather(client, return_exceptions=True)
        await asyncio.to_thread(output.join, connection.DRAIN_SECONDS)


def _copy_in(source: int, daemon: socket.socket) -> None:
    with suppress(OSError):
        try:
            os.set_blocking(source, True)
            while chunk := os.read(source, CHUNK_BYTES):
                daemon.sendall(chunk)
        finally:
            daemon.shutdown(socket.SHUT_WR)


def _copy_out(daemon: socket.socket, sink: int) -> None:
    with suppress(OSError), os.fdopen(sink, "wb") as file:
        try:
            os.set_blocking(sink, True)
            while chunk := daemon.recv(CHUNK_BYTES):
                file.write(chunk)
                file.flush()
        finally:
            # A client that no longer reads has left.
            daemon.shutdown(socket.SHUT_RDWR)
