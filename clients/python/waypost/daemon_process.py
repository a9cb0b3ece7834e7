"""Finds, waits for and kills the process of a home's daemon, for when its socket is of no use."""

import fcntl
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from waypost_protocol.home import Home

if TYPE_CHECKING:
    import psutil

POLL_SECONDS = 0.02


class DaemonProcess(NamedTuple):
    """The daemon that held the home's lock when it was found, and none that follows it."""

    home: Home
    pid: int

    @classmethod
    def find(cls, home: Home) -> Self | None:
        """Returns the holder of the home's lock. A standalone daemon is its own client's affair."""
        with suppress(OSError):
            found = re.match(rb"a daemon, process (\d+)", home.holder.read_bytes())
            if found and _is_locked(home.lock):
                return cls(home, int(found[1]))
        return None

    def is_running(self) -> bool:
        return self == self.find(self.home)

    def is_suspended(self) -> bool:
        """Whether a signal or a debugger has stopped it."""
        import psutil

        with suppress(psutil.Error):
            status = psutil.Process(self.pid).status()
            if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
                return bool(self._process())
        return False

    def wait(self, seconds: float) -> bool:
        """Returns whether it let go of the home in that time, not counting any spent asleep."""
        for _ in range(round(seconds / POLL_SECONDS)):
            if not self.is_running():
                return True
            time.sleep(POLL_SECONDS)
        return not self.is_running()

    def kill(self) -> None:
        """Kills it, if the process with its pid is surely this daemon."""
        import psutil

        with suppress(psutil.Error):
            if process := self._process():
                process.kill()

    def _process(self) -> "psutil.Process | None":
        """Returns the process if it has the lock open. The pid may be reused, or a container's."""
        import psutil

        process = psutil.Process(self.pid)
        for file in process.open_files():
            with suppress(OSError):
                if self.home.lock.samefile(file.path):
                    return process
        return None


def _is_locked(lock: Path) -> bool:
    with lock.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
