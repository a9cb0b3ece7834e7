"""Runs hidden checks in copies, and keeps their results where only `review/hidden` reads them."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from pydantic import BaseModel

from waypost_protocol.checks import Check, CheckResult
from waypost_protocol.methods.hidden import HiddenCheck
from waypost_protocol.methods.review import Output
from waypost_protocol.tasks import Task
from waypost_server import runners
from waypost_server.reviews.check_cache import cache_key
from waypost_server.reviews.check_results import CheckRun, count_tests_run
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.clean_runs import CleanCopies, is_named
from waypost_server.store import Record, Store
from waypost_server.tasks import hidden_checks

NO_TESTS_EXIT_CODE = 5
"""Of pytest and unittest."""
_MISSING = re.compile(
    r"No module named (?P<module>[\w.]+)|can't open file '(.+)'|to make target [`'](.+)'"
    r"|[Mm]issing script: \"?([\w:.-]+)|^no folder (.+)|([^\s:]*/[^\s:]+): (?:not found|No such)"
)


class Results(BaseModel):
    """Of one run of a task's hidden checks."""

    review_id: str | None = None
    checks: list[HiddenCheck] = []


async def run_in_copy(
    runner: WorkdirRunner,
    check: Check,
    tree: str,
    is_left_out: Callable[[str], bool] = lambda path: False,
) -> CheckRun:
    """Runs the check in a copy that has the workdir's ignored files and its dependencies.

    No result is reused, since the check's own files are in no tree and may change.
    """
    ignored = (await runner.workdir.outside()).ignored
    beside = await asyncio.to_thread(lambda: [path for path in ignored if not is_left_out(path)])
    async with (await CleanCopies.for_hidden_tests(runner, beside)).of(tree) as (root, env):
        await runner.build_for(check, root, env)
        # Python looks for modules beside a script or a test, and this one lies elsewhere.
        imports = filter(None, (env.get("PYTHONPATH"), str(root / (check.cwd or ""))))
        env = {**env, "PYTHONPATH": os.pathsep.join(imports)}
        try:
            result = await runner.run(check, root, env)
        except OSError as error:  # it may name one of the check's files
            return CheckRun(check=check, status="cannotStart", excerpt=str(error))
        if result.status != "passed" and (missing := hidden_checks.missing_file(check, env)):
            result.status, result.excerpt = "cannotStart", f"{missing} does not exist"
        elif result.status == "cannotStart" and result.excerpt:
            result.excerpt = result.excerpt.replace(f"{root}/", "./")
    return result


def setup_problem(task: Task, on_base: CheckRun) -> str | None:
    """Returns why no work could make the check pass, given its result on the base."""
    is_empty = on_base.tests and not count_tests_run(on_base)
    may_await_work = "skipped" in (on_base.excerpt or "")  # the count has deselected tests too
    if is_empty and on_base.exit_code == NO_TESTS_EXIT_CODE and not may_await_work:
        return "It finds no test to run."
    if on_base.status == "cannotStart" and not _is_to_be_added(task, on_base.excerpt or ""):
        return f"It cannot start: {(on_base.excerpt or '').rstrip('.')}."
    return None


def _is_to_be_added(task: Task, complaint: str) -> bool:
    """Whether what is missing is a script, a module or a target that the task names."""
    if not (found := _MISSING.search(complaint)):
        return False
    missing = next(filter(None, found.groups()))
    if missing.startswith("/") or (found["module"] and runners.runs_tests(f"python -m {missing}")):
        return False
    name = missing.rpartition(".")[2] if found["module"] else PurePosixPath(missing).name
    steps = (f"{node.title} {node.objective}" for node in task.nodes)
    return is_named(name, " ".join([task.objective, *steps, *(c.text for c in task.criteria)]))


async def try_on_base(runner: WorkdirRunner, task: Task, tree: str) -> bool:
    """Runs the hidden checks before any change. Returns whether work could make them all pass."""
    entries, records = [], []
    for check in hidden_checks.of(task):
        result = await run_in_copy(runner, check, tree)
        entries.append(entry_of(result, setup_problem(task, result)))
        records.append(Record("result", _key_on_base(runner, check, tree), result))
    await save(runner.workdir.store, task, Results(checks=entries), records)
    return not any(entry.problem for entry in entries)


async def earlier_on_base(runner: WorkdirRunner, check: Check, tree: str) -> CheckRun | None:
    return await runner.workdir.store.get("result", _key_on_base(runner, check, tree), CheckRun)


def entry_of(result: CheckRun, problem: str | None) -> HiddenCheck:
    public = CheckResult(**{name: getattr(result, name) for name in CheckResult.model_fields})
    return HiddenCheck(check=result.check, result=public, problem=problem)


async def save(store: Store, task: Task, results: Results, more: Sequence[Record] = ()) -> None:
    """Stores the results as their review's, and as the task's latest."""
    ids = filter(None, (task.id, results.review_id))
    await store.commit(records=[*more, *(Record("result", f"hidden {id}", results) for id in ids)])


async def load(store: Store, task: Task, review_id: str | None) -> Results:
    """Returns a review's results, or else the latest of the present checks, with their output."""
    stored = await store.get("result", f"hidden {review_id or task.id}", Results)
    checks = hidden_checks.of(task)
    if not stored or not (review_id or [entry.check for entry in stored.checks] == checks):
        return Results(review_id=review_id, checks=[HiddenCheck(check=check) for check in checks])
    for entry in stored.checks:
        if entry.result and entry.result.output_id:
            output = await store.get("output", entry.result.output_id, Output)
            # Anyone who has the id can read the output.
            entry.output, entry.result.output_id = output.text if output else None, None
    return stored


def _key_on_base(runner: WorkdirRunner, check: Check, tree: str) -> str:
    return f"hidden {cache_key(runner.workdir, check, tree)}"
