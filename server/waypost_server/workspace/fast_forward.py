"""Moves one of the person's branches forward, with its checkout if it has one. It never forces."""

import asyncio
import os
from itertools import takewhile
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.text import listed
from waypost_server.workspace.git import Git, GitError, escape_path, unescape_path
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots
from waypost_server.workspace.tree_changes import changed_paths

ACTION = "waypost land"


async def fast_forward(
    snapshots: Snapshots, repository: Repository, branch: str, old: str, new: str
) -> None:
    """Moves the branch from `old` to its descendant `new`. Raises a Refusal if it cannot."""
    if _is_being_rebased(repository, branch):
        raise Refusal("setup", f"{branch} is being rebased. Finish that first.")
    if checkout := await checkout_of(repository, branch):
        await _stage_what_is_there_already(snapshots, checkout, old, new)
        git = Git.at(checkout.root).as_the_user().using(GIT_REFLOG_ACTION=ACTION)
        careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
        move = git.run("merge", "--quiet", *careful, new)
    else:
        git = repository.git.as_the_user()
        move = git.run("update-ref", "-m", ACTION, f"refs/heads/{branch}", new, old)
    # A git that is stopped half-way leaves the person's files half changed.
    moving = asyncio.create_task(move)
    try:
        await asyncio.shield(moving)
    except asyncio.CancelledError:
        await asyncio.gather(moving, return_exceptions=True)
        raise
    except GitError as error:
        raise Refusal("setup", _explain(str(error), branch, checkout)) from None


async def was_only_landed_on(repository: Repository, ref: str, since: str) -> bool:
    """Whether nothing but landings has moved the ref since it was at that commit."""
    walk = ("log", "--walk-reflogs", "--no-show-signature", "--max-count=100", "--format=%H %gs")
    log = await repository.git.text(*walk, ref, "--")
    entries = [line.partition(" ") for line in log.splitlines()]
    moves = list(takewhile(lambda entry: entry[0] != since, entries))
    return 0 < len(moves) < len(entries) and all(how.startswith(ACTION) for *_, how in moves)


async def checkout_of(repository: Repository, branch: str) -> Repository | None:
    """Returns the checkout that the branch is checked out in, if any."""
    ref = f"refs/heads/{branch}"
    listing = await repository.git.text("for-each-ref", "--format=%(refname) %(worktreepath)", ref)
    path = dict(line.partition(" ")[::2] for line in listing.splitlines()).get(ref)
    if not path or not Path(path).is_dir():
        return None
    # Git names its own folder for the main checkout of a submodule.
    found = repository.main if Path(path).resolve() == repository.common else Path(path)
    return await Repository.find(found) if found != repository.common else None


def _is_being_rebased(repository: Repository, branch: str) -> bool:
    common, ref = repository.common, os.fsencode(f"refs/heads/{branch}")
    notes = (*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name"))
    return any(note.read_bytes().strip() == ref for note in notes)


async def _stage_what_is_there_already(
    snapshots: Snapshots, checkout: Repository, old: str, new: str
) -> None:
    """Stages files that are exactly as in `new`, as a git that was killed here leaves them."""
    store = snapshots.of(checkout)
    before, after = await checkout.tree_of(old), await checkout.tree_of(new)
    there = await changed_paths(store, before, after)
    there -= await changed_paths(store, await store.take(), after)
    staged = await checkout.git.records("diff-index", "--cached", "--name-only", "-z", old, "--")
    if paths := sorted(there.difference(map(escape_path, staged))):
        names = b"".join(unescape_path(path) + b"\0" for path in paths)
        await checkout.git.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=names)


def _explain(said: str, branch: str, checkout: Repository | None) -> str:
    """Names the files that are in the way, which git lists on lines of their own."""
    paths = [line.strip() for line in said.splitlines() if line.startswith("\t")]
    if checkout and paths and ("overwritten" in said or "would lose" in said or "removed" in said):
        return (
            f"It would overwrite uncommitted work in {escape_path(checkout.root)}: "
            f"{listed(paths)}. Commit that, stash it or move it away."
        )
    return f"Git did not move {branch}: {said}"
