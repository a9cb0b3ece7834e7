"""The changed files, sorted into source, tests and test configuration."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from waypost_server.reviews import integrity
from waypost_server.reviews.integrity import FileChange, Role
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks.workdir import Workdir
from waypost_server.workspace.manifests import needs_install
from waypost_server.workspace.snapshots import Change

MAX_FILES_READ = 3000
# Stands for a file that is there and was not read. The rules take it for a binary one.
UNREAD = b"\0"
ROLE_ORDER = ("test_config", "test", "source", "other")
"""Which files come first where not all can be read or shown."""
PROSE_OR_LOCK = re.compile(
    r"^[^/]+\.(?:md|rst|adoc)$|\.lock$|-lock\.\w+$|(?:^|/)(?:docs?|\.github|\.?change[ls][\w.]*)/"
    r"|(?:^|/)(?:go\.sum|\.git\w+|[A-Z_-]+(?:\.txt)?|(?:README|CHANGE|HISTORY)[\w.]*)$"
)
"""Markdown in any other place may be a template or a prompt."""
IMPORT_SOURCE = re.compile(
    rb"""(?m)^from [\w.]+(?= import )|\b(?:from |require\()["'][^"'\n]+["']"""
)


@dataclass(frozen=True)
class ChangeSet:
    changes: list[Change]
    files: list[FileChange]
    """The same changes, with their content."""
    commands: list[str]
    roles: dict[str, Role]
    """Of each changed path, old and new."""

    @classmethod
    async def read(cls, workdir: Workdir, spec: ReviewSpec, tree: str) -> Self:
        """Reads what differs between the base and `tree`, other than check artifacts."""
        changes = await workdir.snapshots.changes(spec.base, tree)
        changes = [change for change in changes if change.path not in workdir.artifacts]
        checks = (*spec.checks, *spec.regression_checks)
        commands = [f"cd {c.cwd} && {c.run}" if c.cwd else c.run for c in checks]
        paths = paths_of(changes)
        roles = await asyncio.to_thread(lambda: {p: integrity.role(p, commands) for p in paths})
        by_role = sorted(changes, key=lambda c: ROLE_ORDER.index(roles[c.old_path or c.path]))
        read = by_role[:MAX_FILES_READ]
        old, new = await asyncio.gather(
            workdir.snapshots.read(spec.base, [c.old_path or c.path for c in read]),
            workdir.snapshots.read(tree, [c.path for c in read]),
        )
        files = [
            FileChange(
                c.path,
                c.old_path,
                None if c.status == "added" else old.get(c.old_path or c.path, UNREAD),
                None if c.status == "deleted" else new.get(c.path, UNREAD),
            )
            for c in changes
        ]
        return cls(changes, files, commands, roles)

    def role(self, path: str) -> Role:
        return self.roles.get(path) or integrity.role(path, self.commands)

    def having(self, role: Role) -> list[FileChange]:
        return [file for file in self.files if role in map(self.role, paths_of([file]))]

    @cached_property
    def tests(self) -> list[FileChange]:
        return self.having("test")

    @cached_property
    def test_config(self) -> list[FileChange]:
        return self.having("test_config")

    @cached_property
    def data(self) -> list[str]:
        """The changed paths that code may read: neither code, tests, prose nor dependencies."""
        paths = (path for path, role in self.roles.items() if role == "other")
        return [p for p in paths if not (PROSE_OR_LOCK.search(p) or language_of(p))]

    @cached_property
    def manifests(self) -> list[str]:
        """The files by which it asks for other dependencies."""
        return [f.path for f in self.files if needs_install(f.path, f.before, f.after)]

    @cached_property
    def inline_tests(self) -> dict[str, bytes]:
        """Source files whose own tests were edited, with the base's tests put back."""
        restored = ((file, integrity.with_base_tests(file)) for file in self.having("source"))
        return {file.path: content for file, content in restored if content is not None}

    @cached_property
    def edited_tests(self) -> list[FileChange]:
        """The files in which existing tests may now ask for something else."""
        edited = [
            f
            for f in self.tests
            if UNREAD in (f.before, f.after) or not integrity.only_adds_tests(f)
        ]
        return edited + [file for file in self.files if file.path in self.inline_tests]

    @property
    def edits_tests(self) -> bool:
        return bool(self.edited_tests or self.test_config)

    @cached_property
    def only_corrects_imports(self) -> bool:
        """Whether the tests take the same names as before, from other modules of the base."""
        if any(file.before is None for file in self.files):
            return False
        return all(
            IMPORT_SOURCE.sub(b"", file.before or b"") == IMPORT_SOURCE.sub(b"", file.after or b"")
            for file in self.edited_tests
        )


def paths_of(files: Sequence[FileChange | Change]) -> list[str]:
    """Returns their paths, old and new."""
    return [path for file in files for path in (file.path, file.old_path) if path]


def has_more_matches(pattern: re.Pattern[bytes], file: FileChange) -> bool:
    return len(pattern.findall(file.after or b"")) > len(pattern.findall(file.before or b""))
