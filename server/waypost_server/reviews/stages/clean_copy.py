"""The stage that confirms a pass in a clean copy, where it may rest on what no commit holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from waypost_protocol.findings import Finding
from waypost_server.reviews import suspects
from waypost_server.reviews.check_results import (
    CheckRun,
    count_tests_run,
    describe_result,
    failing_tests,
    is_no_worse,
)
from waypost_server.reviews.clean_runs import CleanCopies, find_needed, is_better
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.reviews.suspects import Suspects
from waypost_server.text import listed
from waypost_server.workspace.outside_files import Outside, is_build_output
from waypost_server.workspace.provisions import SetupFailed


async def run(context: Context, evidence: Evidence) -> Evidence:
    # A check that is still to turn green is confirmed once it has.
    results = [each for each in evidence.passing_checks if each.expected_failures is None]
    if not results:
        return Evidence()
    workdir = context.workdir
    outside = await workdir.outside()
    found = await suspects.find(context, outside)
    if not found.causes and not found.reinstall:
        return Evidence()
    tree = context.spec.staged or await workdir.snapshots.with_files_from(
        context.tree, context.spec.base, [] if workdir.worktree else sorted(workdir.artifacts)
    )
    runner = context.runner
    conditions = f"clean {tree} {workdir.provisions.digest()} {sorted(found.causes)}"
    reusable = [await runner.reusable_pass(result.check, conditions) for result in results]
    if all(reusable) and not context.spec.fresh:
        return Evidence()
    without = listed([*found.causes], 3) or "what is installed here"
    trial = _Trial(context, await _copies(context, outside, found), results, tree)
    await context.progress.emit(
        "crossCheck", f"Confirming in a clean copy, without {without}", trial.timeout
    )
    if failure := await trial.first_failure():
        finding = await trial.explain(failure, found)
        if finding and found.causes.get(finding.path or "") == suspects.UNSTAGED:
            return Evidence([finding])  # `git add` mends it, so there is nothing to accept
        return Evidence(waivable=[finding] if finding else [])
    for result in results:
        await runner.cache_result(result, conditions)
    return Evidence()


async def _copies(context: Context, outside: Outside, found: Suspects) -> CleanCopies:
    workdir, provisions = context.workdir, context.workdir.provisions
    if workdir.worktree:
        if provisions.setup:
            provisions = replace(provisions, afresh=found.afresh)
        elif context.change_set.manifests:
            # The checkout's dependencies are the old ones, and nothing here installs the new.
            provisions = replace(provisions, checkout=workdir.root, private=False)
        return CleanCopies(context.runner, provisions, workdir.root)
    # A checkout's other ignored files are the person's own, which the checks may need.
    others = [path for path in (*outside.ignored, *outside.empty) if path not in found.causes]
    if found.reinstall:
        others = [path for path in others if not is_build_output(path)]
    setup = provisions.setup if found.reinstall else None
    return await CleanCopies.like_workdir(context.runner, others, setup, found.afresh, warm=False)


@dataclass(frozen=True)
class _Failure:
    """What went worse in a copy: a check's result, or else the set-up."""

    summary: str
    output: str
    excerpt: str | None
    result: CheckRun | None = None


