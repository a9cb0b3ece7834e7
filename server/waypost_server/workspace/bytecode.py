"""Python's bytecode in a workdir: keeping it true to the sources, and lending it to copies.

Python and pytest trust a .pyc while its source has the same size and the same second of change,
which a quick edit can leave as they were. So one counts here only if it was written after the
source last changed in any way.
"""

import asyncio
import os
import re
import shutil
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from waypost_server.workspace.git import unescape_path
from waypost_server.workspace.processes import Env
from waypost_server.workspace.snapshots import SnapshotStore

NO_WRITING = "PYTHONDONTWRITEBYTECODE"
OTHER_FOLDER = "PYTHONPYCACHEPREFIX"
_CACHE = "__pycache__"


class _Compiled(NamedTuple):
    path: str
    source: str
    source_stat: os.stat_result
    is_newer: bool


async def prepare_workdir(snapshots: SnapshotStore, env: Env) -> bool:
    """Removes bytecode that may hide an edit. Returns whether a check may write more.

    It may where git ignores the files and the caller's `env` has no other wish.
    """
    root = snapshots.repository.root
    git = snapshots.repository.git.using(GIT_LITERAL_PATHSPECS="0")
    files = await git.records("ls-files", "-z", "--", "*.py", f"*{_CACHE}/*")
    files += [unescape_path(path) for path in snapshots.untracked if path.endswith(".py")]
    folders = sorted({os.fsdecode(file[: file.rfind(b"/") + 1]) for file in files})
    if any(folder.endswith(f"{_CACHE}/") for folder in folders):
        return False
    await asyncio.to_thread(_remove_doubtful, [f"{root}/{folder}" for folder in folders])
    if env.get(NO_WRITING) or env.get(OTHER_FOLDER):
        return False
    if not folders:
        return True
    samples = os.fsencode("".join(f"./{each}{_CACHE}/a.cpython-3.pyc\0" for each in folders))
    ask = ("check-ignore", "--no-index", "-z", "--stdin")
    return (await git.run(*ask, stdin=samples, ok=(0, 1, 128))).count(b"\0") == len(folders)


def lend(workdir: Path, copy: Path) -> None:
    """Gives a fresh copy the bytecode, and the times, of the sources that are the workdir's too."""
    for folder, inner, names in os.walk(copy):
        if _CACHE in inner:
            continue
        sources = set(names)
        for compiled in _compiled_in(f"{workdir}{folder.removeprefix(str(copy))}/"):
            name = compiled.source.rpartition("/")[2]
            if compiled.is_newer and name in sources:
                with suppress(OSError):
                    _lend(compiled, Path(folder, name))


def _compiled_in(folder: str) -> Iterator[_Compiled]:
    """Yields the bytecode of the sources in a folder, whose path ends in a slash."""
    with suppress(OSError), os.scandir(folder + _CACHE) as entries:
        for entry in entries:
            name = re.fullmatch(r"(.+?)\.(?:cpython-|pypy)\d.*\.pyc", entry.name)
            if name and entry.is_file(follow_symlinks=False):
                with suppress(OSError):
                    found = os.stat(source := f"{folder}{name[1]}.py")  # noqa: PTH116
                    is_newer = entry.stat().st_mtime_ns > found.st_ctime_ns
                    yield _Compiled(entry.path, source, found, is_newer)


def _remove_doubtful(folders: Iterable[str]) -> None:
    for compiled in (each for folder in folders for each in _compiled_in(folder)):
        if not compiled.is_newer:
            with suppress(OSError):
                Path(compiled.path).unlink()


def _lend(compiled: _Compiled, source: Path) -> None:
    theirs, before = Path(compiled.source), compiled.source_stat
    if source.is_symlink() or source.read_bytes() != theirs.read_bytes():
        return
    if theirs.stat().st_ctime_ns != before.st_ctime_ns:
        return
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    target = source.parent / _CACHE / compiled.path.rpartition("/")[2]
    target.parent.mkdir(exist_ok=True)
    if "-pytest-" in target.name:
        # Python corrects the file name in the code that it loads, and pytest does not.
        if moved := _with_file_name(Path(compiled.path).read_bytes(), theirs, source):
            target.write_bytes(moved)
        return
    shutil.copyfile(compiled.path, target)  # a hard link would let a write out of a sandbox


def _with_file_name(code: bytes, old: Path, new: Path) -> bytes | None:
    """Returns marshalled code with another file name, if it has the old one just once."""
    name, other = os.fsencode(old), os.fsencode(new)
    before, *after = code.split(name)
    if len(after) != 1:
        return None
    short = len(name) < 256 and before[-1] == len(name) and before[-2] & 0x7F in b"zZ"
    long = before.endswith(struct.pack("<i", len(name))) and before[-5] & 0x7F in b"aAut"
    if not short and not long:
        return None
    start = len(before) - (2 if short else 5)
    # The top bit says that later parts refer to this string.
    header = struct.pack("<Bi", before[start] & 0x80 | ord("u"), len(other))
    return before[:start] + header + other + after[0]
