"""What a worktree was given, so that what somebody wrote there beside the work can be told."""

import re
import socket
import time
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from waypost_server.workspace import file_copies
from waypost_server.workspace.managed_folders import read_note, write_note
from waypost_server.workspace.outside_files import (
    Outside,
    is_build_output,
    is_installed,
    is_under,
    on_disk,
    signature,
    walk,
    without_numbers,
    written_since,
)

PORT_VARIABLE = "WAYPOST_PORT"
NOTE = "inventory.json"
MAX_GENERATED = 20_000
MAX_EDITS_BY_HAND = 5

_INSTALL_RECORD = re.compile(
    r"\.dist-info/|/\.(?:package-lock\.json|modules\.yaml|yarn-integrity|yarn-state\.yml)$"
)
_TOOL_STATE = re.compile(r"/\.(?!pnpm/|venv/)|/bin/[^/]+$|\.pth$|/pyvenv\.cfg$")


class Inventory(BaseModel):
    port: int
    setup: str | None = None
    """The command that was last run, if any."""
    manifests: str | None = None
    """The digest of the manifests that it was run for. None until it has succeeded."""
    at: float = 0
    """When it was last set up."""
    lent_at: float = 0
    """When it was first set up."""
    lent: list[str] = []
    """The files and folders that `link` and .worktreeinclude named."""
    given: dict[str, str] = {}
    """The signature of each lent entry and each folder of dependencies, as first provided."""
    first_tree: str | None = None
    """The files before the first set-up, while that has not ended."""
    generated: list[str] = []
    """What the set-up and the baseline wrote outside the snapshot, without numbers."""

    @classmethod
    def of(cls, worktree: Path) -> Self | None:
        return read_note(worktree, NOTE, cls)

    def save(self, worktree: Path) -> None:
        write_note(worktree, NOTE, self)

    def is_lent(self, path: str) -> bool:
        return any(is_under(path, lent) or is_under(lent, path) for lent in self.lent)

    def take(self, worktree: Path, outside: Outside) -> None:
        """Notes what is new among the things that the worktree was given."""
        for entry in outside.dependencies:
            file_copies.unshare(worktree, entry)
        for entry in (*outside.dependencies, *filter(self.is_lent, outside.ignored)):
            if entry not in self.given:
                self.given[entry] = signature(worktree, entry)

    def note_generated(self, worktree: Path, entries: Iterable[str], since: float) -> None:
        """Notes what was written in these entries since then as a tool's."""
        names = set(self.generated)
        for entry in entries:
            files = [] if is_build_output(entry) else written_since(worktree, entry, since)
            if files or (on_disk(worktree, entry) / ".git").exists():
                names.update(map(without_numbers, [entry, *files]))
        self.generated = sorted(names)[:MAX_GENERATED]

    def is_generated(self, path: str) -> bool:
        return without_numbers(path) in self.generated

    def is_as_given(self, worktree: Path, entry: str) -> bool:
        return entry in self.given and self.given[entry] == signature(worktree, entry)

    def written_by_hand(self, worktree: Path, outside: Outside) -> list[str]:
        """Returns the files outside the snapshot that neither lending nor a tool accounts for."""
        written = []
        for entry in outside.ignored:
            if self.is_lent(entry):
                written += written_since(worktree, entry, self.lent_at)
            elif not is_build_output(entry) and not is_installed(on_disk(worktree, entry)):
                written += [path for path, _ in walk(worktree, entry)]
        for entry in outside.dependencies:
            written += edited_dependencies(worktree, entry, self.at)
        generated = set(self.generated)
        return [path for path in written if without_numbers(path) not in generated]


def edited_dependencies(root: Path, folder: str, since: float) -> list[str]:
    """Returns the files of installed packages that were edited by hand since that time.

    They are few, and younger than the records that an installer writes when it has finished.
    """
    files = {path: found.st_mtime for path, found in walk(root, folder)}
    records = (at for path, at in files.items() if _INSTALL_RECORD.search(path))
    installed = max([since, *records])
    edited = [p for p, at in files.items() if at > installed and not _TOOL_STATE.search(p)]
    return sorted(edited) if len(edited) <= MAX_EDITS_BY_HAND else []


def free_port(taken: Container[int]) -> int:
    """Returns a port on which nothing listens now, and which no other worktree was given."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            if (port := int(probe.getsockname()[1])) not in taken:
                return port


def file_time(folder: Path) -> float:
    """Returns the time by the file system's clock, which can lag behind the system's."""
    time.sleep(0.005)  # it moves in ticks, and what was written in this one must count as earlier
    folder.touch()
    return folder.stat().st_mtime
