"""Names a run's branch, and refuses a name that is not free."""

import re
from collections.abc import Iterable

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.tasks.name_patterns import fill, slug_of
from waypost_server.workspace.git import GitError
from waypost_server.workspace.repository import Repository

MAX_PART_BYTES = 250
"""Each part of the name is a file's, to which git adds `.lock`."""
ANOTHER = "`--branch NAME` gives another name."


async def branch_name(
    task: Task, pattern: str, repository: Repository, unfinished: Iterable[Task]
) -> str:
    name = _filled(task, pattern)
    if not await _is_valid(name, repository):
        raise Refusal("invalidParams", f"Git cannot use {name!r} as the name of a branch.")
    for other in unfinished:
        taken = other.branch if other.repository == task.repository else None
        if taken and other.id != task.id and _clash(name, taken):
            raise Refusal("invalidParams", f"Task {other.id} has the branch {taken}. {ANOTHER}")
    listing = ("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
    for ref in (await repository.git.text(*listing)).splitlines():
        _, kind, shown = ref.split("/", 2)
        if name in (shown, taken := shown if kind == "heads" else shown.partition("/")[2]):
            raise Refusal("invalidParams", f"The branch {shown} exists already. {ANOTHER}")
        if kind == "heads" and _clash(name, taken):
            why = f"Git cannot have a branch {name} beside {shown}."
            raise Refusal("invalidParams", f"{why} {ANOTHER}")
    return name


def _filled(task: Task, pattern: str) -> str:
    slug = slug_of(task.objective)
    if not slug and "{id}" in pattern:  # the objective has no Latin letters
        pattern = re.sub(r"[-_.]\{slug\}|/\{slug\}$|\{slug\}[-_./]?", "", pattern)
    name = fill(pattern, {"id": task.id, "slug": slug or task.id})
    if unknown := re.search(r"\{\w+\}", name):
        message = f"A branch's name may hold {{id}} and {{slug}}, and not {unknown[0]}."
        raise Refusal("invalidParams", message)
    return name


async def _is_valid(name: str, repository: Repository) -> bool:
    is_misread = name in ("HEAD", "@") or name.startswith(("-", "refs/"))
    is_too_long = any(len(p.encode(errors="replace")) > MAX_PART_BYTES for p in name.split("/"))
    if is_misread or is_too_long:
        return False
    try:
        await repository.git.run("check-ref-format", f"refs/heads/{name}")
    except GitError:
        return False
    return True


def _clash(first: str, second: str) -> bool:
    """Whether they are the same, or one would have to be the other's folder."""
    return f"{first}/".startswith(f"{second}/") or second.startswith(f"{first}/")
