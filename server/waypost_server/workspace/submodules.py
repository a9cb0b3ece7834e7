"""Submodules. A new worktree has only their empty folders, and no snapshot sees inside them."""

import os

from waypost_server.workspace.git import escape_path, unescape_path
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshot_index import path_of

SETUP = "git submodule update --init --recursive"


async def checked_out(repository: Repository) -> list[str]:
    paths = await _paths(repository)
    return [path for path in paths if (_submodule(repository, path).root / ".git").exists()]


async def with_unsaved_work(repository: Repository) -> str | None:
    """Returns a submodule with files or commits that would be lost with this checkout."""
    for path in await _paths(repository):
        inner = _submodule(repository, path)
        if (inner.root / ".git").exists():
            unpushed = ("rev-list", "--max-count=1", "HEAD", "--not", "--remotes", "--tags", "--")
            if await inner.is_dirty() or await inner.git.run(*unpushed):
                return path
        elif inner.root.is_dir() and any(inner.root.iterdir()):
            return path
    return None


async def _paths(repository: Repository) -> list[str]:
    if not (repository.root / ".gitmodules").exists():
        return []
    entries = await repository.git.records("ls-files", "-z", "--stage")
    return [escape_path(path_of(entry)) for entry in entries if entry.startswith(b"160000 ")]


def _submodule(repository: Repository, path: str) -> Repository:
    """Returns a submodule as a repository that is good only for asking git about its folder."""
    root = repository.root / os.fsdecode(unescape_path(path))
    return Repository(root, root / ".git", root)
