"""The agent CLIs that Waypost knows, one module each."""

from collections.abc import Mapping
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.agents import claude, codex, gemini
from waypost_server.agents.agent import Agent
from waypost_server.agents.headless import Cli, CliAgent, CliReviewer
from waypost_server.llm import LanguageModel
from waypost_server.workspace.processes import Processes

_CLIS = {cli.program: cli for cli in (claude.CLI, codex.CLI, gemini.CLI)}
NAMES = tuple(_CLIS)


def worker(name: str, model: str | None = None) -> Agent:
    return CliAgent(_cli(name), model)


def reviewer(
    name: str, model: str | None, *, cwd: Path, env: Mapping[str, str], processes: Processes
) -> LanguageModel:
    """The CLI as a plain model, for a review of the project in `cwd`. It never runs there."""
    return CliReviewer(_cli(name), model, _anchored(env, cwd), processes)


def _anchored(env: Mapping[str, str], cwd: Path) -> dict[str, str]:
    """A relative config folder means one in the project, and holds the user's login."""
    folders = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")
    return {**env, **{name: str(cwd / env[name]) for name in folders if env.get(name)}}


def _cli(name: str) -> Cli:
    if name not in _CLIS:
        raise Refusal("notFound", f"There is no agent {name!r}. Choose from {', '.join(NAMES)}.")
    return _CLIS[name]
