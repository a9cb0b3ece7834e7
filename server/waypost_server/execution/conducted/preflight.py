"""What can be known to be wrong before any agent starts."""

import re
import shutil
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Run
from waypost_server.workspace.processes import Env, Processes

# The first word of a command, where no quoting or expansion makes it uncertain.
PROGRAM = re.compile(r"\s*([\w./+-]+)(?:\s|$)")


async def require_program(
    what: str, command: str, cwd: Path, env: Env, processes: Processes
) -> None:
    if not (word := PROGRAM.match(command)) or not cwd.is_dir():
        return
    program = word[1]
    if "/" in program:
        found = shutil.which(cwd / program) is not None
    elif not (found := shutil.which(program, path=env.get("PATH")) is not None):
        # Only the shell knows its own keywords and built-in commands.
        ask = ["/bin/sh", "-c", 'command -v -- "$1"', "sh", program]
        found = (await processes.run(ask, cwd=cwd, env=env, timeout=30)).exit_code == 0
    if not found:
        problem = f"is not an executable file in {cwd}" if "/" in program else "is not on PATH"
        raise Refusal(
            "setup",
            f"{what} `{command}` cannot start: {program} {problem}. "
            "Install it, or correct the command.",
        )


async def require_agent(run: Run, cwd: Path, env: Env, processes: Processes) -> None:
    await require_program("The agent", run.agent_command or run.agent or "", cwd, env, processes)
