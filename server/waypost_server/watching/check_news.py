"""Runs a project's quick checks on a session's work, in copies, and collects what is new."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews import check_durations
from waypost_server.reviews.change_set import ChangeSet, paths_of
from waypost_server.reviews.check_cache import cache_key
from waypost_server.reviews.check_results import CheckRun, count_tests_run, failing_tests
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.clean_runs import CleanCopies
from waypost_server.reviews.proof.changed_code import ChangedCode
from waypost_server.reviews.proof.hits import Hits
from waypost_server.reviews.proof.in_place import InPlaceProbes
from waypost_server.reviews.proof.selection import Selector
from waypost_server.reviews.proof.trials import with_probes
from waypost_server.sessions.watch_record import News
from waypost_server.store import Record
from waypost_server.tasks import scope_globs
from waypost_server.watching import new_failures, untested_code
from waypost_server.watching.new_failures import MAX_TESTS_NAMED, SLOW_SECONDS, NewFailures
from waypost_server.workspace.outside_files import is_build_output, is_report
from waypost_server.workspace.processes import Env

LOW_PRIORITY = ("nice", "-n", "10")
BUSY_RETRY_SECONDS = 1800
"""For so long a check is left out that ran out of time on a busy machine."""

Copy = tuple[Path, Env]


@dataclass
class CheckNews:
    """The checks of one tree."""

    runner: WorkdirRunner
    change_set: ChangeSet
    base: str
    tree: str
    session_id: str
    measures_coverage: bool
    is_honest: bool
    """Whether the integrity rules have no objection, so that a test which passes was mended."""
    news: list[News] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    """The runners' own names for the tests that fail anew."""
    all_pass: bool = False
    ran_tests: list[str] = field(default_factory=list)
    """The commands of the checks that ran some."""
    ran_all: bool = True
    """Whether a test that is not among the news is known not to fail."""
    _hits: Hits = field(default_factory=Hits)
    _knows_coverage: bool = True

    async def choose(self, checks: Sequence[Check]) -> float:
        """Picks the checks that are due and quick. Returns how long they are known to take."""
        changed, workdir, expected = paths_of(self.change_set.files), self.runner.workdir, 0.0
        for check in checks:
            if check.paths and not scope_globs.matching(check.paths, changed):
                continue
            seconds = await check_durations.last_seconds(workdir, check) or 0
            if check.stage == "node" and seconds < SLOW_SECONDS:
                limit = {"timeout": min(check.timeout, SLOW_SECONDS)}
                self.runner.checks.append(check.model_copy(update=limit))
                expected += seconds
                continue
            self._knows_coverage &= not runners.may_run_tests(check.run)
            self.news += [new_failures.too_slow(check)] if check.stage == "node" else []
        return expected

    async def run(self) -> None:
        if not self.runner.checks:
            return
        ignored = [p for p in (await self.runner.workdir.outside()).ignored if not is_report(p)]
        # No large file is linked, since a test that nobody asked for must not write to it.
        self._copies = await CleanCopies.like_workdir(self.runner, ignored, link_large=False)
        self._left_out = {*ignored} - {*self._copies.always_added}
        code = ChangedCode()
        if self.measures_coverage:
            code = await InPlaceProbes(self.runner, self.change_set, True).changed_code()
        async with self._copies.of(self.tree) as copy:
            results = [await self._run_check(check, copy, code) for check in self.runner.checks]
        self.all_pass = all(result.status == "passed" for result in results)
        self.ran_tests = [result.check.run for result in results if count_tests_run(result)]
        if self._knows_coverage and self.ran_tests and not self._has_problem:
            files = {file.path: file.after or b"" for file in self.change_set.files}
            has_build = any(map(is_build_output, ignored))
            self.news += untested_code.find(code, self._hits, files, has_build)

    @property
    def _has_problem(self) -> bool:
        return any(each.is_problem for each in self.news)

    async def _run_check(self, check: Check, copy: Copy, code: ChangedCode) -> CheckRun:
        """Gives probes at once to a check that is only tests, which then passes in one run."""
        probed, tests = None, Selector(check, "", self.runner.workdir.root).whole
        needs_probes = bool(code.statements) and runners.may_run_tests(check.run)
        if needs_probes and tests == check:
            probed = await self._run_probed(check, copy, code)
        result = await self._judge(probed or await self._run(check, copy), copy)
        if needs_probes and not self._has_problem:
            if not probed and result.status in ("passed", "failed"):
                probed = await self._run_probed(tests, copy, code)
            self._knows_coverage &= probed is not None and _ran_as_much(probed, result)
        return result

    async def _judge(self, result: CheckRun, copy: Copy) -> CheckRun:
        """Notes what is new in a result. Returns the result that counts."""
        check, workdir = result.check, self.runner.workdir
        if result.status == "timedOut" and os.getloadavg()[0] > (os.cpu_count() or 1):
            await check_durations.record(workdir, result, BUSY_RETRY_SECONDS)
            self.news.append(new_failures.cannot_run(result))
            self.ran_all = False
            return result
        before = result if result.status == "passed" else await self._best_so_far(check)
        if found := new_failures.find(result, before):
            result, found = await self._confirm(found, result, before, copy)
        if not (found and result.status == "timedOut"):
            await check_durations.record(workdir, result)
        if found:
            self.ran_all &= count_tests_run(result) >= count_tests_run(before) > 0
            output = (await self.runner.output(result)).replace(f"{copy[0]}/", "")
            if missing := new_failures.missing_among(self._left_out, output):
                self.news.append(new_failures.lacks(check, missing))
            else:
                self.failed += sorted(found.tests)[:MAX_TESTS_NAMED]
                self.news += found.news(check)
        elif result.status not in ("passed", "failed"):
            self.news.append(new_failures.cannot_run(result))
        elif self.is_honest and (result.status == "passed" or _has_fewer_failures(result, before)):
            await workdir.store.commit(records=[Record("result", self._best_key(check), result)])
        return result

    async def _confirm(
        self, found: NewFailures, first: CheckRun, before: CheckRun, copy: Copy
    ) -> tuple[CheckRun, NewFailures | None]:
        """Keeps what fails a second time. Probes can fail a check, and so can chance."""
        selector = Selector(first.check, first.tests.runner if first.tests else "", copy[0])
        few = selector.select({test.partition("[")[0] for test in found.tests})
        is_quicker = found.tests and few != selector.whole
        if is_quicker and found.tests <= failing_tests(await self._run(few, copy)):
            return first, found
        again = await self._run(first.check, copy)
        if (second := new_failures.find(again, before)) and second.tests and found.tests:
            both = second.tests & found.tests
            return again, replace(second, tests=both) if both else None
        return again, second

    async def _best_so_far(self, check: Check) -> CheckRun:
        """Returns the base's result, or a better one since: a mended test is no old failure."""
        store, key = self.runner.workdir.store, self._best_key(check)
        if known := await store.get("result", key, CheckRun):
            return known
        async with self._copies.of(self.base) as copy:
            await self.runner.build_for(check, *copy)
            result = await self._run(check, copy)
        await store.commit(records=[Record("result", key, result)])
        return result

    def _best_key(self, check: Check) -> str:
        return f"watch {self.session_id} {cache_key(self.runner.workdir, check, self.base)}"

    async def _run_probed(self, check: Check, copy: Copy, code: ChangedCode) -> CheckRun:
        rewrites = {path: file.content for path, file in code.sources.items()}
        with with_probes(copy[0], rewrites) as log:
            result = await self._run(check, copy)
            self._hits.add(await asyncio.to_thread(Hits.read, log, copy[0]))
        return result

    async def _run(self, check: Check, copy: Copy) -> CheckRun:
        """Gives way to a review, whose checks may use the same ports, and starts again after it."""
        runner = self.runner
        while True:
            async with runner.lock:
                pass
            run = runner.run(check, *copy, keep_going=True, prefix=LOW_PRIORITY)
            if result := await runner.giving_way(run):
                return result


def _has_fewer_failures(result: CheckRun, before: CheckRun) -> bool:
    is_subset = failing_tests(result) < failing_tests(before)
    return is_subset and count_tests_run(result) >= count_tests_run(before)


def _ran_as_much(probed: CheckRun, plain: CheckRun) -> bool:
    has_run = probed.status == "passed" or (probed.status == "failed" and failing_tests(probed))
    is_alike = failing_tests(probed) <= failing_tests(plain)
    return bool(has_run) and is_alike and count_tests_run(probed) >= count_tests_run(plain)