@dataclass(frozen=True)
class _Trial:
    context: Context
    copies: CleanCopies
    in_place: Sequence[CheckRun]
    tree: str

    @property
    def timeout(self) -> float:
        return sum(result.check.timeout for result in self.in_place)

    async def explain(self, failure: _Failure, found: Suspects) -> Finding | None:
        """Returns the finding that names the cause, or None if the work is not to blame."""

        async def suffice(added: Sequence[str]) -> bool:
            await self.context.progress.emit("crossCheck", "Looking for the cause", self.timeout)
            return not await self.first_failure(added)

        needed = await find_needed(self.context.runner, [*found.causes], failure.output, suffice)
        if needed is None:
            # With no suspect, nothing has yet shown whether the check is merely flaky.
            is_flaky = not found.causes and not await self.first_failure()
            return None if is_flaky else await self._unexplained(found, failure)
        if not needed or (
            found.doubtful >= {*needed} and await self._always_needed(failure, needed)
        ):
            return None
        first = min(needed, key=lambda path: path in found.doubtful)
        alike = [path for path in needed if found.causes[path] == found.causes[first]]
        what = f"`{failure.result.check.run}`" if failure.result else "The set-up"
        message = (
            f"A fresh clone of this work would fail. {what} passes only with {listed(alike)}, "
            f"{found.causes[first]}."
        )
        path = first.rstrip("/")
        return blocker("ignoredFileNeeded", message, path=path, evidence=failure.excerpt)

    async def _unexplained(self, found: Suspects, failure: _Failure) -> Finding | None:
        """Returns the finding on a failure that no suspect's absence explains."""
        if not await self._is_new(failure, await self._on_base(failure)):
            if not found.reinstall and found.doubtful >= found.causes.keys():
                return None
            message = (
                f"The pass could not be confirmed in a clean copy, where {failure.summary}, "
                "as it does there without this change."
            )
            return note("cleanCopyUnavailable", message)
        if changed := self.context.change_set.manifests:
            cause = f" The dependencies there are installed afresh from {listed(changed)}."
        elif found.afresh or (found.reinstall and self.context.workdir.worktree):
            cause = (
                " It passes here with dependencies that were installed or changed by hand. "
                "The manifest has to name them, and `setup` in .waypost.toml to install them."
            )
        else:
            cause = ""
        message = f"In a clean copy of this work, {failure.summary}.{cause}"
        return blocker("failsInCleanCopy", message, evidence=failure.excerpt)

    async def first_failure(self, added: Sequence[str] = ()) -> _Failure | None:
        """Runs the checks in their order, since one may build what the next needs."""
        runner = self.context.runner
        try:
            async with self.copies.of(self.tree, added) as (root, env):
                for passed in self.in_place:
                    result = await runner.run(passed.check, root, env, keep_going=passed.kept_going)
                    ran_none = count_tests_run(passed) and not count_tests_run(result)
                    more = (
                        result.tests and passed.tests and result.tests.failed > passed.tests.failed
                    )
                    if ran_none or more or not is_no_worse(result, failing_tests(passed)):
                        ending = describe_result(result)
                        ending = "ran no test" if result.status == "passed" else ending
                        output = await runner.output(result)
                        summary = f"`{result.check.run}` {ending}"
                        return _Failure(summary, output, result.excerpt, result)
        except SetupFailed as failed:
            return _Failure(
                f"`{self.copies.provisions.setup}` failed", failed.output, failed.output
            )
        return None

    async def _always_needed(self, failure: _Failure, needed: list[str]) -> bool:
        """Whether the base needs these files of a checkout as well."""
        without = await self._on_base(failure)
        if await self._is_new(failure, without):
            return False
        if not without or all(map(is_build_output, needed)):  # the base was built otherwise
            return True
        with_them = await self._on_base(failure, needed)
        return with_them is not None and is_better(with_them, without)

    async def _is_new(self, failure: _Failure, before: CheckRun | None) -> bool:
        """Whether the copy fails because of this change, and not for what every copy lacks."""
        context, result = self.context, failure.result
        if not before or not result:
            return before is not None
        failed = failing_tests(before)
        if before.status == "passed" or failing_tests(result) - failed:
            return True
        in_place = await context.runner.cached_result(result.check, context.spec.base)
        if not in_place:
            return context.workdir.worktree is not None
        return (in_place.status, failing_tests(in_place)) == (before.status, failed)

    async def _on_base(self, failure: _Failure, added: Sequence[str] = ()) -> CheckRun | None:
        """Returns the failed check's result in a copy of the base. None if its set-up fails."""
        context, last = self.context, (failure.result or self.in_place[0]).check
        with suppress(SetupFailed):
            async with self.copies.of(context.spec.base, added) as (root, env):
                for passed in self.in_place:
                    result = await context.runner.run(
                        passed.check, root, env, keep_going=passed.kept_going
                    )
                    if passed.check == last:
                        return result
        return None
