"""A process that ends the daemon's children once the daemon is gone, even under `kill -9`.

It reads the paths of their records from a pipe, and acts when that closes. It starts with the
daemon and loads nothing later, so it works even if the installation is removed meanwhile.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from waypost_server.workspace.process_tree import RUN_VARIABLE, ProcessTree

_process: subprocess.Popen[bytes] | None = None
_watched: set[Path] = set()


def start() -> None:
    """Starts the watchdog, unless it is running."""
    global _process
    if _process and _process.poll() is None:
        return
    _process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        bufsize=0,
        cwd="/",
        # Without the mark, the watchdog of a daemon that is itself a child outlasts its killing.
        env={name: value for name, value in os.environ.items() if name != RUN_VARIABLE},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    for record in _watched:
        _send(record)


def watch(record: Path) -> None:
    """Has the tree in this record end with this process, unless the record is deleted first."""
    start()
    _add(record)
    _send(record)


def _add(record: Path) -> None:
    _watched.difference_update([each for each in _watched if not each.exists()])
    _watched.add(record)


def _send(record: Path) -> None:
    assert _process
    assert _process.stdin
    # If it has just been killed, the next `start` tells its successor.
    with suppress(BrokenPipeError):
        _process.stdin.write(os.fsencode(record).hex().encode() + b"\n")


if __name__ == "__main__":
    # A signal that is meant for all of Waypost must leave it the time to do its work.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    for line in sys.stdin.buffer:
        _add(Path(os.fsdecode(bytes.fromhex(line.decode()))))
    trees = [ProcessTree.from_record(record) for record in _watched if record.exists()]
    endings = [threading.Thread(target=tree.end) for tree in trees]
    for ending in endings:
        ending.start()
    for ending in endings:
        ending.join()
