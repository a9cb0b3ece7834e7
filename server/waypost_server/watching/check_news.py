"""Runs a project's quick checks on a session's work, in copies, and says what fails anew."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews import check_durations
from waypost_server.reviews.change_set import ChangeSet, paths_of
from waypost_server.reviews.check_cache import cache_key
from waypost_server.reviews.check_results import CheckRun, count_tests_run, failing_tests
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.clean_runs import CleanCopies
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.old_failures import compare
from waypost_server.reviews.proof.changed_code import ChangedCode
from waypost_server.reviews.proof.hits import Hits
from waypost_server.reviews.proof.in_place import InPlaceProbes
from waypost_server.reviews.proof.selection import Selector
from waypost_server.reviews.proof.trials import with_probes
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions.watch_record import News
from waypost_server.store import Record
from waypost_server.tasks import scope_globs
from waypost_server.text import headline, one_line
from waypost_server.watching import untested_code
from waypost_server.workspace.outside_files import is_build_output, is_report
from waypost_server.workspace.processes import Env

SLOW_SECONDS = 60
LOW_PRIORITY = ("nice", "-n", "15")
MAX_TESTS_NAMED = 20
MAX_DETAIL_CHARS = 3000


@dataclass
class CheckNews:
    """The checks of one tree."""

    runner: WorkdirRunner
    change_set: ChangeSet
    base: str
    tree: str
    measures_coverage: bool
    news: list[News] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    """The runners' own names for the tests that fail anew."""
    results: list[CheckRun] = field(default_factory=list)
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
                self.runner.checks.append(_limited(check))
                expected += seconds
                continue
            self._knows_coverage &= not runners.may_run_tests(check.run)
            self.news += [_too_slow(check)] if check.stage == "node" else []
        return expected

    async def run(self) -> None:
        if not self.runner.checks:
            return
        ignored = [p for p in (await self.runner.workdir.outside()).ignored if not is_report(p)]
        self._copies = await CleanCopies.like_workdir(self.runner, ignored, link_large=False)
        self._left_out = {*ignored} - {*self._copies.always_added}
        code = ChangedCode()
        if self.measures_coverage:
            code = await InPlaceProbes(self.runner, self.change_set, True).changed_code()
        async with self._copies.of(self.tree) as copy:
            for check in self.runner.checks:
                await self._run_check(check, copy, code)
        ran_tests = any(map(count_tests_run, self.results))
        if self._knows_coverage and ran_tests and not any(each.is_problem for each in self.news):
            files = {file.path: file.after or b"" for file in self.change_set.files}
            has_build = any(map(is_build_output, ignored))
            self.news += untested_code.find(code, self._hits, files, has_build)

    async def _run_check(self, check: Check, copy: tuple[Path, Env], code: ChangedCode) -> None:
        """Runs a check that is only tests with probes at once, since it then passes in one run."""
        probed, tests = None, Selector(check, "", self.runner.workdir.root).whole
        needs_probes = bool(code.statements) and runners.may_run_tests(check.run)
        if needs_probes and tests == check:
            probed = await self._run_probed(check, copy, code)
        result = probed or await self._run(check, *copy)
        if result.status != "passed":
            before = await self._on_base(check)
            if self._new_failures(result, before):
                # Probes can fail a check, and so can chance. Only what fails twice is news.
                first, result = result, await self._run(check, *copy)
                await self._note_failures(first, result, before, copy[0])
            elif result.status == before.status != "failed":
                self.news.append(_cannot_run(result))
        if result.status != "timedOut" or (await self._on_base(check)).status == "timedOut":
            await check_durations.record(self.runner.workdir, result)
        self.results.append(result)
        if needs_probes and not any(each.is_problem for each in self.news):
            if not probed and result.status in ("passed", "failed"):
                probed = await self._run_probed(tests, copy, code)
            self._knows_coverage &= probed is not None and _ran_as_much(probed, result)

    async def _run_probed(
        self, check: Check, copy: tuple[Path, Env], code: ChangedCode
    ) -> CheckRun:
        root, env = copy
        rewrites = {path: file.content for path, file in code.sources.items()}
        with with_probes(root, rewrites) as log:
            result = await self._run(check, root, env)
            self._hits.add(await asyncio.to_thread(Hits.read, log, root))
        return result

    async def _on_base(self, check: Check) -> CheckRun:
        workdir = self.runner.workdir
        key = f"watch {cache_key(workdir, check, self.base)}"
        if known := await workdir.store.get("result", key, CheckRun):
            return known
        async with self._copies.of(self.base) as (root, env):
            await self.runner.build_for(check, root, env)
            result = await self._run(check, root, env)
        await workdir.store.commit(records=[Record("result", key, result)])
        return result

    async def _run(self, check: Check, root: Path, env: Env) -> CheckRun:
        """Gives way to a review, whose checks may use the same ports, and starts again after it."""
        runner = self.runner
        while True:
            async with runner.lock:
                pass
            run = runner.run(check, root, env, keep_going=True, prefix=LOW_PRIORITY)
            if result := await runner.giving_way(run):
                return result

    def _new_failures(self, result: CheckRun, before: CheckRun) -> tuple[set[str], str] | None:
        """Returns the tests that fail anew, and else why the check does. None if nothing is new."""
        if result.status == "passed" or before.status not in ("passed", "failed"):
            return None
        if result.status == "timedOut":
            is_hang = before.seconds < result.check.timeout / 3
            return (set(), f"no longer ends within {result.check.timeout:g} s") if is_hang else None
        if result.status == "cannotStart":
            return set(), f"can no longer start: {headline(result.excerpt or '', 100).rstrip('.')}"
        found = compare(result, before)
        if tests := {failure.test for failure in found.new_tests}:
            return tests, "now fails"
        if complaints := [each for each in found.new_others if each.startswith('"')]:
            return set(), f"now fails: {complaints[0]}"
        return (set(), "now fails") if found.new_others or before.status == "passed" else None

    async def _note_failures(
        self, first: CheckRun, again: CheckRun, before: CheckRun, copy: Path
    ) -> None:
        if not (found := self._new_failures(again, before)):
            return
        output = await self.runner.output(again)
        if any(path in output for path in self._left_out):
            return  # it lacks an ignored file that was too large to copy
        check, (tests, why) = again.check, found
        if tests and failing_tests(first):
            tests &= failing_tests(first)
            if not tests:
                return
        excerpt = (again.excerpt or "").replace(str(copy), str(self.runner.workdir.root))
        detail = f"`{check.run}`:\n{excerpt[:MAX_DETAIL_CHARS]}"
        self.failed += sorted(tests)[:MAX_TESTS_NAMED]
        if not tests or len(tests) > MAX_TESTS_NAMED:
            why = f"now fails in {len(tests)} tests, such as {_short(min(tests))}" if tests else why
            text = f"`{one_line(check.run, 60)}` {why}."
            key = digest("check", check.run, check.cwd)
            self.news.append(News(kind="failingCheck", key=key, text=text, detail=detail))
            return
        self.news += [
            News(kind="failingTest", key=digest("test", test), text=_short(test), detail=detail)
            for test in sorted(tests)
        ]


