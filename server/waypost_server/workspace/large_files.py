"""Finds large untracked files, of which each snapshot keeps a copy."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from waypost_server.text import listed
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.snapshots import SnapshotStore

LARGE_BYTES = 5 * 2**20


async def describe_large_files(store: SnapshotStore, changed: Sequence[str] = ()) -> str | None:
    """Returns a sentence on those of the last snapshot, or among these changed files, if any."""
    repository, paths = store.repository, [*changed, *store.untracked]
    sizes = await asyncio.to_thread(lambda: dict(_large_among(repository.root, paths)))
    for path in map(escape_path, await repository.git.records("ls-files", "-z") if sizes else ()):
        sizes.pop(path, None)
    files = [f"{path} ({size / 2**20:.0f} MB)" for path, size in sorted(sizes.items())]
    return f"Large and untracked: {listed(files)}." if files else None


def _large_among(root: Path, paths: list[str]) -> Iterator[tuple[str, int]]:
    for path in paths:
        with suppress(OSError):
            if (size := on_disk(root, path).lstat().st_size) >= LARGE_BYTES:
                yield path, size
