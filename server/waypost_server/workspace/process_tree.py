"""Finds and ends a child process and everything that it started.

A process group is not enough: agent CLIs put each tool call in a session of its own. So a tree is
the leader's session, whoever inherited its mark in the environment, and their descendants.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil

RUN_VARIABLE = "WAYPOST_RUN"
GRACE_SECONDS = 2.0
# Too short for the system to run through its pids and give out an old one again.
SHORT_RUN_SECONDS = 2.0


class ProcessTree:
    """One run's processes. Its record is named for the mark, and has the leader's pid and start."""

    def __init__(self, record: Path) -> None:
        self.record = record
        self._session: int | None = None
        self._older_pids: set[int] = set()
        self._started_at = 0.0

    @classmethod
    def before_start(cls, record: Path) -> "ProcessTree":
        """Returns a tree yet to start. If it ends soon, older processes need not be examined."""
        tree = cls(record)
        tree._started_at, tree._older_pids = time.time(), set(psutil.pids())
        return tree

    @classmethod
    def from_record(cls, record: Path) -> "ProcessTree":
        """Loads a tree. Its pid counts only if it is still the same process: pids are reused."""
        tree = cls(record)
        with suppress(OSError, ValueError, psutil.Error):
            pid, born = record.read_text().split()
            if psutil.Process(int(pid)).create_time() == float(born):
                tree._session = int(pid)
        return tree

    def set_leader(self, pid: int) -> None:
        self._session = pid
        with suppress(psutil.Error):
            self.record.write_text(f"{pid} {psutil.Process(pid).create_time()}")

    def end(self, grace: float = GRACE_SECONDS) -> None:
        """Ends every process, and blocks until they are gone: up to `grace` and a moment."""
        members = self._members(set())
        for member in members:
            with suppress(psutil.Error):
                member.terminate()
        kill_at = time.monotonic() + grace
        while members and time.monotonic() < kill_at + GRACE_SECONDS:
            time.sleep(0.02)
            members = self._members(members)
            if time.monotonic() >= kill_at:
                for member in members:
                    with suppress(psutil.Error):
                        member.kill()
        self.record.unlink(missing_ok=True)

    def _members(self, known: set[psutil.Process]) -> set[psutil.Process]:
        found = []
        children = defaultdict(list)
        is_young = 0 <= time.time() - self._started_at < SHORT_RUN_SECONDS
        older_pids = self._older_pids if is_young else set()
        for pid in set(psutil.pids()) - older_pids - {0, os.getpid()}:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children[process.ppid()].append(process)
                if (
                    process in known
                    or os.getsid(pid) == self._session
                    or process.environ().get(RUN_VARIABLE) == self.record.name
                ):
                    found.append(process)
        for process in found:
            found.extend(children.pop(process.pid, ()))
        return set(found)
