"""A private git index that follows a working tree.

Its content depends only on the files and on what the user's index tracks. All that it carries from
one update to the next is file times, which spare hashing; none of the user's flags reach it.
"""

import asyncio
import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from waypost_server.workspace.git import Git
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.untracked_files import list_untracked

Fingerprint = tuple[object, ...]
Choice = Callable[[set[bytes]], set[bytes]]
"""Picks the untracked files that a snapshot is to hold."""

RACY_SECONDS = 1.0


def removal_entry(entry: bytes) -> bytes:
    """Returns the entry that drops this one's path: mode 0, to `update-index --index-info`."""
    return b"0 " + entry.partition(b" ")[2]


def path_of(entry: bytes) -> bytes:
    return entry.partition(b"\t")[2]


def fingerprint(file: Path) -> Fingerprint:
    """Returns what differs once an index is rewritten, which ends in a checksum of itself."""
    with suppress(OSError), file.open("rb") as index:
        status = os.fstat(index.fileno())
        index.seek(max(status.st_size - 20, 0))
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, index.read()
    return ()


async def apply_entries(private: Git, entries: Sequence[bytes]) -> None:
    if entries:
        await private.run("update-index", "-z", "--index-info", stdin=_nul_terminated(entries))


@dataclass(frozen=True)
class IndexState:
    """What one update found. While neither index is rewritten, the next has less to look at."""

    tree: str
    fingerprints: tuple[Fingerprint, Fingerprint]
    """Of the user's index and of ours."""
    others: set[bytes]
    """The untracked paths, which git calls others."""
    gone: list[bytes]
    matches_user_index: bool
    """Every tracked path has the user's own entry."""
    racy_until: float | None
    """Git rereads every file that is as young as the index, until the index is written again."""


async def update(
    private: Git,
    repository: Repository,
    leave_out: Sequence[str],
    choose: Choice | None = None,
    last: IndexState | None = None,
) -> tuple[str, IndexState | None]:
    """Brings the index up to date with the files, and returns its tree."""
    own = Path(private.variables["GIT_INDEX_FILE"])
    theirs, ours = fingerprint(_user_index(repository.root)), fingerprint(own)
    last = last if last and last.fingerprints[1] == ours else None
    others, fields = await asyncio.gather(
        list_untracked(repository.root, leave_out), _modified(private)
    )
    if choose and others:
        others = await asyncio.to_thread(choose, others)
    settled = last and (not last.racy_until or time.monotonic() < last.racy_until)
    edits: list[bytes] | None = None
    if last and theirs and last.fingerprints[0] == theirs:
        reappeared = any(os.path.lexists(repository.root / os.fsdecode(path)) for path in last.gone)
        if settled and not fields and not reappeared and others == last.others:
            return last.tree, last
        if last.matches_user_index and others >= last.others:
            edits, new = [], list(others - last.others)
    if edits is None:
        listings = (git.run("ls-files", "-z", "--stage") for git in (repository.git, private))
        tracked, indexed = await asyncio.gather(*listings)
        edits, new = await asyncio.to_thread(_reconcile, tracked, indexed, others)
    if edits:
        await apply_entries(private, edits)
        fields = await _modified(private)
    elif last and settled and not new and not fields:
        return last.tree, IndexState(last.tree, (theirs, ours), others, [], True, last.racy_until)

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
        await apply_entries(private, list(gone.values()))

    command = ("update-index", "--force-write-index", "--add", "--remove", "--replace", "--verbose")
    report = await private.run(*command, "-z", "--stdin", stdin=_nul_terminated(sorted(new)))
    tree = await private.text("write-tree", "--missing-ok")
    # We would not see a file come back that vanished under us, nor a moved submodule leave.
    if re.search(rb"(?m)^remove '", report) or any(b"160000 " in f[:15] for f in fields[::2]):
        return tree, None
    aged = last and not settled and not new
    racy_until = None if aged else time.monotonic() + RACY_SECONDS
    fingerprints = theirs, fingerprint(own)
    return tree, IndexState(tree, fingerprints, others, list(gone), not fields, racy_until)


def _nul_terminated(records: Sequence[bytes]) -> bytes:
    return b"".join(record + b"\0" for record in records)


async def _modified(private: Git) -> list[bytes]:
    return await private.records("diff-files", "-z", "--raw", "--ignore-submodules=dirty")


def _user_index(root: Path) -> Path:
    folder = root / ".git"
    with suppress(OSError):
        folder = root / os.fsdecode(folder.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\n"))
    return folder / "index"


def _reconcile(theirs: bytes, ours: bytes, others: set[bytes]) -> tuple[list[bytes], list[bytes]]:
    """Returns the edits that make the index start from the user's, and the untracked paths to add.

    Starting from the user's entries matters where git consults them: line ends, modes on file
    systems that have none, and submodules that are not checked out.
    """
    if theirs == ours:
        return [], list(others)
    tracked, indexed = (set(listing.split(b"\0")[:-1]) for listing in (theirs, ours))
    extra = {path_of(entry): entry for entry in indexed - tracked}
    edits = [removal_entry(entry) for path, entry in extra.items() if path not in others]
    for entry in sorted(tracked - indexed):
        mode, name, _conflict_stage = entry.split(b" ", 2)
        edits.append(b"%s %s 0\t%s" % (mode, name, path_of(entry)))
    # An entry that is put back evicts a folder that has taken its name, and the other way round.
    return edits, list(others if tracked - indexed else others - extra.keys())
