"""Compares snapshots by whole files, and carries changes from one to another."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from waypost_server.workspace.snapshots import SnapshotStore


async def changed_paths(store: SnapshotStore, old: str, new: str) -> set[str]:
    return {path for c in await store.changes(old, new) for path in (c.path, c.old_path) if path}


async def apply_changes(
    store: SnapshotStore, old: str, work: str, onto: str
) -> tuple[str, list[str]]:
    """Makes the changes from `old` to `work` on `onto`. Returns the tree, and the conflicts."""
    if old == onto:
        return work, []
    ours, theirs, differing = [
        await changed_paths(store, a, b) for a, b in ((old, work), (old, onto), (work, onto))
    ]
    folders = {str(folder) for path in theirs for folder in PurePosixPath(path).parents}
    clashes = {
        path
        for path in ours & differing
        if path in theirs or path in folders or theirs & {*map(str, PurePosixPath(path).parents)}
    }
    return await store.with_files_from(onto, work, sorted(ours - clashes)), sorted(clashes)


async def lacking_changes(
    store: SnapshotStore, old: str, new: str, work: str, paths: Sequence[str]
) -> list[str]:
    """Returns the files of `work` that have none of the lines which `new` added to `old`."""
    before, after, now = [await store.read(tree, paths) for tree in (old, new, work)]
    added = {path: added_lines(before.get(path, b""), after.get(path, b"")) for path in paths}
    return [p for p in paths if added[p] and added[p].isdisjoint(now.get(p, b"").splitlines())]


def added_lines(old: bytes, new: bytes) -> set[bytes]:
    return {line for line in new.splitlines() if line.strip()}.difference(old.splitlines())
