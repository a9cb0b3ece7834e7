"""The stage that runs the checks, and says what each result means for this change."""

import re
from collections.abc import Sequence
from functools import partial

from waypost_protocol.checks import Check
from waypost_protocol.event_kinds import ReviewEvent
from waypost_protocol.findings import Finding
from waypost_protocol.plans import Criterion
from waypost_protocol.reviews import CriterionVerdict
from waypost_protocol.tasks import Task
from waypost_server.reviews import missing_tests
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import (
    CheckRun,
    cannot_start_message,
    describe_result,
    failing_tests,
    names_all_failures,
    proves_something,
)
from waypost_server.reviews.clean_runs import is_better
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.reviews.failures_on_base import run_failing_tests
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.old_failures import compare
from waypost_server.reviews.proof.selection import Selector
from waypost_server.reviews.red import later_step, red_step
from waypost_server.runners import may_run_tests
from waypost_server.runners.complaints import has_no_other_errors
from waypost_server.shell import commands
from waypost_server.shell.script_runners import PACKAGE_MANAGERS
from waypost_server.tasks import scope_globs
from waypost_server.text import listed
from waypost_server.workspace.cpu_offload import offload

# More new failures than this are a regression, and not worth a second run of the suite.
MAX_FLAKY_TESTS = 3
MAX_NAMED = 20
SCRIPT_RUNNER = re.compile(r"(ba)?sh|python[\d.]*|make")
FILE_NAME = re.compile(r"[\w-]+\.[a-z]\w*(?![\w/])")


async def run(context: Context, evidence: Evidence) -> Evidence:
    spec, needed, added = context.spec, _needed(context), Evidence()
    for check in (*spec.checks, *spec.regression_checks):
        findings: list[Finding] = []
        if check not in needed:
            result = CheckRun(check=check, status="notNeeded")
        elif spec.is_red:
            result, findings = await _run_in_red_step(context, check)
        elif (result := await _run_or_reuse(context, check)).status != "passed":
            result, findings = await _judge_failure(context, result)
            is_blocked = any(finding.blocking for finding in findings)
            if is_blocked and (plain := await _without_probes(context, result)):
                passed = plain.status == "passed"
                result, findings = (plain, []) if passed else await _judge_failure(context, plain)
        added += Evidence(findings, checks=[result])
        context.progress.show(evidence + added)
        stands = result.status == "passed" or result.tolerated
        if stands and (finding := await missing_tests.find(context, result)):
            added += Evidence([finding])
            context.progress.show(evidence + added)
    return added + Evidence(criteria=[_by_checks(c, added.checks) for c in spec.criteria])


def _needed(context: Context) -> list[Check]:
    """Returns the checks whose `paths` were touched, and those that awaited tests call for."""
    spec, changed = context.spec, paths_of(context.change_set.files)
    checks = [*spec.checks, *spec.regression_checks]
    red = {run for attempt in spec.awaited for run in attempt.failed} if spec.is_final else ()
    needed = [
        check
        for check in checks
        if not check.paths or scope_globs.matching(check.paths, changed) or check.run in red
    ]
    return checks if spec.is_red and not any(may_run_tests(c.run) for c in needed) else needed


async def _run_in_red_step(context: Context, check: Check) -> tuple[CheckRun, list[Finding]]:
    """Runs the check past its failures, since a type checker may stand before the tests."""
    emit = context.progress.emit
    await emit("check", f"Running `{check.run}`", check.timeout)
    result = await context.runner.run_in_place(check, keep_going=True)
    findings: list[Finding] = []
    await context.require_unmoved(f"while `{check.run}` ran", after=check)
    if result.status == "failed":
        result, findings = await red_step.judge(context, result)
    elif result.status != "passed":
        result, findings = await _judge_failure(context, result)
    is_blocked = any(finding.blocking for finding in findings)
    shown = result.model_copy(update={"expected_failures": None}) if is_blocked else result
    await _announce(context, shown)
    return result, findings


async def _announce(context: Context, result: CheckRun) -> None:
    is_fine = result.status == "passed" or result.expected_failures is not None
    kind: ReviewEvent = "checkPassed" if is_fine else "checkFailed"
    summary = f"`{result.check.run}` {describe_result(result)} in {result.seconds:.1f} s"
    await context.progress.emit(kind, summary)


