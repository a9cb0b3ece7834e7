"""The one line that tells the person what a call discarded."""

import posixpath
from collections.abc import Sequence

from waypost_server.checkpoints.contents import MAX_FILE_BYTES
from waypost_server.checkpoints.losses import Loss
from waypost_server.checkpoints.records import StoredCheckpoint
from waypost_server.text import listed, one_line

MAX_NAMED = 3
MAX_NAME_CHARS = 60


def describe_losses(checkpoint: StoredCheckpoint, losses: Sequence[Loss]) -> str | None:
    """Returns the line, or None if nothing of the person's went."""
    saved: list[str] = []
    unsaved: list[str] = []
    large = True
    for loss in losses:
        for file in sorted(loss.files, key=lambda file: file.path):
            path = posixpath.join(loss.went.root, file.path).removeprefix(f"{checkpoint.cwd}/")
            (unsaved if file.unsaved else saved).append(_cut(path))
            large &= not file.unsaved or int(file.unsaved.split()[0]) > MAX_FILE_BYTES
        for stash in loss.stashes:
            name = f'the stash "{one_line(stash.subject, MAX_NAME_CHARS)}"'
            (saved if stash.pack else unsaved).append(name)
    if not saved and not unsaved:
        return None
    start = f"Waypost: `{checkpoint.command}` discarded uncommitted work"
    why = f"too large to save (over {MAX_FILE_BYTES >> 20} MB)" if large else "too much to save"
    if not saved:
        return printable(f"{start} that was {why}: {listed(unsaved, MAX_NAMED)}.")
    rest = f", except what was {why}: {listed(unsaved, MAX_NAMED)}" if unsaved else ""
    remedy = f"`waypost restore {checkpoint.id}` brings it back"
    return printable(f"{start} in {listed(saved, MAX_NAMED)}. {remedy}{rest}.")


def describe_doubt(checkpoint: StoredCheckpoint) -> str:
    return (
        f"Waypost could not tell what `{checkpoint.command}` discarded. "
        f"`waypost restore {checkpoint.id}` brings back what was uncommitted before it."
    )


def describe_failure(command: str, why: str) -> str:
    return printable(f"Waypost took no checkpoint before `{command}`: {one_line(why, 120)}.")


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "\ufffd" for char in text)


def _cut(path: str) -> str:
    return path if len(path) <= MAX_NAME_CHARS else f"…{path[1 - MAX_NAME_CHARS :]}"
