"""Every configuration key. The reference page is generated from these models."""

import re
from pathlib import PurePosixPath
from typing import Self

from pydantic import Field, model_validator

from waypost_protocol.checks import CheckOrCommand, Command, InsidePath
from waypost_server.config.budget_keys import BudgetKeys, QueueKeys
from waypost_server.config.guard_keys import GuardKeys, UserGuardKeys
from waypost_server.config.session_keys import SessionKeys
from waypost_server.llm import Endpoint

# Folders that package managers install into, and the programs that do.
_INSTALLERS = {
    "node_modules": ("npm", "pnpm", "yarn", "bun"),
    ".venv": ("uv", "poetry", "pdm", "pipenv"),
    "vendor": ("composer", "bundle"),
}


class SharedKeys(SessionKeys, GuardKeys, BudgetKeys):
    """Keys for either file. The project's value wins."""

    agent: str | None = None
    """The agent of `waypost run`: `claude`, `codex` or `gemini`."""
    agent_command: Command | None = None
    """Any other agent. It runs in the worktree, with the prompt on standard input."""
    model: str | None = None
    """The model that `agent` is told to use."""
    agent_timeout: float = Field(default=3600, gt=0)
    """Seconds for one attempt of an agent."""
    reviewer: str | None = None
    """An agent CLI, a name under `[models]`, or `none`. `claude:haiku` also picks the model.
    By default, the agent doing the work."""
    independent: bool = False
    """Have the reviewer plan its own checks and run them in a sandbox before it hears the agent."""
    tolerate_failing: bool = False
    """Let failures pass that the base had too."""
    max_steps: int = Field(default=20, ge=1)
    """Steps accepted in one conducted task, over all its runs."""
    max_revisions: int = Field(default=3, ge=0)
    """Times that one step is sent back before the task pauses."""
    max_replans: int = Field(default=3, ge=0)
    """Times that an agent may rewrite its plan before the task pauses."""


class ProjectKeys(SharedKeys):
    """`.waypost.toml`."""

    checks: list[CheckOrCommand] = Field(default=[], max_length=100)
    """Commands that must pass, each a string or a table."""
    setup: Command | None = None
    """Run once in each new worktree, to install what git ignores."""
    link: list[InsidePath] = []
    """Ignored folders or files of the checkout to make available in a worktree."""

    @model_validator(mode="after")
    def _one_source_for_each_folder(self) -> Self:
        """Through a link, the set-up would write into the user's own checkout."""
        words = re.findall(r"[^\s;&|()<>'\"=]+", self.setup or "")
        named = [PurePosixPath(word) for word in words]
        for path in map(PurePosixPath, self.link):
            installs = any(word.name in _INSTALLERS.get(path.name, ()) for word in named)
            entered = not path.parent.name or path.parent in named
            if (installs and entered) or any(word.is_relative_to(path) for word in named):
                raise ValueError(
                    f"`link` and `setup` both provide {path}. Take it out of one of them"
                )
        return self

    def commands(self) -> list[str]:
        """All that trusting the file lets Waypost run."""
        named = [*(check.run for check in self.checks), self.setup, self.agent_command]
        return [command for command in named if command] + super().commands()


class UserKeys(SharedKeys, UserGuardKeys, QueueKeys):
    """The user's `config.toml`."""

    idle_minutes: float = Field(default=15, gt=0)
    """How long the daemon stays with no client and no work."""
    retention_days: float = Field(default=90, gt=0)
    """How long logs, reviews and snapshots are kept that no task or handoff cites."""
    advisor: str | None = None
    """A cheaper reviewer for `planning` and `progress` reviews. By default, the task's reviewer."""
    review_timeout: float | None = Field(default=None, gt=0)
    """Seconds for all of a review's requests. By default 600, and 1800 in independent mode."""
    review_retries: int = Field(default=1, ge=0, le=3)
    """Times that a request is sent again after a passing fault."""
    sandbox: list[str] = []
    """A command prefix to use instead of bubblewrap. It runs in a fresh copy, whose path replaces
    `{copy}`, and gets `/bin/sh -c COMMAND` as its last arguments."""
    models: dict[str, Endpoint] = {}
    """HTTP models, each in a `[models.NAME]` table."""


class Config(ProjectKeys, UserKeys):
    """What is in effect for one repository."""
