"""Connects to a home's daemon, and starts it if there is none.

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
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        return None
    return connection


def dial_or_start(home: Home) -> socket.socket:
    if connection := dial(home):
        return connection
    import subprocess
    import threading

    deadline = time.monotonic() + START_SECONDS
    message = f"The daemon did not start within {START_SECONDS} s. See {home.log}."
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
        while (
            not (connection := dial(home)) and daemon.poll() is None and time.monotonic() < deadline
        ):
            time.sleep(POLL_SECONDS)
        if connection or daemon.returncode is None:
            # So that a client that outlives the daemon is left with no zombie.
            threading.Thread(target=daemon.communicate, daemon=True).start()
            if connection:
                return connection
            break
        message = daemon.communicate()[1].decode(errors="replace").strip()
        if daemon.returncode not in (0, HELD):
            reason = "setup" if daemon.returncode == 2 else "internal"
            raise WaypostError(reason, message or f"The daemon failed to start. See {home.log}.")
    raise WaypostError("unavailable", message)


def daemon_command() -> list[str]:
    return [sys.executable, "-P", "-m", "waypost_server"]


def daemon_environment(home: Home) -> dict[str, str]:
    """Returns the environment with no role: a daemon that an agent starts serves people too."""
    return {name: value for name, value in environment(home).items() if name != ROLE_VARIABLE}


def environment(home: Home) -> dict[str, str]:
    """Returns this process's environment, in a form that finds the same home from any folder."""
    return {**os.environ, HOME_VARIABLE: str(home.path)} if home.chosen else dict(os.environ)
