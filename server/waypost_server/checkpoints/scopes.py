"""Finds the checkouts that a call's discards reach, and where in each. It starts no process."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from waypost_server.checkpoints.discards import Discard
from waypost_server.sessions.session_config import find_repository
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.untracked_files import CACHES, holds_dependencies

Scopes = dict[Repository, list[Discard]]
"""Each discard's path is real here, and lies in its checkout."""


def find_scopes(discards: Iterable[Discard], own: Repository | None) -> Scopes:
    """Groups the discards by checkout. `own` is the session's, which a removal may enclose."""
    scopes: Scopes = {}
    for discard in discards:
        with suppress(OSError, ValueError):
            for repository, path in _reached(discard, own):
                scopes.setdefault(repository, []).append(discard._replace(path=str(path)))
    return scopes


def _reached(discard: Discard, own: Repository | None) -> Iterator[tuple[Repository, Path]]:
    # A link is removed itself, unless a slash follows it.
    above, name = posixpath.split(discard.path)
    follows = discard.whole or name in ("", ".", "..")
    path = Path(os.path.realpath(discard.path)) if follows else Path(os.path.realpath(above), name)
    if not os.path.lexists(path):
        if discard.worktree and own:
            yield from _worktrees_named(discard.worktree, own)
        return
    is_folder = path.is_dir() and not path.is_symlink()
    repository = find_repository(str(path if is_folder else path.parent))
    if not repository:
        if own and discard.nested and own.root.is_relative_to(path):
            yield own, own.root
    elif discard.whole:
        yield repository, repository.root
    elif discard.kind != "removed" or _may_hold_work(repository.root, path):
        yield repository, path


def _may_hold_work(root: Path, path: Path) -> bool:
    parts = path.relative_to(root).parts
    return path == root or not ({".git", *CACHES} & {*parts} or holds_dependencies(root, path))


def _worktrees_named(name: str, own: Repository) -> Iterator[tuple[Repository, Path]]:
    for pointer in own.common.glob("worktrees/*/gitdir"):
        folder = (pointer.parent / os.fsdecode(pointer.read_bytes().rstrip(b"\n"))).parent
        if str(folder).endswith(f"/{name}") and (repository := find_repository(str(folder))):
            yield repository, repository.root
