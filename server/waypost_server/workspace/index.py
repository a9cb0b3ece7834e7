"""A private git index that follows a working tree.

Its content depends only on the files and on what the user's index tracks. All that it carries from
one update to the next is file times, which spare hashing; none of the user's flags reach it.
"""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from waypost_server.workspace.git import Git, terminated
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.untracked import untracked


def removal(entry: bytes) -> bytes:
    """Mode 0 tells `update-index --index-info` to drop the path."""
    return b"0 " + entry.partition(b" ")[2]


def path_of(entry: bytes) -> bytes:
    return entry.partition(b"\t")[2]


def stamp(file: Path) -> tuple[object, ...]:
    """Differs once an index has been rewritten: it ends in a checksum of itself."""
    with file.open("rb") as index:
        status = os.fstat(index.fileno())
        index.seek(max(status.st_size - 20, 0))
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, index.read()


async def edit(private: Git, entries: Sequence[bytes]) -> None:
    if entries:
        await private.run("update-index", "-z", "--index-info", stdin=terminated(entries))


async def follow(private: Git, repository: Repository, leave_out: Sequence[str]) -> str:
    """Brings the index up to date with the files, and returns its tree."""
    tracked, held, others = await asyncio.gather(
        repository.git.records("ls-files", "-z", "--stage"),
        private.records("ls-files", "-z", "--stage"),
        untracked(repository.root, leave_out),
    )
    edits, new = await asyncio.to_thread(_reconcile, set(tracked), set(held), others)
    await edit(private, edits)

    fields = await private.records("diff-files", "-z", "--raw", "--ignore-submodules=dirty")
    gone: dict[bytes, bytes] = {}
    for summary, path in zip(fields[::2], fields[1::2], strict=True):
        if summary.endswith(b"D"):
            gone[path] = b"0 %s\t%s" % (summary.split()[2], path)
        else:
            new.append(path)
    if gone:
        # What a sparse checkout leaves off the disk has not been deleted.
        for tagged in await repository.git.records("ls-files", "-z", "-t"):
            if tagged.startswith(b"S "):
                gone.pop(tagged[2:], None)
        await edit(private, list(gone.values()))

    # Git rereads every file that is as young as the index, until the index is written again.
    update = ("update-index", "--force-write-index", "--add", "--remove", "--replace")
    await private.run(*update, "-z", "--stdin", stdin=terminated(sorted(new)))
    return await private.text("write-tree", "--missing-ok")


def _reconcile(
    tracked: set[bytes], held: set[bytes], others: set[bytes]
) -> tuple[list[bytes], list[bytes]]:
    """The edits that make the index start from the user's, and the untracked paths it lacks.

    Starting from the user's entries matters where git consults them: line ends, modes on file
    systems that have none, and submodules that are not checked out.
    """
    extra = {path_of(entry): entry for entry in held - tracked}
    edits = [removal(entry) for path, entry in extra.items() if path not in others]
    for entry in sorted(tracked - held):
        mode, name, _conflict_stage = entry.split(b" ", 2)
        edits.append(b"%s %s 0\t%s" % (mode, name, path_of(entry)))
    return edits, list(others - extra.keys())
