"""The interface of a worker agent, and the wording of its result that all workers share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, Protocol, TypedDict, Unpack

from waypost_protocol.base import Usage
from waypost_server.text import one_line
from waypost_server.workspace.processes import Processes, ProcessResult

MAX_REPORT_CHARS = 8_000
MAX_ERROR_CHARS = 400
MAX_ACTIVITY_CHARS = 120
MAX_ACTIVITY_LINES = 1000


class TurnOptions(TypedDict):
    """Where one turn runs, what bounds it, and who hears of it."""

    cwd: Path
    env: Mapping[str, str]
    timeout: float
    processes: Processes
    on_activity: Callable[[str], None]
    """Gets a short line for each thing that the agent does."""
    on_output: NotRequired[Callable[[str], None]]
    """Gets all that it says, not yet redacted."""
    max_cost: NotRequired[float | None]
    """An agent that can stop itself at this many dollars is told to."""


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


class Agent(Protocol):
    capabilities: Capabilities

    async def work(self, prompt: str, **options: Unpack[TurnOptions]) -> AgentRun:
        """Runs one fresh turn."""


def exit_failure(who: str, finished: ProcessResult, timeout: float, error: str) -> str | None:
    """Returns a sentence about a process that ended badly, quoting its own `error`."""
    if finished.timed_out:
        return f"{who} did not finish within {timeout:g} s."
    if finished.exit_code == 0:
        return None
    ending = f"{who} exited with code {finished.exit_code}"
    return f"{ending}: {one_line(error, MAX_ERROR_CHARS)}" if error else f"{ending}."


def trim_report(message: str) -> str:
    """Cuts a long message down to its end, where the conclusion is."""
    return message if len(message) <= MAX_REPORT_CHARS else "…" + message[1 - MAX_REPORT_CHARS :]