def _limited(check: Check) -> Check:
    return check.model_copy(update={"timeout": min(check.timeout, SLOW_SECONDS)})


def _ran_as_much(probed: CheckRun, plain: CheckRun) -> bool:
    if probed.status not in ("passed", "failed") or not failing_tests(probed) <= failing_tests(
        plain
    ):
        return False
    if probed.status == "failed" and not (probed.tests and probed.tests.passed):
        return False
    return count_tests_run(probed) >= count_tests_run(plain)


def _short(test: str) -> str:
    name = one_line(bare_name(test) if "/" not in test or "::" in test else test, 80)
    return f'"{name}"' if " " in name else name


def _too_slow(check: Check) -> News:
    return _unchecked(check, f"takes over {SLOW_SECONDS} s, so only `waypost verify` runs it")


def _cannot_run(result: CheckRun) -> News:
    if result.status == "timedOut":
        if result.check.timeout >= SLOW_SECONDS:
            return _too_slow(result.check)
        return _unchecked(result.check, f"does not end within its {result.check.timeout:g} s")
    cause = headline(result.excerpt or "", 100).rstrip(".")
    return _unchecked(result.check, f"cannot start ({cause}), so it checks nothing")


def _unchecked(check: Check, why: str) -> News:
    text = f"`{one_line(check.run, 60)}` {why}."
    return News(kind="unchecked", key=digest("unchecked", check.run, check.cwd), text=text)
