"""What the conductor needs from an agent, and the agent that is any shell command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from waypost_protocol.base import Usage
from waypost_server.redaction import Redactor
from waypost_server.workspace.processes import Finished, Processes, shell

REPORT_LIMIT = 8_000
ERROR_LIMIT = 400
ACTIVITY_LIMIT = 120


@dataclass(frozen=True)
class AgentRun:
    failure: str | None
    """None when the agent ended its turn normally, which says nothing about its work."""
    report: str
    """Its last message."""
    usage: Usage


class Agent(Protocol):
    program: str
    """What must be on PATH."""

    async def work(
        self,
        prompt: str,
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        processes: Processes,
        on_activity: Callable[[str], None],
    ) -> AgentRun:
        """Runs one fresh turn. `on_activity` gets a short line for each thing the agent does."""


class CommandAgent:
    """Any shell command. It gets the prompt on stdin, and each line it prints is activity."""

    def __init__(self, command: str) -> None:
        self._argv = shell(command)
        self.program = self._argv[0]

    async def work(
        self,
        prompt: str,
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        processes: Processes,
        on_activity: Callable[[str], None],
    ) -> AgentRun:
        redact = Redactor(env)

        def on_line(line: str) -> None:
            if line.strip():
                on_activity(one_line(redact(line), ACTIVITY_LIMIT))

        finished = await processes.run(
            self._argv, cwd=cwd, env=env, timeout=timeout, stdin=prompt, on_line=on_line
        )
        output = redact(finished.output).strip()
        failure = exit_failure("The agent command", finished, timeout, output.rpartition("\n")[2])
        return AgentRun(failure, report_of(output), Usage())


def exit_failure(who: str, finished: Finished, timeout: float, error: str) -> str | None:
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


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
