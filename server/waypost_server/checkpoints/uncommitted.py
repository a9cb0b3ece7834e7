"""Asks git what is uncommitted in a checkout. It changes nothing there, not even the index."""

import asyncio
import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from waypost_server.checkpoints.records import Version
from waypost_server.workspace.git import Git, escape_path, unescape_path
from waypost_server.workspace.untracked_files import list_others

MAX_PATH_ARGUMENTS = 200
MAX_IGNORED = 1000
REFLOG_ENTRIES = 30
MAX_COMMITS = 200

_SUBMODULE = b"160000"
# Marked `assume-unchanged` or `skip-worktree`, so that `git status` does not look at them.
_UNWATCHED = re.compile(rb"(?:^|\0)[a-zS] (\d+) (\w+) \d\t([^\0]*)")
_RAW_CHANGE = re.compile(rb":\d+ \d+ (\w+) (\w+) [^D]\0([^\0]*)")


class FileState(NamedTuple):
    tracked: bool = False
    committed: Version | None = None
    staged: Version | None = None
    """What the index holds, if that differs from the commit."""
    edited: bool = True
    """The file on disk differs from the index, or may."""
    untracked: bool = False


@dataclass
class Uncommitted:
    head: str | None = None
    files: dict[str, FileState] = field(default_factory=dict)
    nested: list[str] = field(default_factory=list)
    """Changed submodules, and untracked repositories."""


async def find_uncommitted(root: Path, within: Sequence[str] = ()) -> Uncommitted:
    """Returns what differs from HEAD under these paths, except ignored files and caches."""
    git = Git.at(root)
    paths = list(map(unescape_path, within)) if len(within) <= MAX_PATH_ARGUMENTS else []
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uno")
    status, others, index = await asyncio.gather(
        git.records("status", *options, "--", *paths),
        list_others(root, within=paths),
        git.run("ls-files", "-z", "-v", "--stage", "--", *paths),
    )
    return await asyncio.to_thread(_combine, root, status, others, index)


def _combine(root: Path, status: list[bytes], others: set[bytes], index: bytes) -> Uncommitted:
    found = Uncommitted()
    for path in map(escape_path, others):
        if path.endswith("/"):
            found.nested.append(path)
        else:
            found.files[path] = FileState(untracked=True)
    for mode, blob, name in _UNWATCHED.findall(index):
        if mode != _SUBMODULE and os.path.lexists(root / os.fsdecode(name)):
            found.files[escape_path(name)] = FileState(True, _version(mode, blob))
    for line in status:
        if line.startswith(b"# branch.oid ") and not line.endswith(b")"):
            found.head = line.split()[2].decode()
        elif line.startswith(b"u "):
            found.files[escape_path(line.split(b" ", 10)[10])] = FileState(tracked=True)
        elif line.startswith(b"1 "):
            _, codes, kind, old_mode, new_mode, _, old, new, name = line.split(b" ", 8)
            if kind.startswith(b"S"):
                found.nested.append(escape_path(name))
                continue
            staged = None if codes.startswith(b".") else _version(new_mode, new)
            edited = not codes.endswith(b".")
            found.files[escape_path(name)] = FileState(
                True, _version(old_mode, old), staged, edited, name in others
            )
    return found


async def newly_ignored(root: Path, found: Uncommitted) -> set[str]:
    """Returns the files that only an uncommitted rule of a `.gitignore` hides."""
    git, committed = Git.at(root), {}
    for path, state in found.files.items():
        if posixpath.basename(path) == ".gitignore":
            old = (
                await git.run("cat-file", "blob", state.committed.blob) if state.committed else b""
            )
            committed[unescape_path(path)] = {*map(bytes.rstrip, old.splitlines())}
    if not committed:
        return set()
    ignored = await git.run("ls-files", "-zoi", "--exclude-standard", "--directory")
    # This command takes no kind of pathspec, and reads a leading colon as one.
    asked = b"".join(b"./%b\0" % path for path in ignored.split(b"\0")[:-1])
    reasons = await git.using(GIT_LITERAL_PATHSPECS="0").run(
        "check-ignore", "-zv", "--stdin", stdin=asked, ok=(0, 1, 128)
    )
    fields = reasons.split(b"\0")
    hidden = [
        path
        for source, rule, path in zip(fields[::4], fields[2::4], fields[3::4], strict=False)
        if source in committed and rule not in committed[source]
    ]
    if not hidden:
        return set()
    others = await list_others(root, within=hidden[:MAX_IGNORED], ignored=True)
    return {escape_path(path) for path in others if not path.endswith(b"/")}


async def recent_heads(root: Path) -> dict[str, str]:
    """Returns the commits that HEAD has lately been at, each with how it first came there."""
    walk = ("log", "--walk-reflogs", f"--max-count={REFLOG_ENTRIES}", "--format=%H %gs")
    log = await Git.at(root).text(*walk, "--no-show-signature", "HEAD", "--", ok=(0, 128))
    return dict(line.partition(" ")[::2] for line in log.split("\n") if line)


async def unreachable(root: Path, commits: set[str]) -> set[str]:
    """Returns those of the commits that no branch, tag or HEAD leads to."""
    found = await Git.at(root).text("rev-list", *commits, "--not", "--all", "--")
    return commits & {*found.split()}


async def changes_in(
    root: Path, revisions: Sequence[str], *options: str
) -> list[tuple[str, str, str]]:
    """Returns the path, old blob and new blob of each file that those commits add or change."""
    raw = ("--raw", "-z", "--no-abbrev", "--no-renames", "--format=", "--no-show-signature")
    changes = await Git.at(root).run(
        *("log", "--root", "-m", *raw, f"--max-count={MAX_COMMITS}", *options, "--stdin"),
        stdin="\n".join([*revisions, ""]).encode(),
    )
    found = _RAW_CHANGE.findall(changes)
    return [(escape_path(path), old.decode(), new.decode()) for old, new, path in found]


def _version(mode: bytes, blob: bytes) -> Version | None:
    return Version(blob=blob.decode(), mode=int(mode, 8)) if int(mode, 8) else None
