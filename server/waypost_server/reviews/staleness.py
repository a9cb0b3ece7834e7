"""Says how a branch or a checkout differs by now from the tree that was reviewed.

Each function returns a sentence for the top of a report, or None if the report still holds.
"""

import re
from contextlib import suppress
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import listed
from waypost_server.workspace.git import GitError
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.repository import Repository

UNREADABLE = "The reviewed tree can no longer be compared with the repository, which is not there."
_OUTPUT_SUFFIXES = ("", ".md", ".txt", ".log", ".json", ".sarif")
_OWN_OUTPUT = re.compile(
    rb"\Z"  # the shell has just made it, for the report that is being printed
    rb"|(?:> \*\*Out of date\.\*\* .*\n\n)?## (?:Waypost task |.* \(r-\w+\): )"
    rb'|\{(?s:.*)"(?:name": "Waypost"|id": "r-|markdown": ")'
)


async def of_task(task: Task, workdirs: Workdirs) -> str | None:
    if task.state == "complete" and task.acceptance:
        return await _of_work(task, task.acceptance.tree, workdirs)
    # Unfinished work is expected to differ. Its branch holds only what has been accepted.
    tip = task.run.tip if task.run and task.branch and task.accepted_tree else None
    return await _of_work(task, tip.tree, workdirs) if tip and task.state != "cancelled" else None


async def of_review(review: Review, task: Task | None, workdirs: Workdirs) -> str | None:
    if not review.tree or review.state != "done":
        return None
    if not task:
        return await _of_checkout(Path(review.cwd), review.tree, workdirs)
    if task.branch and review.verdict != "pass" and not review.accepted_at:
        return await of_task(task, workdirs)  # its tree was never on the branch
    return await _of_work(task, review.tree, workdirs)


async def _of_work(task: Task, tree: str, workdirs: Workdirs) -> str | None:
    if task.run and task.run.active and task.state != "complete":
        return None
    if not task.branch:
        return await _of_checkout(Path(task.cwd), tree, workdirs)
    try:
        return await _of_branch(task, tree, await origin_of(task))
    except (Refusal, GitError):
        return UNREADABLE


async def _of_branch(task: Task, tree: str, repository: Repository) -> str | None:
    try:
        commit = await repository.resolve(f"refs/heads/{task.branch}")
    except Refusal:
        if await _has_landed(task, repository):
            return None
        return f"The reviewed tree is no longer that of `{task.branch}`: the branch is gone."
    if await repository.tree_of(commit) == tree:
        return None
    return (
        f"The reviewed tree is no longer that of `{task.branch}`, which has changed since and is "
        f"now at `{commit[:7]}`. This report does not cover that commit."
    )


async def _has_landed(task: Task, repository: Repository) -> bool:
    """Whether Waypost has landed it, or a person has merged it."""
    if task.landing and task.landing.state == "done":
        return True
    tip = task.run and task.run.tip and task.run.tip.commit
    try:
        return await repository.is_ancestor(tip or "", task.target or task.base.branch or "HEAD")
    except Refusal:
        return False


async def _of_checkout(root: Path, tree: str, workdirs: Workdirs) -> str | None:
    try:
        workdir = await workdirs.checkout(await Repository.find(root), {})
        changes = await workdir.snapshots.changes(tree, await workdir.snapshot())
    except (Refusal, GitError):
        return UNREADABLE
    paths = [change.path for change in changes]
    outputs = workdir.artifacts | (workdir.known.outputs_among(paths) - {*workdir.known.products})
    untracked = {*paths}.intersection(workdir.snapshots.untracked)
    outputs |= {path for path in untracked if _is_own_output(on_disk(workdir.root, path))}
    if not (changed := [f"`{path}`" for path in paths if path not in outputs]):
        return None
    verb = "have" if changed[1:] else "has"
    return f"The reviewed tree is no longer the checkout's: {listed(changed)} {verb} changed since."


def _is_own_output(file: Path) -> bool:
    """Whether it is a report, a review or SARIF that Waypost has printed or written."""
    with suppress(OSError):
        if file.suffix in _OUTPUT_SUFFIXES and file.is_file():
            with file.open("rb") as content:
                return bool(_OWN_OUTPUT.match(content.read(1024)))
    return False
