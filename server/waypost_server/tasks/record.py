"""A task as the daemon stores it: the public fields, and internal ones that no client sees."""

from typing import Literal, Self

from pydantic import Field, model_validator

from waypost_protocol.base import Model
from waypost_protocol.standing import Action, Standing
from waypost_protocol.tasks import Task

WarningCode = Literal[
    "unbounded", "backgroundWork", "toldToStop", "noCost", "noTokens", "noSessionUsage"
]
PauseCode = Literal["silentBackgroundWork"]

# Release 0.1.0 stored no codes. This is how its sentences began.
_WARNINGS_0_1: dict[WarningCode, str] = {
    "unbounded": "No spend, token or time limit binds",
    "backgroundWork": "Waiting for background work: ",
    "noCost": "The spend limit ",
    "noTokens": "The token limit ",
    "noSessionUsage": "The spend and token limits ",
}
_SILENT_0_1 = "Background work has not reported"


class Attempt(Model):
    """What one review saw of the tests. Each mapping is by the check's command."""

    step: str | None = None
    """Absent: it was a review of the whole work."""
    base: str
    tree: str
    failed: dict[str, list[str]] = {}
    ran: dict[str, int] = {}
    """Only of runs that reached their end."""
    skipped: dict[str, int] = {}


class Internal(Model):
    """State that the daemon decides by. A field that is added here is promised to nobody."""

    warnings: dict[WarningCode, str] = {}
    """The text in `Task.warnings` that stands for each code."""
    pause: PauseCode | None = None
    """Tells apart pauses that have the same public reason."""
    session_steps: int = 20
    """How many steps an attached task may pass between two pauses for that. A run has its own."""
    steps_at_pause: int = 0
    setup: str | None = None
    link: list[str] = []
    """These two are for clean copies of a checkout. A run in a worktree has its own."""
    ignored: list[str] | None = None
    """The checkout's ignored files and nested repositories at the start, unless too many."""
    first_base: str | None = None
    """The base's tree, before a person's commits on the branch were counted into it."""
    worktree_kept: bool = False
    """A finished task's worktree was left on purpose, and not by a daemon that was killed."""
    missing_files: str | None = None
    """What the worktree had been provided with when the run stopped for want of ignored files."""
    test_request: Literal["open", "closed"] | None = None
    """The one request for a test. It is open until the next verdict."""
    submitted_by_person: bool = False
    completion_unread: bool = False
    """No model read the latest review of the whole. An empty change is shown to none."""
    attempts: list[Attempt] = []
    """The latest one, after the earlier ones in which tests failed."""
    later_words: list[str] = []
    """What the person has said in the chat since the task began, redacted. Oldest first."""
    waits_in_chat: bool = False
    """The agent's turn has ended with no review, and the next word is the person's."""
    words_left_out: int = 0
    """How many earlier messages had to make room."""
    commits_at_start: list[str] = []
    """Those that were there when the task began, though their dates do not show it."""


class TaskRecord(Task):
    internal: Internal = Internal()
    # These two are worked out for each client that asks, and never stored.
    standing: Standing | None = Field(default=None, exclude=True)
    actions: list[Action] = Field(default=[], exclude=True)

    @property
    def is_told_to_stop(self) -> bool:
        return "toldToStop" in self.internal.warnings

    def set_warning(self, code: WarningCode, text: str | None) -> bool:
        """Adds, replaces or, with None, removes a warning. Returns whether it changed."""
        old = self.internal.warnings.pop(code, None)
        if text:
            self.internal.warnings[code] = text
        if text != old:
            self.warnings = [w for w in self.warnings if w != old] + ([text] if text else [])
        return text != old

    @model_validator(mode="after")
    def _add_missing_codes(self) -> Self:
        if "internal" not in self.model_fields_set:
            starts = _WARNINGS_0_1.items()
            found = {code: w for w in self.warnings for code, s in starts if w.startswith(s)}
            silent = self.pause and self.pause.message.startswith(_SILENT_0_1)
            self.internal = Internal(
                warnings=found, pause="silentBackgroundWork" if silent else None
            )
        return self
