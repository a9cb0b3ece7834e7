"""Connects to a home's daemon, and starts it if there is none.

Any number of clients may start one at once: the daemon's own lock lets one live.
"""

import errno
import os
import socket
import sys
import time
from pathlib import Path

from waypost import errors
from waypost.daemon_process import DaemonProcess
from waypost.errors import WaypostError
from waypost_protocol.errors import Refusal
from waypost_protocol.home import HELD, HOME_VARIABLE, ROLE_VARIABLE, Home

START_SECONDS = 60
POLL_SECONDS, SUSPENDED_POLL_SECONDS = 0.02, 0.2


def dial(home: Home) -> socket.socket | None:
    try:
        path = os.fspath(home.socket())
    except Refusal as refusal:
        raise WaypostError(refusal.reason, refusal.message) from None
    for _ in range(round(errors.FROZEN_SECONDS / POLL_SECONDS)):
        connection = socket.socket(socket.AF_UNIX)
        connection.setblocking(False)
        if not (failure := connection.connect_ex(path)):
            connection.setblocking(True)
            return connection
        connection.close()
        # This one means that too many connections wait to be accepted.
        if failure != errno.EAGAIN:
            return None
        time.sleep(POLL_SECONDS)
    raise errors.frozen()


def dial_running(home: Home) -> socket.socket | None:
    """Connects, after waiting for a daemon that was suspended as it started or stopped."""
    for _ in range(round(errors.FROZEN_SECONDS / SUSPENDED_POLL_SECONDS)):
        if (connection := dial(home)) or not _is_suspended(home):
            return connection
        time.sleep(SUSPENDED_POLL_SECONDS)
    raise errors.frozen()


def dial_or_start(home: Home) -> socket.socket:
    if connection := dial_running(home):
        return connection
    import subprocess
    import threading

    if not can_start():
        message = "This installation of Waypost has been removed. Start this program again."
        raise WaypostError("setup", message)
    deadline = time.monotonic() + START_SECONDS
    message = f"The daemon did not start within {START_SECONDS} s. See {home.log}."
    message += " `waypost daemon stop` ends it."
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
        while not (connection := dial_running(home)):
            if daemon.poll() is not None or time.monotonic() >= deadline:
                break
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


def can_start() -> bool:
    """Whether the installation is still there, which a client that lives long may outlast."""
    return Path(sys.executable).exists() and Path(__file__).exists()


def _is_suspended(home: Home) -> bool:
    daemon = DaemonProcess.find(home)
    return bool(daemon and daemon.is_suspended())


def daemon_command() -> list[str]:
    return [sys.executable, "-P", "-m", "waypost_server"]


def daemon_environment(home: Home) -> dict[str, str]:
    """Returns the environment with no role: a daemon that an agent starts serves people too."""
    return {name: value for name, value in environment(home).items() if name != ROLE_VARIABLE}


def environment(home: Home) -> dict[str, str]:
    """Returns this process's environment, in a form that finds the same home from any folder."""
    return {**os.environ, HOME_VARIABLE: str(home.path)} if home.chosen else dict(os.environ)
