"""Check artifacts: files that a check or the set-up wrote, and that git does not ignore.

A file is one only while it is untracked and holds what was left there. Its path is not enough.
"""

import asyncio
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from waypost_server.workspace.git import escape_path
from waypost_server.workspace.outside_files import (
    is_build_output,
    is_report,
    on_disk,
    without_numbers,
)
from waypost_server.workspace.repository import Repository

KIND = "leftovers"
MAX_ARTIFACTS = 20_000


class CheckArtifacts(BaseModel):
    paths: list[str] = []
    """Where checks are known to write."""
    products: list[str] = []
    """Those that could also be work, such as a lock file. An agent starts without them."""
    contents: dict[str, str] = {}
    """What was last left at each path, as `_fingerprint` gives it."""

    def outputs_among(self, paths: Iterable[str]) -> set[str]:
        """Returns those where a check has written, or at a name that differs only in numbers."""
        known = set(map(without_numbers, self.paths))
        return {path for path in paths if without_numbers(path) in known}

    def add(self, root: Path, paths: Iterable[str], *, by_check: bool) -> None:
        added = list(paths)[:MAX_ARTIFACTS]
        self.contents |= {path: _fingerprint(on_disk(root, path)) for path in added}
        self.contents = dict(list(self.contents.items())[-MAX_ARTIFACTS:])
        if by_check:
            self.paths = sorted({*self.paths, *added})[:MAX_ARTIFACTS]
            products = (path for path in added if not (is_build_output(path) or is_report(path)))
            self.products = sorted({*self.products, *products})[:MAX_ARTIFACTS]

    async def present(self, repository: Repository) -> set[str]:
        """Returns the files that are artifacts now."""
        if not self.contents:
            return set()
        tracked = set(map(escape_path, await repository.git.records("ls-files", "-z")))
        known = {path: left for path, left in self.contents.items() if path not in tracked}
        return await asyncio.to_thread(
            lambda: {p for p, left in known.items() if _holds(on_disk(repository.root, p), left)}
        )


def _fingerprint(file: Path) -> str:
    """Returns the file's digest, and then its size and time, which spare reading it again."""
    with suppress(OSError):
        if file.is_symlink():
            return f"{hashlib.sha256(bytes(file.readlink())).hexdigest()} {_stamp(file)}"
        with file.open("rb") as content:
            return f"{hashlib.file_digest(content, 'sha256').hexdigest()} {_stamp(file)}"
    return ""


def _stamp(file: Path) -> str:
    found = file.lstat()
    return f"{found.st_size}:{found.st_mtime_ns}"


def _holds(file: Path, fingerprint: str) -> bool:
    digest, _, stamp = fingerprint.partition(" ")
    with suppress(OSError):
        return bool(digest) and (_stamp(file) == stamp or _fingerprint(file).startswith(digest))
    return False
