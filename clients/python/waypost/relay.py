"""`waypost serve`: standard input and output, joined to the daemon. It parses nothing."""

import os
import select
import socket
import sys
import threading
from contextlib import suppress

from waypost import launch
from waypost.client import connect, environment_message, frame
from waypost.errors import WaypostError
from waypost_protocol.home import Home

CHUNK = 2**16
QUIET_SECONDS = 2.0


def serve(standalone: bool) -> int:
    if standalone:
        os.execv(sys.executable, [*launch.daemon_command(), "--standalone"])
    home = Home()
    try:
        # This replaces an outdated daemon, and keeps the new one from leaving meanwhile.
        with connect():
            connection = launch.dial_or_start(home)
    except WaypostError as error:
        print(error.message, file=sys.stderr)
        return 2
    with connection, suppress(OSError, KeyboardInterrupt):
        connection.sendall(frame(environment_message(launch.environment(home))))
        threading.Thread(target=_copy_stdin, args=(connection,), daemon=True).start()
        try:
            while chunk := _receive(connection):
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
        except WaypostError as error:
            print(error.message, file=sys.stderr)
            return 2
    return 0


def _receive(connection: socket.socket) -> bytes:
    """Returns the daemon's next bytes. While it is quiet, another connection tests it for life."""
    while not select.select([connection], [], [], QUIET_SECONDS)[0]:
        try:
            connect(env={}, start=False).close()
        except WaypostError as error:
            if error.reason == "frozen":
                raise
    return connection.recv(CHUNK)


def _copy_stdin(connection: socket.socket) -> None:
    with suppress(OSError):
        while chunk := os.read(0, CHUNK):
            connection.sendall(chunk)
        connection.shutdown(socket.SHUT_WR)
