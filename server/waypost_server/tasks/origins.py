"""Finds the checkout that a task belongs to, even once the folder it was started from is gone."""

import os
from contextlib import suppress
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.workspace.git import Git, GitError, escape_path
from waypost_server.workspace.repository import Repository


async def origin_of(task: Task) -> Repository:
    """Returns the task's own checkout or, for one that has a branch, any that is left."""
    common = Path(task.repository)
    if not task.branch:
        return await Repository.find(Path(task.cwd))
    with suppress(Refusal):
        if (found := await Repository.find(Path(task.cwd))).common == common:
            return found
    try:
        git = Git(common, {"GIT_DIR": str(common)})
        listing = await git.run("worktree", "list", "--porcelain")
    except (Refusal, GitError):
        raise Refusal(
            "setup",
            f"The repository of task {task.id} is no longer at {escape_path(common)}. "
            f"If you moved it, run `waypost resume {task.id}` in its new place.",
        ) from None
    for entry in listing.split(b"\n\n"):
        if entry and b"\nbranch refs/heads/waypost/" not in entry:
            folder = Path(os.fsdecode(entry.splitlines()[0].removeprefix(b"worktree ")))
            with suppress(Refusal):
                if (found := await Repository.find(folder)).common == common:
                    return found
    return Repository(common, common, common)  # a bare one, with no checkout left
