"""A file that git ignores is in no snapshot and no commit, yet a check can lean on it."""

import asyncio
import re
from pathlib import PurePosixPath

from waypost_protocol.checks import CheckResult
from waypost_protocol.findings import Finding
from waypost_server.reviews.change_set import ChangeSet, gained
from waypost_server.reviews.stages.checks import Gates, failing_in, is_no_worse
from waypost_server.tasks import plan_graph
from waypost_server.text import listed
from waypost_server.workspace.sandbox import is_installed

MOST_SUSPECTS = 200
CACHES = ("__pycache__", "target", "coverage", "htmlcov")


async def outside_the_tree(
    gates: Gates, change_set: ChangeSet, result: CheckResult
) -> list[Finding]:
    job, check = gates.job, result.check
    hidden, leaned_on = await asyncio.to_thread(_suspects, change_set)
    if not hidden and not leaned_on:
        return []
    copy = await gates.checks.run_in_copy(job.workdir, check, job.tree)
    if is_no_worse(copy, failing_in(result)):
        return []
    if not hidden:
        output = await gates.checks.output(copy)
        hidden = [path for path in leaned_on if _name(path) in output]
        if not hidden or not await _is_news(gates, copy):
            return []
    message = (
        f"`{check.run}` passes only with {listed(hidden)}, which git ignores, so a commit of this "
        "work would fail. Move it, or correct .gitignore."
    )
    path = hidden[0].rstrip("/")
    return [Finding(rule="ignoredFileNeeded", blocking=True, message=message, path=path)]


def _suspects(change_set: ChangeSet) -> tuple[list[str], list[str]]:
    """Code that this change has git ignore, and ignored paths that it may have begun to use."""
    workdir = change_set.job.workdir
    ignored = [
        path
        for path in change_set.ignored
        if not is_installed(workdir.root / path)
        and _name(path) not in CACHES
        and path.rstrip("/") not in workdir.link
        if change_set.role(path) != "other" or (path.endswith("/") and _name(path).isidentifier())
    ][:MOST_SUSPECTS]
    rules = [
        line.decode(errors="replace")
        for file in change_set.files
        if PurePosixPath(file.path).name == ".gitignore"
        for line in {*(file.after or b"").splitlines()} - {*(file.before or b"").splitlines()}
    ]
    hidden = [path for path in plan_graph.matching(rules, ignored) if not path.endswith("/")]
    if workdir.worktree:
        # It began empty, so whatever is there was made during this task.
        return hidden, ignored
    words = {path: re.compile(rb"\b%b\b" % re.escape(_name(path).encode())) for path in ignored}
    code = [file for file in change_set.files if change_set.role(file.path) != "other"]
    return hidden, [path for path in ignored if any(gained(words[path], file) for file in code)]


async def _is_news(gates: Gates, copy: CheckResult) -> bool:
    """Whether this change is the cause, and not something that every copy lacks."""
    job = gates.job
    before = await gates.checks.run_in_copy(job.workdir, copy.check, job.brief.base)
    in_place = await gates.checks.cached_result(job.workdir, copy.check, job.brief.base)
    faithful = in_place and (in_place.status, failing_in(in_place)) == (
        before.status,
        failing_in(before),
    )
    return bool(faithful or before.status == "passed" or failing_in(copy) - failing_in(before))


def _name(path: str) -> str:
    return PurePosixPath(path).name.partition(".")[0] or PurePosixPath(path).name
