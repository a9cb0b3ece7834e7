"""Deletes the git objects of snapshots that nothing cites any more, and packs the others.

A store never grows here. That rules out `git repack`, which copies what is only borrowed, and
writes out in full each packed object that is to expire later. Git sees only the store's own
objects, and may use no transport, so nothing is borrowed or fetched either.
"""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from filelock import AsyncFileLock

from waypost_server.workspace.git import Git, GitError
from waypost_server.workspace.managed_folders import remove_folder

log = logging.getLogger(__name__)

OLD_REFS = "refs/kept/"
"""Earlier versions marked the cited trees with these."""
DELETED = ".deleted"
LEFTOVER_SECONDS = 86_400
_LEFTOVERS = ("tmp*", "objects/*/tmp_*", "objects/pack/.tmp-*")
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}

Files = dict[Path, os.stat_result]


@dataclass(frozen=True)
class Keep:
    """What stays, besides the last snapshot of each checkout, on which its next one is built."""

    cited: set[bytes]
    """Names of objects, in any store."""
    since: float
    """Snapshots that were taken since this time."""
    in_use_since: float
    """Whatever was written since this time, which work under way may be about to cite."""
    is_undisturbed: Callable[[], bool]
    """Whether nobody can be using a store. Only then is one with nothing to keep deleted whole."""


class _Size(NamedTuple):
    blocks: int
    bytes: int


async def prune(folder: Path, keep: Keep) -> None:
    for store in [objects.parent for objects in folder.glob("*/objects")]:
        try:
            if "." not in store.name:
                await _prune(store, keep)
        except (GitError, OSError) as error:
            log.warning("The snapshots in %s were left as they are: %s", store, error)
    for deleted in list(folder.glob(f"*{DELETED}")):
        await asyncio.to_thread(remove_folder, deleted)


async def _prune(store: Path, keep: Keep) -> None:
    git = Git(store, {"GIT_DIR": str(store), **_OFFLINE})
    await asyncio.to_thread(_remove_leftovers, store)
    refs = await git.run("for-each-ref", "--format=delete %(refname)", OLD_REFS)
    await git.run("update-ref", "--stdin", stdin=refs)
    files = await asyncio.to_thread(_list_files, store)
    contents = {file: await _objects_in(git, file) for file in files if file.suffix != ".index"}
    recent = {file for file, status in files.items() if _is_recent(file, status, keep)}
    roots = {
        n for f, names in contents.items() for n in (names if f in recent else names & keep.cited)
    }
    if not roots and not recent and keep.is_undisturbed():
        # Renamed first, so that the next snapshot finds either all of it or nothing.
        store.rename(store.with_suffix(DELETED))
        return

    wanted = await _reachable(git, roots, [file for file in files if file.suffix == ".index"])
    dead = [file for file, names in contents.items() if names.isdisjoint(wanted)]
    # A recent loose object keeps its own date, by which it expires, unless a record decides that.
    cited = await _reachable(git, roots & keep.cited, [])
    packable = [
        file
        for file, names in contents.items()
        if not names.isdisjoint(wanted) and (file not in recent or names <= cited.keys())
    ]
    async with _pausing_snapshots(store):
        if not await asyncio.to_thread(_is_unchanged, store, files):
            return
        await asyncio.to_thread(_remove, dead)
    names = {name for file in packable for name in contents[file]}
    if len(packable) > 1 or not names <= wanted.keys():
        lines = [line for name, line in wanted.items() if name in names]
        left = {file: files[file] for file in files.keys() - {*dead}}
        await _repack(git, lines, packable, left)


