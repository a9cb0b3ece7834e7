"""A child and everything that it started, found again after they have scattered.

A process group is not enough: agent CLIs put each tool call in a session of its own. So a family is
the leader's session, whoever inherited its mark in the environment, and their descendants.

Run as a module, this ends the family in one record. That is how children die with the daemon.
"""

import os
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "WAYPOST_RUN"
GRACE = 2.0
# Too short for the system to run through its pids and give out an old one again.
BRIEF = 2.0


class ProcessTree:
    """The record's name is the mark; its content is the leader's pid and time of birth."""

    def __init__(self, record: Path) -> None:
        self.record = record
        self._session: int | None = None
        self._elders: set[int] = set()
        self._founded = 0.0

    @classmethod
    def founded(cls, record: Path) -> "ProcessTree":
        """Before its leader starts. After a brief life, older processes need not be examined."""
        family = cls(record)
        family._founded, family._elders = time.time(), set(psutil.pids())
        return family

    @classmethod
    def recorded(cls, record: Path) -> "ProcessTree":
        """Believes the recorded pid only if it is still the same process: pids are reused."""
        family = cls(record)
        with suppress(OSError, ValueError, psutil.Error):
            pid, born = record.read_text().split()
            if psutil.Process(int(pid)).create_time() == float(born):
                family._session = int(pid)
        return family

    def led_by(self, pid: int) -> None:
        self._session = pid
        with suppress(psutil.Error):
            self.record.write_text(f"{pid} {psutil.Process(pid).create_time()}")

    def end(self, grace: float = GRACE) -> None:
        """Blocks until the family is gone, which takes up to `grace` and a moment."""
        members = self._members(set())
        for member in members:
            with suppress(psutil.Error):
                member.terminate()
        patience = time.monotonic() + grace
        while members and time.monotonic() < patience + GRACE:
            time.sleep(0.02)
            members = self._members(members)
            if time.monotonic() >= patience:
                for member in members:
                    with suppress(psutil.Error):
                        member.kill()
        self.record.unlink(missing_ok=True)

    def _members(self, known: set[psutil.Process]) -> set[psutil.Process]:
        found = []
        children = defaultdict(list)
        elders = self._elders if 0 <= time.time() - self._founded < BRIEF else set()
        for pid in set(psutil.pids()) - elders - {0, os.getpid()}:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children[process.ppid()].append(process)
                if (
                    process in known
                    or os.getsid(pid) == self._session
                    or process.environ().get(MARK) == self.record.name
                ):
                    found.append(process)
        for process in found:
            found.extend(children.pop(process.pid, ()))
        return set(found)


if __name__ == "__main__":
    ProcessTree.recorded(Path(sys.argv[1])).end()
