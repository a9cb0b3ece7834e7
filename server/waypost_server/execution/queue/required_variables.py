"""Which variables a queued task cannot do without, and the file that keeps them over a restart."""

import re
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values
from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.config import toml_files
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import all_checks
from waypost_server.workspace.processes import Env
from waypost_server.workspace.sandbox import TOOLCHAIN_VARIABLES

# A service lacks most of what a shell has. These are the kinds whose loss changes the work.
_SIGNIFICANT = re.compile(
    r"(?:^|_)(?:KEY|TOKEN|SECRET|PASS|PASSWORD|PAT|CREDENTIALS?|URL|URI|DSN|PROXY|ENDPOINT)(?:_|$)"
    r"|APIKEY|^(?:ANTHROPIC|OPENAI|CODEX|GEMINI|GOOGLE|AWS|AZURE)_|^CLAUDE_(?:CONFIG|CODE_USE)_",
    re.IGNORECASE,
)
_LOGIN_SESSION_ONLY = re.compile(
    r"(?:WAYPOST|VSCODE|STARSHIP|ITERM|KITTY|TERM|TMUX|SSH|GNOME|DEBUGINFOD)_|(?:OLD)?PWD$"
)


class RequiredVariables(BaseModel):
    """The names of the variables that a queued task needs. Never their values."""

    names: list[str] = []


def required_by(task: Task, env: Env) -> RequiredVariables:
    run = run_of(task)
    commands = [run.agent_command, run.setup, *(check.run for check in all_checks(task))]
    mentioned = set(re.findall(r"\w+", " ".join(filter(None, commands))))
    names = (name for name in env if env[name] and (name in mentioned or _SIGNIFICANT.search(name)))
    lasting = (name for name in names if name != "_" and not _LOGIN_SESSION_ONLY.match(name))
    return RequiredVariables(
        names=sorted(name for name in lasting if name not in TOOLCHAIN_VARIABLES)
    )


def read_env_file(path: Path) -> dict[str, str]:
    """Returns the variables of an env file. Nothing is expanded, and no error quotes a value."""
    found = {}
    text = toml_files.read(path, "invalidConfig").decode("utf-8-sig", errors="replace")
    # A line at a time, since dotenv skips a malformed one and tells only its logger which.
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        parsed = dotenv_values(stream=StringIO(line), interpolate=False)
        name, value = next(iter(parsed.items()), ("", None))
        if value is None or "\0" in line or not name.isidentifier():
            raise Refusal("invalidConfig", f"Line {number} of {path} is not NAME=value.")
        if value.count("\\") != line.count("\\"):
            cause = "has a backslash in quotes, which a shell and dotenv read differently"
            raise Refusal("invalidConfig", f"Line {number} of {path} {cause}. Drop the quotes.")
        found[name] = value
    return found
