"""Tries a check's failing tests on the base, without the rest of the suite where that can be."""

import asyncio
import os
import re

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews.check_results import CheckRun, count_tests_run, failing_tests
from waypost_server.reviews.context import Context

_END_OF_PATH = re.compile(r"::| > | › ")


async def run_failing_tests(context: Context, result: CheckRun) -> CheckRun:
    """Returns a result on the base that covers these failures. It may cover no other test."""
    check, runner, base = result.check, context.runner, context.spec.base
    if not await runner.cached_result(check, base) and (part := await _narrowed(context, result)):
        summary = f"Running `{check.run}` on the base, to compare"
        await context.progress.emit("check", summary, check.timeout)
        before = await context.run_in_copy(part, base, part_of=check)
        if count_tests_run(before):
            return before
    return await context.run_on_base(check)


async def _narrowed(context: Context, result: CheckRun) -> Check | None:
    """Returns the check for the files that the failures name, if the base has any of them."""
    check, change_set = result.check, context.change_set
    if change_set.test_config:
        return None
    cwd = context.workdir.root / (check.cwd or "")
    files = sorted({_END_OF_PATH.split(test)[0] for test in failing_tests(result)})
    paths = {file: os.path.normpath(f"{check.cwd or '.'}/{file}") for file in files}
    if not {*paths.values()} <= {*await context.workdir.snapshots.paths(context.tree)}:
        return None
    added = {file.path for file in change_set.files if file.before is None or file.old_path}
    old = [file for file in files if paths[file] not in added]
    command = await asyncio.to_thread(runners.tests_only, check.run, cwd)
    narrowed = runners.narrow(command, old, cwd)
    return check.model_copy(update={"run": narrowed}) if narrowed else None