async def _run_or_reuse(context: Context, check: Check) -> CheckRun:
    runner, emit = context.runner, context.progress.emit
    if not context.spec.fresh and (known := await runner.reusable_pass(check, context.tree)):
        await emit("checkPassed", f"`{check.run}` has passed on these files already")
        return known.model_copy(update={"reused": True})
    return await _run(context, check)


async def _run(context: Context, check: Check, *, keep_going: bool = False) -> CheckRun:
    runner, emit = context.runner, context.progress.emit
    await emit(
        "check", f"Running `{check.run}`" + ", past its failures" * keep_going, check.timeout
    )
    result = await context.probes.run(check, keep_going=keep_going)
    await context.require_unmoved(f"while `{check.run}` ran", after=check)
    if not keep_going:
        await runner.cache_result(result, context.tree)
    await _announce(context, result)
    return result


async def _without_probes(context: Context, failed: CheckRun) -> CheckRun | None:
    """Returns the result with no probes, if it is they that made the check fail."""
    check, probes, runner = failed.check, context.probes, context.runner
    if not probes.were_loaded(check):
        return None
    await context.progress.emit("check", "Confirming the failure without probes", check.timeout)
    failing = failing_tests(failed)
    runner_name = failed.tests.runner if failed.tests else ""
    selector = Selector(check, runner_name, context.workdir.root)
    few = selector.select({test.partition("[")[0] for test in failing})
    if few != selector.whole and failing <= failing_tests(await runner.run_in_place(few)):
        return None
    plain = await runner.run_in_place(check, keep_going=failed.kept_going)
    await context.require_unmoved(f"while `{check.run}` ran", after=check)
    # A flaky test gets no second chance this way, since it need not fail with probes again.
    if not is_better(plain, failed):
        return None
    may_be_flaky = failed.status != "timedOut"
    if may_be_flaky and is_better(await probes.run(check, keep_going=failed.kept_going), failed):
        return None
    probes.turn_off()
    if not failed.kept_going:
        await runner.cache_result(plain, context.tree)
    return plain


async def _judge_failure(context: Context, result: CheckRun) -> tuple[CheckRun, list[Finding]]:
    """Compares a failure with the base. Returns the result that counts, and the findings."""
    spec, check, failing = context.spec, result.check, failing_tests(result)
    if result.status == "cannotStart":
        before = await context.run_on_base(check) if context.tree != spec.base else result
        expected = agent_must_create(spec.task, check, result.excerpt or "")
        if before.status == "cannotStart" and not expected:
            raise ReviewFault(cannot_start_message(result), "setup")
    if check in spec.regression_checks or spec.options.tolerate_failing:
        return await _judge_against_base(context, result)
    if not failing or context.tree == spec.base:
        return result, [_failure(result)]
    before = await run_failing_tests(context, result)
    old = failing & failing_tests(before)
    new = sorted(failing - old)
    flaky = not old and await _may_be_flaky(context, new, before)
    if flaky and (again := await _run_or_reuse(context, check)).status == "passed":
        return again, [_flaky(new)]
    return result, [_failure(result, new if old else [], sorted(old))]


async def _judge_against_base(context: Context, result: CheckRun) -> tuple[CheckRun, list[Finding]]:
    """Judges a check that may fail where the base does."""
    spec, check = context.spec, result.check
    tolerant, notes = spec.options.tolerate_failing, []
    if keep_going := tolerant and _could_go_further(result):
        result = await _run(context, check, keep_going=True)
    before, passed_in_place = result, set()
    if context.tree != spec.base:
        before = await context.run_on_base_now(check, keep_going=keep_going)
        if in_place := await _better_in_place(context, result, before):
            passed_in_place = failing_tests(result) - failing_tests(in_place)
            before = in_place if in_place.status == "passed" else before
    found = compare(result, before, passed_in_place)
    awaited = None
    if check in spec.regression_checks and not spec.is_final:
        awaited = await later_step.excuse(context, result, before, found)
    if awaited is not None and not found.new:
        return result.model_copy(update={"expected_failures": awaited}), []
    new = sorted({failure.test for failure in found.new_tests})
    if new and not found.new_others and await _may_be_flaky(context, new, before):
        again = await _run(context, check, keep_going=keep_going)
        if again.status == "passed":
            return again, [_flaky(new)]
        if (second := compare(again, before, passed_in_place)).is_all_old:
            result, found, notes = again, second, [_flaky(new)]
    if result.status == "passed":
        return result, notes
    if tolerant and found.is_all_old:
        names = listed(found.old, MAX_NAMED)
        message = f"`{check.run}` fails only where the base does. Tolerated: {names}."
        return result.model_copy(update={"tolerated": True}), [
            *notes,
            note("failedBefore", message),
        ]
    if check in spec.regression_checks and before.status != "passed" and not found.new:
        return result, [
            *notes,
            note("failedBefore", f"`{check.run}` fails, as it did before this step."),
        ]
    if before.status != "failed":
        return result, [_failure(result)]
    old = found.old if before is not result else []
    return result, [_failure(result, found.new, old, [] if found.new else found.doubts)]


