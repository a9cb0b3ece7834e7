"""`checkpoint/*`: uncommitted work that was saved before a command discarded it."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import AbsolutePath, Id, Model, Page, PageParams
from waypost_protocol.methods.table import ANYONE, HUMAN, Method


class Checkpoint(Model):
    """What one command discarded."""

    id: str
    at: datetime
    command: str
    session_id: str | None = None
    paths: list[str]
    """The first 100 of the files that it holds, as absolute paths."""
    saved: int
    """How many files it holds."""
    unsaved: int
    """How many more went, which were over a limit."""
    stashes: list[str]
    """The subjects of the stash entries that were dropped."""
    undoes: str | None = None
    """Present if it holds what was replaced by restoring that checkpoint."""


class ListParams(PageParams):
    cwd: AbsolutePath


class CheckpointList(Page):
    checkpoints: list[Checkpoint]
    """Newest first."""


class RestoreParams(Model):
    cwd: AbsolutePath
    checkpoint_id: Id | None = None
    """Absent: this checkout's latest that is no undo. Within a turn, one that was told of wins."""


class RestoredItem(Model):
    name: str
    """A file's absolute path, or a stash entry's subject."""
    outcome: Literal[
        "restored",
        "deleted",
        "unchanged",
        "beside",
        "staged",
        "kept",
        "stashed",
        "unsaved",
        "failed",
    ]
    """`beside`: it has later edits, so the saved version is a copy. `staged`: the version that
    was only in the index is a copy. `kept`: it has later edits, and is not deleted again."""
    copy_path: str | None = None
    error: str | None = None


class Restored(Model):
    checkpoint: Checkpoint
    items: list[RestoredItem]
    undo_id: str | None = None
    """The checkpoint that takes the files back to how they were. Absent if none changed."""
    head_moved: bool
    """HEAD is at another commit than when the files were saved."""


LIST = Method(
    "checkpoint/list",
    ListParams,
    CheckpointList,
    ANYONE,
    "Lists the checkpoints of a repository and its worktrees.",
)
RESTORE = Method(
    "checkpoint/restore",
    RestoreParams,
    Restored,
    HUMAN,
    "Brings a checkpoint back to where it was taken. Overwrites nothing that is unsaved.",
    ("notFound",),
)
