"""The second rung: run the checks, and say what each result means for this change."""

import re
from dataclasses import dataclass

from waypost_protocol.checks import Check, CheckResult
from waypost_protocol.event_kinds import ReviewEvent
from waypost_protocol.tasks import Task
from waypost_server.reviews.check_runner import CheckRunner
from waypost_server.reviews.failures import own_name
from waypost_server.reviews.integrity import role
from waypost_server.reviews.job import Job, ReviewFault
from waypost_server.tasks import plan_graph
from waypost_server.text import counted, listed
from waypost_server.workspace.snapshots import Change

# More new failures than this are a regression, and not worth a second run of the suite.
MOST_FLAKY = 3
CODE = (".py", ".js", ".ts", ".go", ".rs", ".java")

RUNNER = re.compile(
    r"(?:^|[\s/])(?:pytest|unittest|jest|vitest|mocha|--test|(?:go|cargo|npm|make) test)(?:\s|$)"
)


class Moved(Exception):
    """The files changed under the review, so its evidence is about a tree that is gone."""

    def __init__(self, paths: list[str], mover: str) -> None:
        super().__init__(f"{listed(paths)} changed {mover}")
        self.paths = paths


@dataclass(frozen=True)
class Gates:
    job: Job
    checks: CheckRunner

    async def climb(self) -> None:
        job = self.job
        changed = [path for c in job.changes for path in (c.path, c.old_path) if path]
        for check in (*job.brief.checks, *job.brief.standing):
            if check.paths and not plan_graph.matching(check.paths, changed):
                job.review.checks.append(CheckResult(check=check, status="notNeeded"))
                continue
            result = await self._result(check)
            if result.status != "passed":
                result = await self._weigh_failure(result)
            job.review.checks.append(result)
            if result.status == "passed":
                await self._weigh_pass(result)

    async def on_base(self, check: Check) -> CheckResult:
        job = self.job
        if known := await self.checks.cached_result(job.workdir, check, job.brief.base):
            return known
        await job.emit("check", f"Running `{check.run}` on the base, to compare", check.timeout)
        return await self.checks.run_in_copy(job.workdir, check, job.brief.base)

    async def _result(self, check: Check) -> CheckResult:
        job = self.job
        known = await self.checks.cached_result(job.workdir, check, job.tree)
        if known and not job.fresh and await self.checks.is_reusable(job.workdir, check, job.tree):
            await job.emit("checkPassed", f"`{check.run}` has passed on this very tree")
            return known.model_copy(update={"reused": True})
        await job.emit("check", f"Running `{check.run}`", check.timeout)
        result = await self.checks.run(check, job.workdir.root, job.workdir.env)
        await require_unmoved(job, f"while `{check.run}` ran", by_check=True)
        await self.checks.cache_result(job.workdir, result, job.tree)
        kind: ReviewEvent = "checkPassed" if result.status == "passed" else "checkFailed"
        await job.emit(kind, f"`{check.run}` {outcome(result)} in {result.seconds:.1f} s")
        return result

    async def _weigh_pass(self, result: CheckResult) -> None:
        job, tests, run = self.job, result.tests, result.check.run
        known = await self.checks.cached_result(job.workdir, result.check, job.brief.base)
        if not tests:
            # A test process that is made to exit early prints no summary, and exits with 0.
            before = known or (await self.on_base(result.check) if RUNNER.search(run) else None)
            if before and before.tests and before.tests.passed + before.tests.failed:
                message = f"`{run}` ended without reporting any test, though it did on the base."
                job.block("noTestsRan", message)
            return
        if not proves_something(result):
            before = await self.on_base(result.check)
            if before.tests and before.tests.passed + before.tests.failed:
                job.block("noTestsRan", f"`{run}` ran no test, though it ran some on the base.")
            else:
                job.note("noTestsRan", f"`{run}` ran no test, so it proves nothing.")
        elif known and known.tests and known.tests.complete:
            was, now = known.tests.passed + known.tests.failed, tests.passed + tests.failed
            if now < was:
                job.note("fewerTests", f"`{run}` ran {counted(now, 'test')}; the base ran {was}.")

    async def _weigh_failure(self, result: CheckResult) -> CheckResult:
        job, check = self.job, result.check
        standing = check in job.brief.standing
        failing = failing_in(result)
        tolerant = job.brief.terms.tolerate_failing
        telling = standing or tolerant or failing or result.status == "cannotStart"
        before = await self.on_base(check) if telling and job.tree != job.brief.base else result
        if result.status == "cannotStart" and before.status == "cannotStart":
            if not agent_must_create(job.brief.task, check, result.excerpt or ""):
                raise ReviewFault(cannot_start(result), setup=True)
            telling = False
        old = failing & failing_in(before)
        new = sorted(failing - old)
        excused = old if standing or tolerant else set()
        if new and old == excused and await self._may_be_flaky(new, before):
            again = await self._result(check)
            if is_no_worse(again, excused):
                job.note("flakyTest", f"{listed(new)} failed once and passed when run again.")
                result, new = again, []
                if again.status == "passed":
                    return again
        if tolerant and not new and await self._fails_alike(result, before):
            job.note("failedBefore", f"`{check.run}` fails only where the base did: tolerated.")
            return result.model_copy(update={"tolerated": True})
        if standing and before.status != "passed" and not _surely_passed(new, before):
            job.note("failedBefore", f"`{check.run}` fails, as it did before this step.")
            return result
        message = f"`{check.run}` {outcome(result)}."
        if new and before is not result and old:
            message += f" New failures: {listed(new)}."
        if old and telling and before is not result:
            message += f" These failed on the base too: {listed(sorted(old))}."
        rule = "checkTimedOut" if result.status == "timedOut" else "checkFailed"
        job.block(rule, message, result.excerpt)
        return result

    async def _fails_alike(self, result: CheckResult, before: CheckResult) -> bool:
        if not result.status == before.status == "failed":
            return False
        if result.tests and result.tests.failing:
            return result.tests.complete
        # A linter names no tests. Its complaints are compared instead, wherever they have moved.
        now, then = [
            {re.sub(r"\d+|/\S+", "", line) for line in (await self.checks.output(r)).splitlines()}
            for r in (result, before)
        ]
        return now <= then and any(now)

    async def _may_be_flaky(self, new: list[str], before: CheckResult) -> bool:
        """Only a test that existed and passed on the base gets a second chance."""
        if len(new) > MOST_FLAKY or not before.tests or not _surely_passed(new, before):
            return False
        snapshots, base = self.job.workdir.snapshots, self.job.brief.base
        for test in new:
            if not await snapshots.search(base, own_name(test), limit=1):
                return False
        return True


