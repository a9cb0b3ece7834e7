"""Running an agent CLI for one turn, as a worker or as a reviewer.

Each harness supplies a `Cli`: its command lines, and a reader for the JSON lines that it prints.
"""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from waypost_protocol.base import Usage
from waypost_server.agents.agent import (
    ACTIVITY_LIMIT,
    ERROR_LIMIT,
    AgentRun,
    Capabilities,
    exit_failure,
    report_of,
    unheard,
)
from waypost_server.llm import Message, ModelFault, Reply, with_schema
from waypost_server.redaction import Redactor
from waypost_server.text import one_line
from waypost_server.workspace.processes import Processes, ProcessResult

Event = dict[str, Any]

# The CLIs report a provider's error only as prose.
_TRANSIENT = re.compile(
    r"\b(?:408|429|50[0234]|529)\b|overloaded|high demand|rate.limit|connect|fetch failed"
    r"|timed out|did not finish",
    re.IGNORECASE,
)
_LASTING = re.compile(r"\b40[123]\b|quota|credit|billing|(?:usage|spend).limit", re.IGNORECASE)


@dataclass
class Turn:
    """What a CLI's events have told so far."""

    message: str = ""
    error: str | None = None
    ended: bool = False
    acted: bool = False
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cli:
    program: str
    title: str
    worker: Launch
    reviewer: Callable[[Path, Mapping[str, str], Mapping[str, Any] | None], Launch]
    """From the run's empty folder, where it may put settings, the environment and the schema."""
    read: Callable[[Event, Turn], Iterator[str]]
    """Notes an event in the turn, and yields a line for each action in it."""
    capabilities: Capabilities = field(default_factory=Capabilities)
    spend_option: str | None = None
    """Takes the dollars after which it stops by itself."""


@dataclass
class CliAgent:
    cli: Cli
    model: str | None
    program: str = field(init=False)
    capabilities: Capabilities = field(init=False)

    def __post_init__(self) -> None:
        self.program, self.capabilities = self.cli.program, self.cli.capabilities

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
        redact, launch, said = Redactor(env), self.cli.worker, ""
        if self.cli.spend_option and max_cost is not None:
            limit = f"{self.cli.spend_option}={max(max_cost, 1e-6):.6f}"
            launch = Launch([*launch.arguments, limit], launch.env)

        def pass_on(message: str) -> None:
            nonlocal said
            if message != said:
                said = message
                for line in message.splitlines():
                    on_output(line)

        def on_action(action: str, message: str) -> None:
            pass_on(message)
            on_output(action)
            on_activity(one_line(redact(action).replace(f"{cwd}/", ""), ACTIVITY_LIMIT))

        turn, failure = await _run(
            self.cli, launch, self.model, prompt, cwd, env, timeout, processes, on_action
        )
        pass_on(turn.message)
        return AgentRun(failure, report_of(redact(turn.message)), turn.usage)


class CliReviewer:
    """It runs in an empty folder, so that all it knows has been redacted and can be cited."""

    def __init__(
        self, cli: Cli, model: str | None, env: Mapping[str, str], processes: Processes
    ) -> None:
        self.route = f"{cli.program}:{model}" if model else cli.program
        self._cli = cli
        self._model = model
        self._env = env
        self._processes = processes

    async def ask(
        self,
        system: str,
        messages: Sequence[Message],
        *,
        schema: Mapping[str, Any] | None,
        timeout: float,
    ) -> Reply:
        prompt = _flattened(with_schema(system, schema), messages)
        with TemporaryDirectory(prefix="waypost-review-", ignore_cleanup_errors=True) as name:
            folder, cli, env = Path(name), self._cli, self._env
            launch = cli.reviewer(folder, env, schema)
            turn, failure = await _run(
                cli, launch, self._model, prompt, folder, env, timeout, self._processes
            )
        usage = turn.usage.model_copy(update={"requests": 1})
        if failure is None and turn.message.strip():
            return Reply(turn.message, usage)
        failure = failure or f"{cli.title} gave an empty answer."
        transient = bool(_TRANSIENT.search(failure)) and not _LASTING.search(failure)
        next_step = "Try again later." if transient else f"Check that `{cli.program}` works alone."
        raise ModelFault(f"{failure.rstrip('.')}. {next_step}", transient=transient, usage=usage)


def tool_activity(name: str, arguments: Mapping[str, Any]) -> str:
    if "command" in arguments:
        return f"$ {arguments['command']}"
    subjects = ("file_path", "pattern", "path", "dir_path", "url", "query", "description")
    return next((f"{name} {arguments[key]}" for key in subjects if key in arguments), name)


def _flattened(system: str, messages: Sequence[Message]) -> str:
    turns = [f"<{message.role}>\n{message.text}\n</{message.role}>" for message in messages]
    return "\n\n".join(
        [system, *turns, "Reply to the last user message. Use no files or commands."]
    )


async def _run(
    cli: Cli,
    launch: Launch,
    model: str | None,
    prompt: str,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    processes: Processes,
    on_action: Callable[[str, str], None] = lambda *_: None,
) -> tuple[Turn, str | None]:
    """`on_action` also gets what the agent said last before it."""
    turn = Turn()
    if not shutil.which(cli.program, path=env.get("PATH", "")):
        return turn, f"{cli.title} is not installed: `{cli.program}` is not on PATH."

    def on_line(line: str) -> None:
        actions: list[str] = []
        earlier = turn.message
        # Other versions print other things. A final event that is unreadable leaves the turn open.
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            actions.extend(cli.read(json.loads(line), turn))
        for action in actions:
            turn.acted = True
            on_action(action, turn.message or earlier)

    finished = await processes.run(
        [cli.program, *launch.arguments, *([f"--model={model}"] if model else [])],
        cwd=cwd,
        env={**env, **launch.env},
        timeout=timeout,
        # A leading slash would run one of the CLI's own commands.
        stdin=f"Task:\n{prompt}" if prompt.lstrip().startswith("/") else prompt,
        on_line=on_line,
    )
    return turn, _failure(cli.title, turn, finished, timeout, Redactor(env))


def _failure(
    who: str, turn: Turn, finished: ProcessResult, timeout: float, redact: Redactor
) -> str | None:
    if turn.error and not finished.timed_out:
        return f"{who} failed: {one_line(redact(turn.error), ERROR_LIMIT)}"
    if finished.timed_out or finished.exit_code != 0:
        return exit_failure(who, finished, timeout, _complaint(redact(finished.output)))
    if not turn.ended:
        return f"{who} exited before the end of its turn."
    if not (turn.acted or turn.message.strip()):
        return f"{who} did and said nothing; one of its hooks may have blocked the prompt."
    return None


def _complaint(output: str) -> str:
    """The most telling words of a CLI that died before it could report an error as an event."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()]
    prose = [line for line in lines if line and not line.startswith(("{", "}", "at "))]
    errors = [line for line in prose if re.search(r"error|unknown", line, re.IGNORECASE)]
    return errors[0] if errors else " ".join(prose[-2:])
