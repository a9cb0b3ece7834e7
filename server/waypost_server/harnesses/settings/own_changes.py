"""Tells a person's uncommitted changes from those that `init` and `install` have made."""

import os
from collections import defaultdict
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.config.loader import FILE_NAME
from waypost_server.harnesses import adapters
from waypost_server.harnesses.adapters.base import InstallTarget
from waypost_server.harnesses.settings import files
from waypost_server.harnesses.settings.entries import Entry
from waypost_server.tasks.environments import Env
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.untracked_files import list_untracked


async def has_persons_changes(repository: Repository, env: Env) -> bool:
    """Whether a run that starts from HEAD would lack something that the person has written.

    The project's file never counts: a run uses it as it is, and only once it is trusted.
    """
    if not await repository.is_dirty():
        return False
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=no")
    tracked = {record[3:] for record in await repository.git.records("status", *options)}
    changed = {os.fsdecode(path) for path in tracked | await list_untracked(repository.root)}
    if not (changed := changed - {FILE_NAME}):
        return False
    try:
        installed = _entries_by_file(repository.root, env)
        if any(repository.root / path not in installed for path in changed):
            return True
        for path in changed:
            committed = await repository.git.run("cat-file", "blob", f"HEAD:{path}", ok=(0, 128))
            present, entries = files.read(repository.root / path), installed[repository.root / path]
            if present is None or _without(entries, present) != _without(
                entries, committed.decode()
            ):
                return True
    except (Refusal, ValueError, RecursionError):
        return True  # `install` leaves no file that cannot be read
    return False


def _entries_by_file(root: Path, env: Env) -> dict[Path, list[Entry]]:
    found = defaultdict(list)
    for adapter in adapters.ADAPTERS.values():
        for entry in adapter.entries(InstallTarget(root, env)):
            found[entry.file].append(entry)
    return found


def _without(entries: list[Entry], text: str) -> str:
    """Returns what is not Waypost's in a file, whatever its line ends and layout."""
    text = text.removeprefix(files.BOM)
    for entry in entries:
        text = entry.remove_from(text, ())
    rest = "".join(text.split())
    return "" if rest == "{}" else rest
