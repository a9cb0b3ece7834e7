"""Tells a person how to get a reviewer: once in each repository, at the first outcome with none."""

import os

from waypost.cli import terminal
from waypost.cli.terminal import Line
from waypost.client import Json
from waypost_protocol.home import ROLE_VARIABLE, Home

TEXT = "To have a model review the work too, add --reviewer NAME or --reviewer-command CMD."

# What CI, git's hooks and the shells of agents set. No person reads there, or not by choice.
_UNATTENDED = ("CI", "GIT_EXEC_PATH", "GIT_INDEX_FILE", ROLE_VARIABLE)
_AGENT_SHELLS = ("CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX", "GEMINI_CLI", "OPENCODE")


def show(outcome: Json) -> None:
    """Takes a task or a review on which a reviewer would have had a say."""
    is_unread = any(map(os.environ.get, (*_UNATTENDED, *_AGENT_SHELLS)))
    is_settled = outcome.get("reviewer") or outcome["reviewerChosen"]
    if not (is_unread or is_settled) and Home().claim_hint(outcome["repository"]):
        terminal.say(Line(f"  {TEXT}", "dim"), to_stderr=True)
