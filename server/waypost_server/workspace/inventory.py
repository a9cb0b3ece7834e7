"""What a worktree was given, and what tools wrote there: the rest was written by somebody."""

import os
import socket
from collections.abc import Container, Iterable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from waypost_server.workspace import file_copies
from waypost_server.workspace.dependency_edits import edited_dependencies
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
MAX_NAMES = 20_000
MAX_TOOL_RUNS = 500
MAX_HAND_MADE_BUILD_FILES = 20


class Setup(BaseModel):
    """How a worktree's `setup` last ran."""

    command: str | None = None
    inputs: str | None = None
    """The digest of the files that it was run for. None until it has succeeded."""
    builds: bool = False
    """It builds what the checks do not, so that any file is among its inputs."""
    rewrites: list[str] = []
    """The tracked files that it changed though nobody had asked for anything new."""
    first_tree: str | None = None
    """The files before its first run, while that has not ended."""


class ToolRun(NamedTuple):
    """When the set-up or a check ran."""

    began: float
    ended: float
    is_build: bool


class Inventory(BaseModel):
    port: int
    at: float = 0
    """When the worktree was last provided for."""
    setup: Setup = Setup()
    lent: list[str] = []
    """The files and folders that `link` and .worktreeinclude named."""
    copies: dict[str, str] = {}
    """The size and time of each of their files, as it was copied."""
    dependencies: dict[str, str] = {}
    """The signature of each folder of them, as first provided."""
    generated: set[str] = set()
    """What the set-up and the baseline wrote outside the snapshot, without numbers."""
    tool_runs: list[ToolRun] = []

    @classmethod
    def of(cls, worktree: Path) -> Self | None:
        return read_note(worktree, NOTE, cls)

    def save(self, worktree: Path) -> None:
        write_note(worktree, NOTE, self)

    def is_lent(self, path: str) -> bool:
        return any(is_under(path, lent) or is_under(lent, path) for lent in self.lent)

    def is_generated(self, path: str) -> bool:
        return without_numbers(path) in self.generated

    def note_dependencies(self, worktree: Path, outside: Outside) -> None:
        for entry in outside.dependencies:
            file_copies.unshare(worktree, entry)
            if entry not in self.dependencies:
                self.dependencies[entry] = signature(worktree, entry)

    def refresh_lent(self, worktree: Path, checkout: Path) -> None:
        """Notes new copies, and copies again what has changed in the checkout and not here."""
        for entry in self.lent:
            for path, found in list(walk(worktree, entry)):
                source, copied = on_disk(checkout, path), self.copies.get(path)
                if copied == _stamp(found) and not on_disk(worktree, path).is_symlink():
                    if source.is_file() and _stamp(source.stat()) != copied:
                        file_copies.mirror(checkout, worktree, [path])
                        self.copies[path] = _stamp(on_disk(worktree, path).lstat())
                elif not copied and source.exists():
                    self.copies[path] = _stamp(found)

    def note_tool_run(self, run: ToolRun) -> None:
        self.tool_runs = [*self.tool_runs[-MAX_TOOL_RUNS:], run]

    def is_built_anew(self, worktree: Path, entry: str, since: float) -> bool:
        """Whether the builds with which the checks have since begun wrote all of its files."""
        runs = (run for run in self.tool_runs if run.ended > since)
        builds = list(takewhile(lambda run: run.is_build, runs))
        files = [found for _, found in walk(worktree, entry)] if builds else []
        return bool(files) and all(_is_written_by(builds, found) for found in files)

    def note_generated(self, worktree: Path, entries: Iterable[str], since: float) -> list[str]:
        """Notes what was written in these entries since then as a tool's. Returns those entries."""
        written = []
        for entry in entries:
            files = written_since(worktree, entry, since)
            if files or on_disk(worktree, entry).lstat().st_mtime > since:
                written.append(entry)
                names = [] if is_build_output(entry) else files[:MAX_NAMES]
                self.generated.update(map(without_numbers, [entry, *names]))
        return written

    def has_changed_dependencies(self, worktree: Path, entry: str) -> bool:
        return self.dependencies.get(entry) != signature(worktree, entry)

    def edited_copies(self, worktree: Path, entry: str) -> list[str]:
        """Returns the files of a lent entry that are not as they were copied, or are gone."""
        now = {path: _stamp(found) for path, found in walk(worktree, entry)}
        paths = now.keys() | {path for path in self.copies if is_under(path, entry)}
        return sorted(path for path in paths if now.get(path) != self.copies.get(path))

    def written_by_hand(self, worktree: Path, outside: Outside) -> list[str]:
        """Returns the files outside the snapshot that neither lending nor a tool accounts for."""
        written = []
        for entry in outside.ignored:
            if not is_installed(on_disk(worktree, entry)):
                written += self._written_by_hand_in(worktree, entry)
        for entry in outside.dependencies:
            written += edited_dependencies(worktree, entry, self.at)
        return written

    def _written_by_hand_in(self, worktree: Path, entry: str) -> list[str]:
        built, written = is_build_output(entry), []
        folders = {path.rpartition("/")[0] for path in self.generated} - {""}
        for path, found in walk(worktree, entry):
            is_usual = (
                built
                or self.is_generated(path)
                or without_numbers(path).rpartition("/")[0] in folders
            )
            by_tool = is_usual and _is_written_by(self.tool_runs, found)
            if not by_tool and self.copies.get(path) != _stamp(found):
                written.append(path)
        # The agent's own build leaves these too.
        is_a_build = self.is_generated(entry) or len(written) > MAX_HAND_MADE_BUILD_FILES
        return [] if built and is_a_build else written


def free_port(taken: Container[int]) -> int:
    """Returns a port on which nothing listens now, and which no other worktree was given."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            if (port := int(probe.getsockname()[1])) not in taken:
                return port


def _is_written_by(runs: Iterable[ToolRun], found: os.stat_result) -> bool:
    return any(run.began <= found.st_mtime <= run.ended for run in runs)


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_size}:{found.st_mtime_ns}"
