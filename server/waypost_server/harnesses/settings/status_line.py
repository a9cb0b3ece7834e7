"""Decides whether `waypost install` adds Waypost's status line, which must hide nobody's own."""

from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.harnesses.settings import files, installation
from waypost_server.harnesses.settings.entries import Entry, IgnoreRule, StatusLineEntry
from waypost_server.workspace.git import Git
from waypost_server.workspace.repository import Repository


@dataclass(frozen=True)
class StatusLinePlace:
    """Where the line would go, and the settings files whose line it would hide there."""

    entry: StatusLineEntry
    hidden: tuple[Path, ...] = ()

    def is_taken_by_another(self) -> bool:
        """Whether the person has a line of their own, here or where this one would hide it."""
        return any(map(self._has_other_line, (self.entry.file, *self.hidden)))

    def hides_a_line(self) -> bool:
        """Whether Waypost's line is here, and the person has since set their own below it."""
        return self._has_our_line(self.entry.file) and any(map(self._has_other_line, self.hidden))

    def entries(self, repository: Repository | None) -> list[Entry]:
        """Returns the line, and in a repository the rule that keeps its file out of commits."""
        if not repository:
            return [self.entry]
        name = self.entry.file.relative_to(repository.root)
        return [self.entry, IgnoreRule(repository.common / "info/exclude", f"/{name}")]

    async def entries_to_add(self, repository: Repository | None) -> list[Entry]:
        """Returns none if the place is taken, cannot be edited, or is shared with colleagues."""
        if self.is_taken_by_another() or any(map(self._has_our_line, self.hidden)):
            return []
        entries = self.entries(repository)
        try:
            if repository:
                git, file = Git.at(repository.root), self.entry.file
                if await git.text("ls-files", "--", file):
                    return []
                if await git.text("check-ignore", "--", file, ok=(0, 1, 128)):
                    entries = [self.entry]
            for file in installation.pending_changes(entries):
                files.require_writable(file)
        except Refusal:
            return []
        return entries

    def _has_our_line(self, file: Path) -> bool:
        return self.entry.is_ours(files.load_or_empty(file).get(self.entry.key))

    def _has_other_line(self, file: Path) -> bool:
        """Whether it has one, or cannot be parsed and seems to."""
        if not files.mentions(file, f'"{self.entry.key}"'):
            return False
        settings = files.load_or_empty(file)
        line = settings.get(self.entry.key)
        return not settings or (line is not None and not self.entry.is_ours(line))
