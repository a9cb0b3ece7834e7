"""Starts real daemons quickly, by forking a process that has imported the server already.

Importing is nearly all of a daemon's start, and the tests start well over a hundred. A forked
daemon runs the same `python -m waypost_server`, with its own session, environment and home.
Run as a script, this file is the template: a line of input asks for a daemon.
"""

import gc
import json
import os
import pkgutil
import runpy
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module

from waypost import launch
from waypost_protocol.home import HELD, HOME_VARIABLE, Home

# The system libraries of macOS do not survive a fork.
CAN_FORK = sys.platform == "linux"


class DaemonTemplate:
    """One template process, started when it is first needed. It ends with its input."""

    def __init__(self, env):
        self._env = env
        self._process = None

    def start_daemon(self, env):
        """Returns once a daemon listens in the home that `env` names."""
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", __file__],
            cwd="/",
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            print(json.dumps(env), file=self._process.stdin, flush=True)
            code = self._process.stdout.readline()
            assert code == "0\n", f"The daemon did not start: exit code {code}"
        except BaseException:
            # After a test's time-out, a late answer would be taken for the next test's.
            self.close()
            raise

    def close(self):
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
            self._process = None


def _import_server():
    gc.disable()
    server = import_module("waypost_server")
    for module in pkgutil.walk_packages(server.__path__, "waypost_server."):
        if not module.name.endswith(".__main__"):
            import_module(module.name)
    gc.freeze()
    gc.enable()


def _fork_on_request():
    """Returns only in a new daemon, whose parent is a client that leaves as soon as it listens."""
    for request in sys.stdin:
        if not (client := os.fork()):
            os.environ.clear()
            os.environ.update(json.loads(request))
            return _fork_daemon(Home(os.environ[HOME_VARIABLE]))
        print(os.waitstatus_to_exitcode(os.waitpid(client, 0)[1]), flush=True)
    os._exit(0)


def _fork_daemon(home):
    """Waits and tries again as `launch.dial_or_start` does."""
    deadline = time.monotonic() + launch.START_SECONDS
    daemon = 0
    while not launch.dial(home):
        if time.monotonic() > deadline:
            os._exit(1)
        if not daemon and not (daemon := os.fork()):
            return _detach()
        time.sleep(0.005)
        ended, status = os.waitpid(daemon, os.WNOHANG)
        if ended:
            daemon, code = 0, os.waitstatus_to_exitcode(status)
            if code not in (0, HELD):
                os._exit(code)
    os._exit(0)


def _detach():
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)


if __name__ == "__main__":
    _import_server()
    _fork_on_request()
    runpy.run_module("waypost_server", run_name="__main__")