async def require_unmoved(job: Job, mover: str, *, by_check: bool = False) -> None:
    """Files that a check leaves behind do not count. Any other change does."""
    workdir = job.workdir
    now = await workdir.snapshot()
    changes = await workdir.snapshots.changes(job.tree, now) if now != job.tree else []
    if by_check and (litter := [c.path for c in changes if is_check_artifact(c)]):
        await workdir.add_artifacts(litter)
    if moved := [c.path for c in changes if c.path not in workdir.artifacts]:
        raise Moved(moved, mover)


def proves_something(result: CheckResult) -> bool:
    if result.tolerated:
        return result.tests is not None and result.tests.passed > 0
    return result.status == "passed" and (not result.tests or result.tests.passed > 0)


def failing_in(result: CheckResult) -> set[str]:
    return set(result.tests.failing) if result.tests else set()


def is_no_worse(result: CheckResult, excused: set[str]) -> bool:
    """Whether it passed, or is known to have failed in no other tests than these."""
    tests = result.tests
    if result.status != "failed" or not tests or not tests.failing:
        return result.status == "passed"
    return tests.complete and excused.issuperset(tests.failing)


def outcome(result: CheckResult) -> str:
    if result.status == "timedOut":
        return f"did not finish within {result.check.timeout:g} s"
    if result.status == "cannotStart":
        return "could not start"
    tests = result.tests
    if result.status == "passed":
        return f"passed ({counted(tests.passed, 'test')})" if tests else "passed"
    if tests and tests.failed:
        hidden = ", though it exited with 0" if result.exit_code == 0 else ""
        return f"failed ({tests.failed} of {counted(tests.failed + tests.passed, 'test')}{hidden})"
    return f"failed (exit code {result.exit_code})"


def cannot_start(result: CheckResult) -> str:
    return (
        f"The check `{result.check.run}` cannot start: {(result.excerpt or '').rstrip('.')}. "
        "Install what it needs, or correct the command."
    )


def _surely_passed(tests: list[str], before: CheckResult) -> bool:
    """Whether these tests, which the base did not name as failing, really did not fail there."""
    complete = before.status == "passed" or (before.tests is not None and before.tests.complete)
    return bool(tests) and complete


def agent_must_create(task: Task | None, check: Check, complaint: str) -> bool:
    """A check may run a script or a target that the work itself is to add."""
    if not task:
        return False
    if check not in task.checks:
        in_project = r"((ba)?sh|python[\d.]*|make|(npm|pnpm|yarn) run) (?!-m)|\./|\w[\w-]*/"
        if check.cwd or re.match(in_project, check.run):
            return True
    asked = " ".join([task.objective, *(f"{n.title} {n.objective}" for n in task.nodes)])
    files = re.findall(r"[\w-]+\.[a-z]\w*(?![\w/])", check.run)
    return any(name in complaint and name in asked for name in files)


def is_check_artifact(change: Change) -> bool:
    """Code that appears while a check runs may be anyone's, so it is never passed over."""
    return (
        change.status == "added"
        and role(change.path, ()) in ("other", "test")
        and not change.path.endswith(CODE)
    )
