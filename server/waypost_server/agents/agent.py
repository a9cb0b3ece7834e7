"""What the conductor needs from an agent, and the agent that is any shell command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from waypost_protocol.base import Usage
from waypost_server.agents import usage_limits
from waypost_server.redaction import KeyBlocks, Redactor
from waypost_server.text import one_line
from waypost_server.workspace.offload import offload
from waypost_server.workspace.processes import Processes, ProcessResult, shell

REPORT_LIMIT = 8_000
ERROR_LIMIT = 400
LAST_LINES = 5
ACTIVITY_LIMIT = 120
MOST_ACTIVITY_LINES = 1000
# Enough of a line to redact the part that is shown.
ACTIVITY_READ = 8_000


@dataclass(frozen=True)
class AgentRun:
    failure: str | None
    """None when the agent ended its turn normally, which says nothing about its work."""
    report: str
    """Its last message."""
    usage: Usage


@dataclass(frozen=True)
class Capabilities:
    """What can be relied on to bound an agent."""

    cost: bool = False
    """It reports what it spent."""
    tokens: bool = False
    confined: bool = False
    """Its commands run in a sandbox."""


def unheard(line: str) -> None:
    """For a caller that keeps no output."""


class Agent(Protocol):
    program: str
    """What must be on PATH."""
    capabilities: Capabilities

    async def work(
        self,
        prompt: str,
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        processes: Processes,
        on_activity: Callable[[str], None],
        on_output: Callable[[str], None] = unheard,
        max_cost: float | None = None,
    ) -> AgentRun:
        """Runs one fresh turn.

        `on_activity` gets a short line for each thing the agent does, and `on_output` all that it
        says, not yet redacted. An agent that can stop itself at `max_cost` is told to.
        """


class CommandAgent:
    """Any shell command. It gets the prompt on stdin, and each line it prints is activity."""

    def __init__(self, command: str) -> None:
        self._argv = shell(f"exec 2>&1; {command}")
        self.program = self._argv[0]
        self.capabilities = Capabilities()

    async def work(
        self,
        prompt: str,
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        processes: Processes,
        on_activity: Callable[[str], None],
        on_output: Callable[[str], None] = unheard,
        max_cost: float | None = None,
    ) -> AgentRun:
        redact, blocks, room = Redactor(env), KeyBlocks(), MOST_ACTIVITY_LINES

        def on_line(line: str) -> None:
            nonlocal room
            on_output(line)
            if room and line.strip():
                room -= 1
                on_activity(one_line(redact(blocks(line[:ACTIVITY_READ])), ACTIVITY_LIMIT))

        finished = await processes.run(
            self._argv, cwd=cwd, env=env, timeout=timeout, stdin=prompt, on_line=on_line
        )
        output = (await offload(partial(redact, finished.output), len(finished.output))).strip()
        failure = exit_failure("The agent command", finished, timeout, _last_words(output))
        return AgentRun(failure, report_of(output), Usage())


def _last_words(output: str) -> str:
    """The last line; or those from a usage limit on, since advice often follows one."""
    lines = [line for line in output[-ACTIVITY_READ:].splitlines() if line.strip()][-LAST_LINES:]
    first = next((n for n, line in enumerate(lines) if usage_limits.is_mentioned(line)), -1)
    return " ".join(lines[first:])


def exit_failure(who: str, finished: ProcessResult, timeout: float, error: str) -> str | None:
    """A sentence about a process that ended badly, quoting its own `error`."""
    if finished.timed_out:
        return f"{who} did not finish within {timeout:g} s."
    if finished.exit_code == 0:
        return None
    ending = f"{who} exited with code {finished.exit_code}"
    return f"{ending}: {one_line(error, ERROR_LIMIT)}" if error else f"{ending}."


def report_of(message: str) -> str:
    """Keeps the end, where the conclusion is."""
    return message if len(message) <= REPORT_LIMIT else "…" + message[1 - REPORT_LIMIT :]
