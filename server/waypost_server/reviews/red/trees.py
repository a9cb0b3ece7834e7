"""Reads a red step's tests from its trees, and runs a check on trees without them."""

from collections.abc import Sequence
from functools import partial

from waypost_server.reviews.change_set import MAX_FILES_READ, paths_of
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.integrity.file_roles import is_run_by
from waypost_server.reviews.integrity.rust_inline_tests import with_tests_of
from waypost_server.reviews.old_failures import compare
from waypost_server.reviews.red.written_tests import Written, written
from waypost_server.tasks.record import RedAttempt
from waypost_server.workspace.cpu_offload import offload


async def written_between(context: Context, base: str, tree: str) -> Written:
    snapshots, change_set = context.workdir.snapshots, context.change_set

    def may_hold_tests(path: str) -> bool:
        role = change_set.role(path)
        is_script = role == "test_config" and is_run_by(path, change_set.commands)
        return role == "test" or is_script or _has_inline_tests(context, path)

    changed = paths_of(await snapshots.changes(base, tree))
    paths = [p for p in changed if may_hold_tests(p) and p not in context.workdir.artifacts]
    before, after = [await snapshots.read(each, paths[:MAX_FILES_READ]) for each in (base, tree)]
    size = sum(map(len, (*before.values(), *after.values())))
    return await offload(partial(written, before, after), size)


async def written_in(context: Context, attempts: Sequence[RedAttempt]) -> Written:
    return sum([await written_between(context, a.base, a.tree) for a in attempts], Written())


async def with_tests_from(context: Context, tree: str, source: str, paths: Sequence[str]) -> str:
    """Returns `tree` with the tests that `source` has in those files."""
    snapshots = context.workdir.snapshots
    inline = [path for path in paths if _has_inline_tests(context, path)]
    tree = await snapshots.with_files_from(tree, source, sorted({*paths} - {*inline}))
    if not inline:
        return tree
    code, tests = [await snapshots.read(each, inline) for each in (tree, source)]
    spliced = {path: with_tests_of(tests.get(path, b""), code[path]) for path in code}
    return await snapshots.amend(tree, spliced)


async def without(
    context: Context, tree: str, attempts: Sequence[RedAttempt], keep: Sequence[str] = ()
) -> str:
    """Returns `tree` with its tests as they were before these attempts, but for those in `keep`."""
    for attempt in reversed(attempts):
        paths = (await written_between(context, attempt.base, attempt.tree)).paths
        tree = await with_tests_from(context, tree, attempt.base, sorted({*paths} - {*keep}))
    return tree


async def run_on(context: Context, like: CheckRun, tree: str, purpose: str) -> CheckRun:
    check = like.check
    await context.progress.emit("crossCheck", f"Running `{check.run}` {purpose}", check.timeout)
    return await context.run_in_copy(check, tree, keep_going=like.kept_going)


def broken(now: CheckRun, before: CheckRun, awaited: Written) -> list[str]:
    """Returns what newly fails, other than the tests that are still awaited."""
    found = compare(now, before)
    found.new_tests = [each for each in found.new_tests if not awaited.named_by(each.test)]
    if before.status == "passed" and now.status in ("timedOut", "cannotStart"):
        return [f"`{now.check.run}`"]
    return found.new


def _has_inline_tests(context: Context, path: str) -> bool:
    return path.endswith(".rs") and context.change_set.role(path) == "source"
