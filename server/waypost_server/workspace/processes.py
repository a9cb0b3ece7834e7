"""Children with deadlines and bounded output, which never outlive their run or the daemon."""

import asyncio
import os
import sys
import time
import uuid
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from waypost_protocol.errors import Refusal
from waypost_protocol.home import remedy
from waypost_server.workspace.output import Excerpt, Lines
from waypost_server.workspace.process_tree import MARK, ProcessTree

Env = Mapping[str, str]

MIB = 1024 * 1024
ENDINGS_RECALLED = 64
DRAIN = 1.0  # for a pipe held by a process that escaped its family


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int | None
    """None after a timeout; 128+N for a signal."""
    output: str
    timed_out: bool
    seconds: float


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


class Processes:
    def __init__(self, ledger: Path) -> None:
        self._ledger = ledger.absolute()
        self._running: dict[str, tuple[asyncio.Task[ProcessResult], Path]] = {}
        self._ended: deque[tuple[float, Path]] = deque(maxlen=ENDINGS_RECALLED)

    def ran_in(self, folder: Path, since: float) -> bool:
        """Whether a child may have been at work there since that `time.monotonic()`."""
        recent = [cwd for at, cwd in self._ended if at >= since]
        places = (*(cwd for _, cwd in self._running.values()), *recent)
        return len(recent) == ENDINGS_RECALLED or any(p.is_relative_to(folder) for p in places)

    def reap(self) -> None:
        """Kills what an earlier daemon recorded and left behind."""
        for record in self._ledger.glob("*.run"):
            if record.name not in self._running:
                ProcessTree.recorded(record).end(grace=0)

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Env,
        timeout: float,
        stdin: str = "",
        keep: int = MIB,
        on_line: Callable[[str], None] | None = None,
    ) -> ProcessResult:
        """Runs a program to its end. `on_line` gets each line of stdout, without its newline."""
        child = _Child(keep, on_line)
        mark = f"{uuid.uuid4().hex}.run"
        env = {**env, "WAYPOST_ROLE": "agent", "PWD": str(cwd.absolute()), MARK: mark}
        # A task of its own, so that no cancellation lands between starting and cleaning up.
        life = asyncio.create_task(child.live(self._ledger / mark, argv, cwd, env, stdin, timeout))
        self._running[mark] = life, cwd.resolve()

        def ended(_: object) -> None:
            self._ended.append((time.monotonic(), self._running.pop(mark)[1]))

        life.add_done_callback(ended)
        try:
            return await asyncio.shield(life)
        except OSError as error:
            cause = f"Cannot keep track of {argv[0]} in {self._ledger}: {error.strerror}."
            raise Refusal("unavailable", f"{cause} {remedy(error)}") from error
        except asyncio.CancelledError:
            child.over.set()
            await asyncio.wait([life])
            raise


class _Child(asyncio.SubprocessProtocol):
    """A protocol rather than streams, whose `wait` lasts until every holder closes the pipes."""

    def __init__(self, keep: int, on_line: Callable[[str], None] | None) -> None:
        self.over = asyncio.Event()
        self._drained = asyncio.Event()
        self._excerpt = Excerpt(keep)
        self._lines = Lines()
        self._on_line = on_line
        self._fault: Exception | None = None

    async def live(
        self, record: Path, argv: Sequence[str], cwd: Path, env: Env, stdin: str, timeout: float
    ) -> ProcessResult:
        started = time.monotonic()
        async with _watched(record) as family:
            try:
                transport, _ = await asyncio.get_running_loop().subprocess_exec(
                    lambda: self,
                    *argv,
                    cwd=cwd,
                    env=env,
                    stdin=PIPE if stdin else DEVNULL,
                    stdout=PIPE,
                    # One pipe keeps the order in which things were written.
                    stderr=PIPE if self._on_line else STDOUT,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                code = 127 if isinstance(error, FileNotFoundError) else 126
                seconds = time.monotonic() - started
                return ProcessResult(code, f"Cannot start {argv[0]}: {error}\n", False, seconds)
            in_time = await self._attend(transport, family, stdin, timeout)
        self._deliver(self._lines.finish())
        if self._fault:
            raise self._fault
        status = transport.get_returncode() if in_time else None
        if status is not None and status < 0:
            status = 128 - status
        return ProcessResult(status, self._excerpt.text(), not in_time, time.monotonic() - started)

    async def _attend(
        self,
        transport: asyncio.SubprocessTransport,
        family: ProcessTree,
        stdin: str,
        timeout: float,
    ) -> bool:
        feed = transport.get_pipe_transport(0)
        try:
            family.led_by(transport.get_pid())
            if isinstance(feed, asyncio.WriteTransport):
                feed.write(stdin.encode(errors="replace"))
                feed.write_eof()
            return await _within(timeout, self.over)
        finally:
            await asyncio.to_thread(family.end)
            if isinstance(feed, asyncio.WriteTransport) and feed.get_write_buffer_size():
                feed.abort()
            await _within(DRAIN, self._drained)
            transport.close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._excerpt.feed(data)
        if fd == 1 and self._on_line:
            self._deliver(self._lines.feed(data))

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    def _deliver(self, lines: list[str]) -> None:
        if self._on_line is None or self._fault:
            return
        try:
            for line in lines:
                self._on_line(line)
        except Exception as error:  # the loop would only log it; the caller of `run` must know
            self._fault = error
            self.over.set()


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


@asynccontextmanager
async def _watched(record: Path) -> AsyncIterator[ProcessTree]:
    """Posts a shell at a pipe that only we hold. If it closes unannounced, the family is ended."""
    record.parent.mkdir(parents=True, exist_ok=True)
    record.touch()
    watcher = await asyncio.create_subprocess_exec(
        *shell('read -r _ || exec "$@"'),
        *("waypost-watcher", sys.executable, "-m", ProcessTree.__module__, record),
        cwd="/",
        # Without the mark, the watchers of a daemon that is itself a child outlast its killing.
        env={name: value for name, value in os.environ.items() if name != MARK},
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=DEVNULL,
        start_new_session=True,
    )
    dismissal = b""
    try:
        yield ProcessTree.founded(record)
        record.unlink(missing_ok=True)
        dismissal = b"\n"
    finally:
        assert watcher.stdin
        watcher.stdin.write(dismissal)
        watcher.stdin.close()
        await watcher.wait()
