"""The worker that is any shell command, as `--agent-command` gives it."""

from functools import partial
from typing import Unpack

from waypost_protocol.base import Usage
from waypost_server.agents import agent, usage_limits
from waypost_server.agents.agent import AgentRun, Capabilities, TurnOptions
from waypost_server.redaction import PrivateKeyMasker, Redactor
from waypost_server.text import one_line
from waypost_server.workspace.cpu_offload import offload
from waypost_server.workspace.processes import shell

MAX_ERROR_LINES = 5
# Enough of a line to redact the part that is shown.
MAX_SCANNED_CHARS = 8_000


class CommandAgent:
    """Runs a command with the prompt on stdin. Each line that it prints is activity."""

    capabilities = Capabilities()

    def __init__(self, command: str) -> None:
        self._argv = shell(f"exec 2>&1; {command}")

    async def work(self, prompt: str, **options: Unpack[TurnOptions]) -> AgentRun:
        env, timeout = options["env"], options["timeout"]
        redact, mask_keys, lines_left = Redactor(env), PrivateKeyMasker(), agent.MAX_ACTIVITY_LINES

        def on_line(line: str) -> None:
            nonlocal lines_left
            if on_output := options.get("on_output"):
                on_output(line)
            if lines_left and line.strip():
                lines_left -= 1
                safe = redact(mask_keys(line[:MAX_SCANNED_CHARS]))
                options["on_activity"](one_line(safe, agent.MAX_ACTIVITY_CHARS))

        finished = await options["processes"].run(
            self._argv, cwd=options["cwd"], env=env, timeout=timeout, stdin=prompt, on_line=on_line
        )
        output = (await offload(partial(redact, finished.output), len(finished.output))).strip()
        failure = agent.exit_failure("The agent command", finished, timeout, _error_text(output))
        return AgentRun(failure, agent.trim_report(output), Usage())


def _error_text(output: str) -> str:
    """Returns the last line; or those from a usage limit on, since advice often follows one."""
    lines = list(filter(str.strip, output[-MAX_SCANNED_CHARS:].splitlines()))[-MAX_ERROR_LINES:]
    first = next((n for n, line in enumerate(lines) if usage_limits.is_mentioned(line)), -1)
    return " ".join(lines[first:])
