"""Finds the ended tasks that still matter, and asks git where their work is.

SQLite picks out a few fields, so that thousands of old tasks are never loaded. Git has the last
word on a branch, since people also merge and delete branches themselves.
"""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from waypost_protocol.budgets import Spent
from waypost_server.store import Store
from waypost_server.tasks import summaries
from waypost_server.workspace.git import Git, GitError, escape_path

Whereabouts = Literal["merged", "unmerged", "deleted"]

MAX_CONCURRENT_GITS = 8

_ENDED = """
SELECT id, owner, json_extract(
    body, '$.updatedAt', '$.state', '$.repair.reason', '$.branch', '$.run.tip.commit', '$.target',
    '$.base.branch', '$.landing.state', '$.spent', '$.usage', '$.sessionId'
) FROM records WHERE kind = 'task' AND NOT live {} AND CASE WHEN json_valid(body) THEN
    json_extract(body, '$.updatedAt') >= :since OR json_extract(body, '$.repair') IS NOT NULL OR (
        json_extract(body, '$.state') = 'complete' AND json_extract(body, '$.branch') IS NOT NULL
        AND json_extract(body, '$.landing.state') IS NOT 'done'
    )
END
"""


@dataclass
class EndedTask:
    id: str
    repository: str
    updated_at: datetime
    cost: tuple[float | None, bool]
    has_repair: bool
    has_landing: bool
    target: str | None
    branch: str | None
    """Only if Waypost has yet to land it."""
    tip: str | None
    whereabouts: Whereabouts | None = None
    """Of that branch."""


async def ended_tasks(store: Store, repository: str | None, since: datetime) -> list[EndedTask]:
    """Returns those that changed since then or have something left to do, newest first."""
    query = _ENDED.format("AND owner = :owner" if repository else "")
    rows = await store.select(query, {"owner": repository, "since": f"{since:%Y-%m-%dT%H:%M:%S}"})
    tasks = sorted((_parse(*row) for row in rows), key=lambda t: t.updated_at, reverse=True)
    by_repository = defaultdict(list)
    for task in tasks:
        if task.branch:
            by_repository[task.repository].append(task)
    gits = asyncio.Semaphore(MAX_CONCURRENT_GITS)

    async def locate(folder: Path, tasks: list[EndedTask]) -> None:
        async with gits:
            try:
                await _locate(Git.at(folder).using(GIT_DIR=folder), tasks)
            except (GitError, OSError):
                for task in tasks:  # what cannot be looked at stays in sight
                    task.whereabouts = "unmerged" if folder.exists() else "deleted"

    await asyncio.gather(*(locate(Path(name), own) for name, own in by_repository.items()))
    return tasks


def _parse(id: str, repository: str, fields: str) -> EndedTask:
    at, state, repair, branch, tip, target, start, landing, spent, usage, session = json.loads(
        fields
    )
    return EndedTask(
        id=id,
        repository=repository,
        updated_at=datetime.fromisoformat(at),
        cost=summaries.cost_of(Spent(**spent or {}), usage is not None, session is not None),
        has_repair=repair is not None,
        has_landing=landing is not None,
        target=target or start,
        branch=branch if state == "complete" and landing != "done" else None,
        tip=tip,
    )


async def _locate(git: Git, tasks: list[EndedTask]) -> None:
    """Sets the whereabouts of one repository's tasks, with one git call for each target."""
    if not git.cwd.exists():
        raise FileNotFoundError
    listing = await git.run(
        "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes"
    )
    pairs = (escape_path(line).split(" ", 1) for line in listing.splitlines())
    refs = {name: commit for commit, name in pairs}
    by_target = defaultdict(list)
    for task in tasks:
        by_target[task.target].append(task)
    for target, own in by_target.items():
        heads = {task.id: refs.get(f"refs/heads/{task.branch}") for task in own}
        tips = {task.id: heads[task.id] or task.tip for task in own}
        ends = [commit for name, commit in refs.items() if _branch_of(name) == target] or ["HEAD"]
        asked = [*filter(None, tips.values()), *(f"^{end}" for end in ends), ""]
        stdin = "\n".join(asked).encode()
        lacking = set(
            (await git.text("rev-list", "--ignore-missing", "--stdin", stdin=stdin)).split()
        )
        for task in own:
            if tips[task.id] and tips[task.id] not in lacking:
                task.whereabouts = "merged"
            else:
                task.whereabouts = "unmerged" if heads[task.id] else "deleted"


def _branch_of(ref: str) -> str:
    """Returns `main` for both `refs/heads/main` and `refs/remotes/origin/main`."""
    return ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1]
