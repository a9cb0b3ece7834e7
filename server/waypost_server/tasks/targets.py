"""A task's target: the branch that it starts from, and that its work is to land on."""

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.workspace.repository import Repository


async def starting_point(repository: Repository, base: str | None) -> tuple[str, str | None]:
    """Returns the commit that a run starts from, and its target if that names a branch."""
    if not (head := await repository.head()) and not base:
        raise Refusal("setup", "This repository has no commits yet. Make one first.")
    if head and base in (None, "HEAD"):
        return head, await repository.branch()
    assert base
    if commit := await local_commit(repository, base):
        return commit, base
    for remote in (await repository.git.text("remote")).split():
        name = base.removeprefix(f"{remote}/")
        if commit := await _commit_of(repository, f"refs/remotes/{remote}/{name}"):
            return commit, name
    return await repository.resolve(base), None


async def local_commit(repository: Repository, branch: str) -> str | None:
    return await _commit_of(repository, f"refs/heads/{branch}")


async def target_of(task: Task, repository: Repository) -> str | None:
    """Returns the target or, for a task that has none, the branch that is checked out."""
    target = task.target or await repository.branch()
    return target if target != task.branch else None


async def commits_of(repository: Repository, target: str | None) -> list[str]:
    """Returns where the target is: here, and on the remotes as they were last fetched."""
    if not target:
        return []
    remotes = (await repository.git.text("remote")).split()
    refs = [f"refs/heads/{target}", *(f"refs/remotes/{remote}/{target}" for remote in remotes)]
    return list(dict.fromkeys(filter(None, [await _commit_of(repository, ref) for ref in refs])))


async def newest_within(task: Task, repository: Repository, commit: str) -> str | None:
    """Returns the latest of the target's commits that `commit` is built on."""
    tips = await commits_of(repository, await target_of(task, repository))
    return (tips and await repository.git.text("merge-base", commit, *tips, ok=(0, 1))) or None


async def holds(repository: Repository, commits: list[str], commit: str) -> bool:
    return any([await repository.is_ancestor(commit, each) for each in commits])


async def _commit_of(repository: Repository, ref: str) -> str | None:
    if "\0" in ref:
        return None
    return await repository.git.text("show-ref", "--verify", "--hash", ref, ok=(0, 1, 128)) or None
