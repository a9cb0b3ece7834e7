"""`waypost serve`: standard input and output, joined to the daemon. It parses nothing."""

import os
import socket
import sys
import threading
from contextlib import suppress

from waypost import launch
from waypost.client import connect, frame, introduction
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
            line = launch.dial_or_start(home)
    except WaypostError as error:
        print(error.message, file=sys.stderr)
        return 2
    with line, suppress(OSError, KeyboardInterrupt):
        line.sendall(frame(introduction(launch.environment(home))))
        threading.Thread(target=_pass_on, args=(line,), daemon=True).start()
        while chunk := line.recv(CHUNK):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    return 0


def _pass_on(line: socket.socket) -> None:
    with suppress(OSError):
        while chunk := os.read(0, CHUNK):
            line.sendall(chunk)
        line.shutdown(socket.SHUT_WR)
