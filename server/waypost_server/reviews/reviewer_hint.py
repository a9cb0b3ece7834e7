"""Tells a person how to get a reviewer: once in each repository, at the first outcome with none."""

from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.config.loader import FILE_NAME
from waypost_server.workspace.processes import Env
from waypost_server.workspace.snapshots import path_key

IN_A_SHELL = "To have a model review the work too, add --reviewer NAME or --reviewer-command CMD."
IN_A_CHAT = (
    f"To have a model review the work too, set `reviewer` or `reviewer_command` in {FILE_NAME}."
)

# What CI, git's hooks and the shells of agents set. No person reads there, or not by choice.
_UNATTENDED = ("CI", "GIT_EXEC_PATH", "GIT_INDEX_FILE")
_AGENT_SHELLS = ("CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX", "GEMINI_CLI", "OPENCODE")


@dataclass(frozen=True)
class ReviewerHint:
    folder: Path
    """Holds an empty file for each repository in which it has been given."""

    def take(self, outcome: Task | Review, env: Env, *, in_chat: bool = False) -> str | None:
        """Returns the hint if it is due, and then never again in that repository."""
        silencing = ("CI",) if in_chat else (*_UNATTENDED, *_AGENT_SHELLS)
        if not _lacks_reviewer(outcome) or any(env.get(name) for name in silencing):
            return None
        try:
            self.folder.mkdir(exist_ok=True)
            (self.folder / path_key(Path(outcome.repository))).touch(exist_ok=False)
        except OSError:  # it was given before, or could not be kept from being given again
            return None
        return IN_A_CHAT if in_chat else IN_A_SHELL


def _lacks_reviewer(outcome: Task | Review) -> bool:
    """Whether there was none, and one would have had a say."""
    if outcome.reviewer:
        return False
    if isinstance(outcome, Task):
        return outcome.state == "complete" and not outcome.reviewer_chosen
    return outcome.verdict in ("pass", "needsUser") and bool(outcome.change_count)
