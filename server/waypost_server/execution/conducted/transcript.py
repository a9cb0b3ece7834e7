"""Stores an agent's output as events of the subject `output:TASK`, to be followed live."""

import asyncio
from collections import deque
from datetime import UTC, datetime
from typing import Self

from waypost_protocol.events import Event
from waypost_protocol.tasks import Node
from waypost_protocol.words import step_name
from waypost_server.agents.agent import MAX_ACTIVITY_LINES
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.redaction import PrivateKeyMasker, Redactor
from waypost_server.text import counted
from waypost_server.workspace.processes import Env

HEAD_CHARACTERS = 256_000
TAIL_LINES = 100
MAX_LINE_CHARS = 4_000
# Lines are redacted before they are cut. This much beyond the cut holds the rest of any secret.
MARGIN = 4_000
BATCH_SECONDS = 0.1


class Transcript:
    """One attempt's output: its beginning as it comes and, after a flood, its last lines."""

    def __init__(self, run_log: RunLog, node: Node, env: Env, labelled: bool) -> None:
        self._run_log = run_log
        self._node = node
        self._label = f"[{step_name(node.id)}] " if labelled else ""
        self._redact = Redactor(env)
        self._blocks = PrivateKeyMasker()
        self._room = HEAD_CHARACTERS
        self._batch: list[str] = []
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._overflow = 0
        self._notes = 0
        self._timer: asyncio.TimerHandle | None = None
        self._writes: list[asyncio.Future[None]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if (left_out := self._overflow - len(self._tail)) > 0:
            self._batch.append(f"[... {counted(left_out, 'line')} left out ...]")
        self._batch += self._tail
        self._flush()
        await asyncio.gather(*self._writes, return_exceptions=True)

    def add_activity(self, activity: str) -> None:
        """Adds a short line to the task's own log."""
        if self._notes < MAX_ACTIVITY_LINES:
            self._notes += 1
            self._writes.append(self._run_log.emit_activity(self._label + activity))

    def write(self, line: str) -> None:
        line = self._blocks(line[: MAX_LINE_CHARS + MARGIN])
        if self._room <= 0:
            self._overflow += 1
            self._tail.append(line)
            return
        self._room -= len(line) + 1
        self._batch.append(line)
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(BATCH_SECONDS, self._flush)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        lines, self._batch, self._timer = self._batch, [], None
        if not lines:
            return
        safe = self._redact("\n".join(lines)).split("\n")
        text = "\n".join(s if len(s) <= MAX_LINE_CHARS else f"{s[:MAX_LINE_CHARS]}…" for s in safe)
        event = Event(
            subject=f"output:{self._run_log.task_id}",
            kind="agent/output",
            summary=f"{self._label}Output of attempt {self._node.attempt}",
            at=datetime.now(UTC),
            by="agent",
            data={"nodeId": self._node.id, "attempt": self._node.attempt, "text": text},
        )
        self._writes.append(self._run_log.store.commit([event]))
