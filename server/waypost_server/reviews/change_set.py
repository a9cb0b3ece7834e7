"""The changed files, sorted into the work and the things that grade the work."""

import asyncio
import re
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

from waypost_protocol.findings import Finding
from waypost_server.reviews import integrity
from waypost_server.reviews.integrity import FileChange, Role
from waypost_server.reviews.job import Job
from waypost_server.workspace.offload import offload

MOST_FILES_READ = 3000
# Stands for a file that is there and was not read. The rules take it for a binary one.
UNREAD = b"\0"
ORIGIN = re.compile(rb"""(?m)^from [\w.]+(?= import )|\b(?:from |require\()["'][^"'\n]+["']""")


@dataclass(frozen=True)
class ChangeSet:
    job: Job
    files: list[FileChange]
    commands: list[str]
    roles: dict[str, Role]
    """Of each changed path, old and new."""
    paths: list[str]
    """All that the reviewed tree has."""
    ignored: list[str]
    """What git ignores where the checks ran."""

    @classmethod
    async def read(cls, job: Job) -> Self:
        checks = (*job.brief.checks, *job.brief.standing)
        commands = [f"cd {c.cwd} && {c.run}" if c.cwd else c.run for c in checks]
        order = ("test_config", "test", "source", "other")
        named = (path for c in job.changes for path in (c.path, c.old_path) if path)
        roles = await asyncio.to_thread(lambda: {p: integrity.role(p, commands) for p in named})
        by_role = sorted(job.changes, key=lambda c: order.index(roles[c.old_path or c.path]))
        read = by_role[:MOST_FILES_READ]
        snapshots = job.workdir.snapshots
        old, new, paths, ignored = await asyncio.gather(
            snapshots.read(job.brief.base, [c.old_path or c.path for c in read]),
            snapshots.read(job.tree, [c.path for c in read]),
            snapshots.paths(job.tree),
            snapshots.repository.ignored(),
        )
        files = [
            FileChange(
                c.path,
                c.old_path,
                None if c.status == "added" else old.get(c.old_path or c.path, UNREAD),
                None if c.status == "deleted" else new.get(c.path, UNREAD),
            )
            for c in job.changes
        ]
        return cls(job, files, commands, roles, paths, ignored)

    async def inspect(self) -> list[Finding]:
        """The third rung."""
        if not self.files:
            return []
        snapshots, tree = self.job.workdir.snapshots, self.job.tree
        wanted = await asyncio.to_thread(integrity.context_wanted, self.files, self.paths)
        context = await snapshots.read(tree, wanted)
        changed = (side or b"" for file in self.files for side in (file.before, file.after))
        inspect = partial(integrity.inspect, self.files, context, self.commands)
        return await offload(inspect, sum(map(len, (*changed, *context.values()))))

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
    def inline_tests(self) -> dict[str, bytes]:
        """Source files whose own tests were edited, with the base's tests put back."""
        restored = ((file, integrity.with_base_tests(file)) for file in self.having("source"))
        return {file.path: content for file, content in restored if content is not None}

    @cached_property
    def edited_tests(self) -> list[FileChange]:
        """Where existing tests may now ask something else."""
        edited = [
            f
            for f in self.tests
            if UNREAD in (f.before, f.after) or not integrity.only_adds_tests(f)
        ]
        return edited + [file for file in self.files if file.path in self.inline_tests]

    @cached_property
    def only_corrects_imports(self) -> bool:
        """The tests take the same names as before, from other modules that were there already."""
        if any(file.before is None for file in self.files):
            return False
        return all(
            ORIGIN.sub(b"", file.before or b"") == ORIGIN.sub(b"", file.after or b"")
            for file in self.edited_tests
        )


def paths_of(files: list[FileChange]) -> list[str]:
    return [path for file in files for path in (file.path, file.old_path) if path]


def gained(pattern: re.Pattern[bytes], file: FileChange) -> bool:
    return len(pattern.findall(file.after or b"")) > len(pattern.findall(file.before or b""))
