"""Tells a task's branch from somebody else's of the same name, which Waypost never touches."""

from waypost_server.workspace.repository import Repository

TASK_TRAILER = "Waypost-Task"


async def create(repository: Repository, branch: str, commit: str, task_id: str) -> None:
    """Makes the branch, with the task's mark in its reflog. Git refuses if it exists."""
    marked = ("--create-reflog", "-m", _mark(task_id))
    await repository.git.run("update-ref", *marked, f"refs/heads/{branch}", commit, "")


async def is_foreign(repository: Repository, branch: str, task_id: str) -> bool:
    """Whether the branch exists, and was not made for this task."""
    ref, git = f"refs/heads/{branch}", repository.git
    if task_id in branch or not await git.text("rev-parse", "--verify", "-q", ref, ok=(0, 1)):
        return False
    log = ("log", "--no-show-signature")
    moves = await git.text(*log, "--walk-reflogs", "--format=%gs", ref, "--")
    if _mark(task_id) in moves.splitlines():
        return False
    # A reflog expires, and a branch that is fetched again has a new one.
    message = await git.text(*log, "--max-count=1", "--format=%B", ref, "--")
    return f"{TASK_TRAILER}: {task_id}" not in message.splitlines()


def _mark(task_id: str) -> str:
    return f"waypost: created for task {task_id}"
