"""Finds out whether a check is red in a new worktree only for want of an ignored file."""

import asyncio
from collections.abc import Sequence

from waypost_protocol.checks import Check
from waypost_server.reviews.check_results import CheckRun, failing_tests
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.clean_runs import CleanCopies, find_needed, is_better, is_named
from waypost_server.text import agreeing, listed
from waypost_server.workspace.file_copies import MAX_SPECULATIVE_BYTES, fits
from waypost_server.workspace.outside_files import is_build_output, list_outside, on_disk
from waypost_server.workspace.provisions import INCLUDE_FILE, SetupFailed


async def candidates(runner: WorkdirRunner, red: CheckRun) -> list[str]:
    """Returns the ignored files that the worktree lacks, except large ones that nothing names."""
    workdir = runner.workdir
    ignored = (await list_outside(workdir.provisions.checkout)).ignored if workdir.worktree else []
    lacking = [path for path in ignored if not on_disk(workdir.root, path).exists()]
    words = f"{red.check.run} {await runner.output(red)}" if lacking else ""

    def is_worth_trying(path: str) -> bool:
        return is_named(path, words) or fits(
            workdir.provisions.checkout, path, MAX_SPECULATIVE_BYTES
        )

    return await asyncio.to_thread(lambda: list(filter(is_worth_trying, lacking)))


async def explain(
    runner: WorkdirRunner, tree: str, earlier: Sequence[Check], red: CheckRun, paths: list[str]
) -> str | None:
    """Names the files and the remedy, if any of `paths` helps. It tries them in clean copies."""
    provisions = runner.workdir.provisions
    copies = CleanCopies(runner, provisions, provisions.checkout)

    async def run_with(added: Sequence[str]) -> CheckRun:
        try:
            async with copies.of(tree, added) as (root, env):
                for check in earlier:  # one of these may build what it needs
                    await runner.run(check, root, env)
                return await runner.run(red.check, root, env)
        except SetupFailed:
            return red

    best = await run_with(paths)

    async def suffice(added: Sequence[str]) -> bool:
        return list(added) == paths or not is_better(best, await run_with(added))

    if not is_better(best, red):
        return None
    if not (needed := await find_needed(runner, paths, await runner.output(red), suffice)):
        return None
    mended = sorted(failing_tests(red) - failing_tests(best))
    what = f"`{red.check.run}`"
    what = what if best.status == "passed" or not mended else f"{listed(mended)}, in {what},"
    fails = "fail" if best.status != "passed" and len(mended) > 1 else "fails"
    them = agreeing(needed, "it", "them")
    remedy = f"Name {them} in {INCLUDE_FILE}, and each worktree gets a copy."
    if all(map(is_build_output, needed)):
        remedy = (
            f"Build {them} in a check, or in `setup` in .waypost.toml, and `waypost trust` that."
        )
    return (
        f"{what} {fails} in a new worktree only for want of {listed(needed)}, which git ignores. "
        f"{remedy}"
    )