def _could_go_further(result: CheckRun) -> bool:
    """Whether a failure kept other commands, make targets or Cargo targets from running."""
    cargo_gave_up = "cargo test" in result.summaries and not names_all_failures(result)
    return cargo_gave_up or any(c.state == "notRun" or c.stopped_others for c in result.commands)


async def _better_in_place(context: Context, result: CheckRun, copy: CheckRun) -> CheckRun | None:
    """Returns the base's last result in the workdir, if it casts doubt on the copy's.

    A copy lacks history and build output, so a test can fail there that the base passes. It then
    fails in other words than it does for the change.
    """
    runner = context.runner
    known = await runner.cached_result(result.check, context.spec.base)
    if not known or not (known.status == "passed" or names_all_failures(known)):
        return None
    now, then = [await runner.output(each) for each in (result, copy)]
    alike = await offload(partial(has_no_other_errors, now, then), len(now) + len(then))
    return None if alike else known


def _failure(
    result: CheckRun, new: Sequence[str] = (), old: Sequence[str] = (), doubts: Sequence[str] = ()
) -> Finding:
    message = f"`{result.check.run}` {describe_result(result)}."
    if new:
        message += f" New failures: {listed(new)}."
    if old:
        message += f" These failed on the base too: {listed(old)}."
    if doubts:
        message += f" It cannot be tolerated: {doubts[0]}."
    rule = "checkTimedOut" if result.status == "timedOut" else "checkFailed"
    if result.cut_short and not failing_tests(result):
        rule = missing_tests.RULE
    return blocker(rule, message, evidence=result.excerpt)


def _flaky(tests: Sequence[str]) -> Finding:
    return note("flakyTest", f"{listed(tests)} failed once and passed when run again.")


async def _may_be_flaky(context: Context, new: list[str], before: CheckRun) -> bool:
    """Whether all these tests existed and passed on the base. No other gets a second chance."""
    if len(new) > MAX_FLAKY_TESTS or not before.tests:
        return False
    if before.status != "passed" and not names_all_failures(before):
        return False
    search, base = context.workdir.snapshots.search, context.spec.base
    return all([await search(base, bare_name(test), limit=1) for test in new])


def _by_checks(criterion: Criterion, results: Sequence[CheckRun]) -> CriterionVerdict:
    result = next((r for r in results if r.check == criterion.check), None)
    verdict = CriterionVerdict(
        id=criterion.id, text=criterion.text, status="unverified", reason="No check is tied to it"
    )
    if result and proves_something(result):
        verdict.status, verdict.reason = "satisfied", f"`{result.check.run}` passed"
    elif result and result.expected_failures is not None:
        verdict.status, verdict.reason = "satisfied", f"`{result.check.run}` fails, as expected"
    elif result and result.status not in ("passed", "notNeeded") and not result.tolerated:
        verdict.status, verdict.reason = "failed", f"`{result.check.run}` did not pass"
    return verdict


def agent_must_create(task: Task | None, check: Check, complaint: str) -> bool:
    """Whether a check that cannot start runs a script or a target that the work is to add."""
    if not task:
        return False
    written = [(*c.wrappers, c.words)[0] for c in commands.parse(check.run).commands if c.words]
    if check not in task.checks and (check.cwd or (written and _runs_project_file(*written[0]))):
        return True
    asked = " ".join([task.objective, *(f"{n.title} {n.objective}" for n in task.nodes)])
    files = (name for words in written for word in words for name in FILE_NAME.findall(word))
    return any(name in complaint and name in asked for name in files)


def _runs_project_file(program: str, argument: str = "", *rest: str) -> bool:
    if SCRIPT_RUNNER.fullmatch(program):
        return bool(argument) and not argument.startswith("-m")
    if program in PACKAGE_MANAGERS:
        return argument == "run" and bool(rest)
    return "/" in program and (program.startswith("./") or program[0].isalnum())
