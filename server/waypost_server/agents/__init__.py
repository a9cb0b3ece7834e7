"""The agent CLIs that Waypost knows, one module each."""

from collections.abc import Mapping
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.agents import claude, codex, gemini
from waypost_server.agents.headless import CliAgent, CliReviewer
from waypost_server.llm import LanguageModel
from waypost_server.workspace.processes import Processes

_CLIS = {cli.program: cli for cli in (claude.CLI, codex.CLI, gemini.CLI)}
NAMES = tuple(_CLIS)


def worker(name: str, model: str | None = None, *, ephemeral: bool = False) -> CliAgent:
    if name not in _CLIS:
        raise Refusal("notFound", f"There is no agent {name!r}. Choose from {', '.join(NAMES)}.")
    return CliAgent(_CLIS[name], model, ephemeral=ephemeral)


def reviewer(
    name: str, model: str | None, *, cwd: Path, env: Mapping[str, str], processes: Processes
) -> LanguageModel:
    """Returns the CLI as a plain model, to review the project in `cwd`. It never runs there."""
    # A relative config folder means one in the project, and holds the user's login.
    variables = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")
    folders = {variable: str(cwd / env[variable]) for variable in variables if env.get(variable)}
    return CliReviewer(worker(name, model), {**env, **folders}, processes)
