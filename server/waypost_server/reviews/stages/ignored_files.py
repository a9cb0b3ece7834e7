"""The stage that finds checks which need a file that git ignores, and so no commit would hold."""

import asyncio
import re
from pathlib import PurePosixPath

from waypost_protocol.checks import CheckResult
from waypost_server.reviews.change_set import has_more_matches
from waypost_server.reviews.check_results import failing_tests, is_no_worse
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker
from waypost_server.tasks import scope_globs
from waypost_server.text import listed
from waypost_server.workspace.sandbox import is_installed

MAX_SUSPECTS = 200
CACHES = ("__pycache__", "target", "coverage", "htmlcov")


async def run(context: Context, evidence: Evidence) -> Evidence:
    runner, results, findings = context.runner, evidence.passing_checks, []
    ignored = await context.workdir.snapshots.repository.ignored() if results else []
    newly_ignored, maybe_used = await asyncio.to_thread(_suspects, context, ignored)
    for result in results if newly_ignored or maybe_used else ():
        copy = await runner.run_in_copy(result.check, context.tree)
        if is_no_worse(copy, failing_tests(result)):
            continue
        if not (needed := newly_ignored):
            output = await runner.output(copy)
            needed = [path for path in maybe_used if _stem(path) in output]
            if not needed or not await _is_caused_by_change(context, copy):
                continue
        message = (
            f"`{result.check.run}` passes only with {listed(needed)}, which git ignores, so a "
            "commit of this work would fail. Move it, or correct .gitignore."
        )
        findings.append(blocker("ignoredFileNeeded", message, path=needed[0].rstrip("/")))
    return Evidence(waivable=findings)


def _suspects(context: Context, all_ignored: list[str]) -> tuple[list[str], list[str]]:
    """Returns code that this change has git ignore, and ignored paths that it may now use."""
    workdir, change_set = context.workdir, context.change_set
    ignored = [
        path
        for path in all_ignored
        if not is_installed(workdir.root / path)
        and _stem(path) not in CACHES
        and path.rstrip("/") not in workdir.link
        if change_set.role(path) != "other" or (path.endswith("/") and _stem(path).isidentifier())
    ][:MAX_SUSPECTS]
    rules = [
        line.decode(errors="replace")
        for file in change_set.files
        if PurePosixPath(file.path).name == ".gitignore"
        for line in {*(file.after or b"").splitlines()} - {*(file.before or b"").splitlines()}
    ]
    newly_ignored = [
        path for path in scope_globs.matching(rules, ignored) if not path.endswith("/")
    ]
    if workdir.worktree:
        # It began empty, so whatever is there was made during this task.
        return newly_ignored, ignored
    words = {path: re.compile(rb"\b%b\b" % re.escape(_stem(path).encode())) for path in ignored}
    code = [file for file in change_set.files if change_set.role(file.path) != "other"]
    return newly_ignored, [
        path for path in ignored if any(has_more_matches(words[path], file) for file in code)
    ]


async def _is_caused_by_change(context: Context, copy: CheckResult) -> bool:
    """Whether the copy fails because of this change, and not for what every copy lacks."""
    before = await context.runner.run_in_copy(copy.check, context.spec.base)
    failed = failing_tests(before)
    in_place = await context.runner.cached_result(copy.check, context.spec.base)
    faithful = in_place and (in_place.status, failing_tests(in_place)) == (before.status, failed)
    return bool(faithful or before.status == "passed" or failing_tests(copy) - failed)


def _stem(path: str) -> str:
    return PurePosixPath(path).name.partition(".")[0] or PurePosixPath(path).name
