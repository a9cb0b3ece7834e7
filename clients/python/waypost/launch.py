"""Reaching a home's daemon, and starting it if there is none.

Any number of clients may start one at once: the daemon's own lock lets one live.
"""

import os
import socket
import sys
import time

from waypost.errors import WaypostError
from waypost_protocol.errors import Refusal
from waypost_protocol.home import HELD, HOME_VARIABLE, ROLE_VARIABLE, Home

START_SECONDS = 60
POLL_SECONDS = 0.02


def dial(home: Home) -> socket.socket | None:
    try:
        path = os.fspath(home.socket())
    except Refusal as refusal:
        raise WaypostError(refusal.reason, refusal.message) from None
    line = socket.socket(socket.AF_UNIX)
    try:
        line.connect(path)
    except OSError:
        line.close()
        return None
    return line


def dial_or_start(home: Home) -> socket.socket:
    if line := dial(home):
        return line
    import subprocess
    import threading

    deadline = time.monotonic() + START_SECONDS
    complaint = f"The daemon did not start within {START_SECONDS} s. See {home.log}."
    while time.monotonic() < deadline:
        daemon = subprocess.Popen(
            daemon_command(),
            cwd="/",
            env=daemon_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        while not (line := dial(home)) and daemon.poll() is None and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        if line or daemon.returncode is None:
            # So that a client that outlives the daemon is left with no zombie.
            threading.Thread(target=daemon.communicate, daemon=True).start()
            if line:
                return line
            break
        complaint = daemon.communicate()[1].decode(errors="replace").strip()
        if daemon.returncode not in (0, HELD):
            reason = "setup" if daemon.returncode == 2 else "internal"
            raise WaypostError(reason, complaint or f"The daemon failed to start. See {home.log}.")
    raise WaypostError("unavailable", complaint)


def daemon_command() -> list[str]:
    return [sys.executable, "-P", "-m", "waypost_server"]


def daemon_environment(home: Home) -> dict[str, str]:
    """A daemon that an agent happens to start serves people too."""
    return {name: value for name, value in environment(home).items() if name != ROLE_VARIABLE}


def environment(home: Home) -> dict[str, str]:
    """This process's, in a form that finds the same home from any folder."""
    return {**os.environ, HOME_VARIABLE: str(home.path)} if home.chosen else dict(os.environ)
