"""`waypost serve`: standard input and output, joined to the daemon. It parses nothing."""

import os
import socket
import sys
import threading
from contextlib import suppress

from waypost import launch
from waypost.client import connect, environment_message, frame
from waypost.errors import WaypostError
from waypost_protocol.home import Home

CHUNK = 2**16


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
        while chunk := connection.recv(CHUNK):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    return 0


def _copy_stdin(connection: socket.socket) -> None:
    with suppress(OSError):
        while chunk := os.read(0, CHUNK):
            connection.sendall(chunk)
        connection.shutdown(socket.SHUT_WR)
