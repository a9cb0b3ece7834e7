"""Every configuration key. The reference page is generated from these models."""

from pydantic import Field

from waypost_protocol.checks import CheckOrCommand, Command, InsidePath
from waypost_server.config.guard_keys import GuardKeys, UserGuardKeys
from waypost_server.config.session_keys import SessionKeys


class SharedKeys(SessionKeys, GuardKeys):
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
    """An agent CLI, a name under `[models]`, or `none`. By default, the agent doing the work."""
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

    def commands(self) -> list[str]:
        """All that trusting the file lets Waypost run."""
        named = [*(check.run for check in self.checks), self.setup, self.agent_command]
        return [command for command in named if command] + super().commands()


class UserKeys(SharedKeys, UserGuardKeys):
    """The user's `config.toml`."""

    idle_minutes: float = Field(default=15, gt=0)
    """How long the daemon stays with no client and no work."""


class Config(ProjectKeys, UserKeys):
    """What is in effect for one repository."""
