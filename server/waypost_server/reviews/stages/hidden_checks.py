"""The stage that runs the hidden checks on the whole work, and says only whether they passed.

Agents can read a review's evidence and events, so no command, output or test name goes there.
"""

from dataclasses import dataclass, field, replace

from waypost_protocol.checks import Check
from waypost_protocol.findings import Finding
from waypost_server.reviews import hidden_runs, missing_tests
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import (
    CheckRun,
    count_tests_run,
    describe_result,
    failing_tests,
    proves_something,
)
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.proof.failures import load_failures
from waypost_server.reviews.stages import landing
from waypost_server.tasks import hidden_checks, scope_globs
from waypost_server.tasks.commands.runs import tip_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import counted
from waypost_server.workspace.outside_files import is_build_output

ADVICE = (
    "The user keeps this check from you, so do not look for it. Read the objective again, and\n"
    "think of the cases that it covers beyond the visible tests: other values, limits, errors,\n"
    "and what worked before."
)
ADVICE_ON_TIME = "Look for an input on which the code would hang, wait or be very slow."


@dataclass(frozen=True)
class _Outcome:
    result: CheckRun
    problem: str | None = None
    """Why it counts as failed. This is for the person alone."""
    is_setup: bool = False


@dataclass(frozen=True)
class _SilentContext(Context):
    """A context that runs a check on the base without announcing its command."""

    on_base: dict[str, CheckRun] = field(default_factory=dict)

    async def run_on_base(self, check: Check) -> CheckRun:
        def is_from_change(path: str) -> bool:
            return is_build_output(path) or self.is_regenerated(path)

        if check.run not in self.on_base:
            await self.progress.emit("check", "Running a hidden check on the base", check.timeout)
            result = hidden_runs.run_in_copy(self.runner, check, self.spec.base, is_from_change)
            self.on_base[check.run] = await result
        return self.on_base[check.run]


def applies(context: Context) -> bool:
    return context.spec.is_final and bool(hidden_checks.of(context.spec.task))


async def run(context: Context, evidence: Evidence) -> Evidence:
    task = context.spec.task
    assert isinstance(task, TaskRecord)
    outcomes = [await _run(context, task, check) for check in hidden_checks.of(task)]
    entries = [hidden_runs.entry_of(each.result, each.problem) for each in outcomes]
    results = hidden_runs.Results(review_id=context.review_id, checks=entries)
    if not context.progress.is_private:
        await hidden_runs.save(context.workdir.store, task, results)
    if any(each.is_setup for each in outcomes):
        raise ReviewFault(hidden_checks.cannot_start_message(task.id), "setup")
    if failed := [each.result for each in outcomes if each.problem]:
        await context.progress.emit("checkFailed", "A hidden check failed")
        return Evidence([await _finding(context, task, failed)])
    if passed := sum(each.result.status == "passed" for each in outcomes):
        await context.progress.emit("checkPassed", f"{counted(passed, 'hidden check')} passed")
    return Evidence(hidden_passes=sum(proves_something(each.result) for each in outcomes))


async def _run(context: Context, task: TaskRecord, check: Check) -> _Outcome:
    if check.paths and not scope_globs.matching(check.paths, paths_of(context.change_set.files)):
        return _Outcome(CheckRun(check=check, status="notNeeded"))
    await context.progress.emit("check", "Running a hidden check", check.timeout)
    result = await hidden_runs.run_in_copy(context.runner, check, context.tree)
    silent = _SilentContext(**vars(context))
    if result.status == "passed":
        return _Outcome(result, await _evasion(silent, result))
    if hidden_runs.setup_problem(task, result):
        before = await silent.run_on_base(check)  # if it runs there, the work has broken it
        if problem := hidden_runs.setup_problem(task, before):
            return _Outcome(result, problem, is_setup=True)
    return _Outcome(result, f"It {describe_result(result)}.")


async def _evasion(context: _SilentContext, result: CheckRun) -> str | None:
    """Says how a check that exited with 0 got round its tests.

    The result from before the work saves a run, but can only clear it: the check may have changed.
    """
    check = result.check
    if earlier := await hidden_runs.earlier_on_base(context.runner, check, context.spec.base):
        with_earlier = replace(context, on_base={check.run: earlier})
        if not await _tests_left_out(with_earlier, result):
            return None
    return await _tests_left_out(context, result)


async def _tests_left_out(context: _SilentContext, result: CheckRun) -> str | None:
    if (finding := await missing_tests.find(context, result)) and finding.blocking:
        return finding.message
    if not (tests := result.tests):
        return None
    if tests.skipped and not tests.passed:
        return "All of its tests were skipped."
    before = await context.run_on_base(result.check)
    was, now = count_tests_run(before), count_tests_run(result)
    if not before.tests or now >= was:
        return None
    # A count alone may mislead: one test can fail twice, in its subtests or its clean-up.
    passed = [name for name, outcome in result.outcomes.items() if outcome == "passed"]
    failed = failing_tests(before) - load_failures(before)
    is_lost = len(passed) >= now and {*map(bare_name, failed)} - {*map(bare_name, passed)}
    if is_lost or tests.skipped > before.tests.skipped or context.change_set.test_config:
        return f"It ran {counted(now, 'test')}, and {was} on the base."
    return None


async def _finding(context: Context, task: TaskRecord, failed: list[CheckRun]) -> Finding:
    if await _was_accepted_so(context, task, failed):
        message = "The work fails a hidden check, as it did when you accepted it."
        return blocker(landing.RULE, message)
    if all(result.status == "timedOut" for result in failed):
        advice = f"{ADVICE}\n{ADVICE_ON_TIME}"
        return blocker(hidden_checks.RULE, "A hidden check ran out of time.", evidence=advice)
    return blocker(hidden_checks.RULE, "A hidden check failed.", evidence=ADVICE)


async def _was_accepted_so(context: Context, task: TaskRecord, failed: list[CheckRun]) -> bool:
    """Whether this is a landing of work that a person accepted over the same failures."""
    combination = task.internal.combination
    if not (combination and task.internal.was_overruled and context.tree == combination.tree):
        return False
    for result in failed:
        await context.progress.emit("check", "Running a hidden check", result.check.timeout)
        then = await hidden_runs.run_in_copy(context.runner, result.check, tip_of(task)[1])
        if then.status != result.status or failing_tests(result) - failing_tests(then):
            return False
    return True