async def _repack(git: Git, objects: list[bytes], old: list[Path], files: Files) -> None:
    """Replaces the `old` files with a pack of `objects`, if that is smaller."""
    store = git.cwd
    with TemporaryDirectory(dir=store) as temp:
        pack = ("pack-objects", "--quiet", "--delta-base-offset", f"{temp}/pack")
        await git.run(*pack, stdin=b"\n".join([*objects, b""]))
        new = list(Path(temp).glob("*.idx"))
        before, after = [await asyncio.to_thread(_size, each) for each in (old, new)]
        if after.blocks > before.blocks or after.bytes >= before.bytes:
            return
        async with _pausing_snapshots(store):
            if not await asyncio.to_thread(_is_unchanged, store, files):
                return
            for file in new:
                # The index last, since git finds a pack by that.
                for part in reversed(_parts(file)):
                    part.replace(store / "objects/pack" / part.name)
            names = {file.name for file in new}
            await asyncio.to_thread(_remove, [file for file in old if file.name not in names])


async def _reachable(git: Git, roots: set[bytes], indexes: list[Path]) -> dict[bytes, bytes]:
    """Returns, by name, a line with the name and path of each object that these lead to."""
    walk = ("rev-list", "--objects", "--missing=allow-any")
    listing = await git.run(*walk, "--all", "--stdin", stdin=b"".join(n + b"\n" for n in roots))
    for index in indexes:
        listing += await git.using(GIT_INDEX_FILE=index).run(*walk, "--indexed-objects")
    return {line.partition(b" ")[0]: line for line in listing.split(b"\n") if line}


async def _objects_in(git: Git, file: Path) -> set[bytes]:
    if file.suffix != ".idx":
        return {f"{file.parent.name}{file.name}".encode()}
    with file.open("rb") as index:
        return {line.split()[1] for line in (await git.run("show-index", stdin=index)).splitlines()}


def _list_files(store: Path) -> Files:
    """Returns the checkouts' indexes, the loose objects, and each pack under its own index."""
    loose = store.glob("objects/[0-9a-f][0-9a-f]/[0-9a-f]*")
    files = {file: file.stat() for file in (*store.glob("*.index"), *loose)}
    packs = store.glob("objects/pack/pack-*.idx")
    return files | {file: file.with_suffix(".pack").stat() for file in packs}


def _is_recent(file: Path, status: os.stat_result, keep: Keep) -> bool:
    # A pack's date is no snapshot's: git renews it whenever any one object is used again.
    since = keep.in_use_since if file.suffix == ".idx" else min(keep.since, keep.in_use_since)
    return status.st_mtime >= since


def _is_unchanged(store: Path, files: Files) -> bool:
    """Whether nothing has been written, or used again, which might lean on what is to go."""
    now = {file: status.st_mtime_ns for file, status in _list_files(store).items()}
    return now == {file: status.st_mtime_ns for file, status in files.items()}


@asynccontextmanager
async def _pausing_snapshots(store: Path) -> AsyncIterator[None]:
    async with AsyncExitStack() as held:
        for index in sorted(store.glob("*.index")):
            lock = AsyncFileLock(
                index.with_suffix(".turn"), thread_local=False, run_in_executor=False
            )
            await held.enter_async_context(lock)
        yield


def _parts(file: Path) -> list[Path]:
    """Returns a loose object's file, or all of a pack's, with its index first."""
    others = file.parent.glob(f"{file.stem}.*") if file.suffix == ".idx" else ()
    return [file, *(other for other in others if other != file)]


def _size(files: Iterable[Path]) -> _Size:
    statuses = [part.stat() for file in files for part in _parts(file)]
    return _Size(sum(each.st_blocks for each in statuses), sum(each.st_size for each in statuses))


def _remove(files: list[Path]) -> None:
    for file in files:
        for part in _parts(file):
            part.unlink()
    for folder in {file.parent for file in files if file.suffix != ".idx"}:
        with suppress(OSError):  # it holds other objects
            folder.rmdir()


def _remove_leftovers(store: Path) -> None:
    """Removes the temporary files of a git or a daemon that was killed."""
    for path in [path for pattern in _LEFTOVERS for path in store.glob(pattern)]:
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - LEFTOVER_SECONDS:
                (remove_folder if path.is_dir() else Path.unlink)(path)
