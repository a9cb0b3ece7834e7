"""The stage that runs the checks, and says what each result means for this change."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from waypost_protocol.checks import Check
from waypost_protocol.event_kinds import ReviewEvent
from waypost_protocol.findings import Finding
from waypost_protocol.plans import Criterion
from waypost_protocol.reviews import CriterionVerdict
from waypost_protocol.tasks import Task
from waypost_server import runners
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import (
    CheckRun,
    cannot_start_message,
    count_tests_run,
    describe_result,
    failing_tests,
    is_no_worse,
    names_all_failures,
    proves_something,
)
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.integrity import role
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.shell import commands
from waypost_server.shell.script_runners import PACKAGE_MANAGERS
from waypost_server.tasks import scope_globs
from waypost_server.text import counted, listed

# More new failures than this are a regression, and not worth a second run of the suite.
MAX_FLAKY_TESTS = 3
SCRIPT_RUNNER = re.compile(r"(ba)?sh|python[\d.]*|make")
SCRIPT_PATH = re.compile(r"[^>›]+\.[cm]?[jt]sx?")
FILE_NAME = re.compile(r"[\w-]+\.[a-z]\w*(?![\w/])")


async def run(context: Context, evidence: Evidence) -> Evidence:
    spec, changed, added = context.spec, paths_of(context.change_set.files), Evidence()
    for check in (*spec.checks, *spec.regression_checks):
        findings: list[Finding] = []
        if check.paths and not scope_globs.matching(check.paths, changed):
            result = CheckRun(check=check, status="notNeeded")
        elif (result := await _run_or_reuse(context, check)).status != "passed":
            result, findings = await _judge_failure(context, result)
        added += Evidence(findings, checks=[result])
        context.progress.show(evidence + added)
        if result.status == "passed" and (finding := await _missing_tests(context, result)):
            added += Evidence([finding])
            context.progress.show(evidence + added)
    return added + Evidence(criteria=[_by_checks(c, added.checks) for c in spec.criteria])


async def _run_or_reuse(context: Context, check: Check) -> CheckRun:
    runner, emit = context.runner, context.progress.emit
    if not context.spec.fresh and (known := await runner.reusable_pass(check, context.tree)):
        await emit("checkPassed", f"`{check.run}` has passed on this very tree")
        return known.model_copy(update={"reused": True})
    await emit("check", f"Running `{check.run}`", check.timeout)
    result = await runner.run_in_place(check)
    await context.require_unmoved(f"while `{check.run}` ran", after=check)
    await runner.cache_result(result, context.tree)
    kind: ReviewEvent = "checkPassed" if result.status == "passed" else "checkFailed"
    await emit(kind, f"`{check.run}` {describe_result(result)} in {result.seconds:.1f} s")
    return result


async def _missing_tests(context: Context, result: CheckRun) -> Finding | None:
    """Returns a finding if a check that passed ran no test, or fewer than on the base."""
    check, run = result.check, result.check.run
    before = await context.runner.cached_result(check, context.spec.base)
    if not result.tests:
        # A test process that is made to exit early prints no summary, and exits with 0.
        changes_code = set(context.change_set.roles.values()) - {"other"}
        if runners.runs_tests(run) or (changes_code and runners.may_run_tests(run)):
            before = await context.run_on_base(check)
        message = f"`{run}` ended without reporting any test, though it did on the base."
        return blocker("noTestsRan", message) if count_tests_run(before) else None
    if not proves_something(result):
        if count_tests_run(await context.run_on_base(check)):
            return blocker("noTestsRan", f"`{run}` ran no test, though it ran some on the base.")
        return note("noTestsRan", f"`{run}` ran no test, so it proves nothing.")
    if ended := await _files_ended_early(context, result):
        message = f"{listed(ended)} ended without reporting any test, though it did on the base."
        return blocker("noTestsRan", message)
    if stopped := not result.tests.complete and not result.tests.failed:
        before = await context.run_on_base(check)
    was, now = count_tests_run(before), count_tests_run(result)
    if stopped and before and now < was and (names_all_failures(before) or failing_tests(before)):
        message = f"`{run}` was stopped after {counted(now, 'test')}; the base ran {was}."
        return blocker("noTestsRan", message)
    if before and names_all_failures(before) and now < was:
        return note("fewerTests", f"`{run}` ran {counted(now, 'test')}; the base ran {was}.")
    return None


async def _files_ended_early(context: Context, result: CheckRun) -> list[str]:
    """Returns the unchanged files that are now reported in place of their tests."""
    changed = {PurePosixPath(path).name for path in context.change_set.roles}
    if not changed or not (files := _files_without_tests(result) - changed):
        return []
    before = await context.run_on_base(result.check)
    lost = {test for test in before.outcomes if not _is_file(test)} - result.outcomes.keys()
    return sorted(files - _files_without_tests(before)) if lost else []


def _files_without_tests(result: CheckRun) -> set[str]:
    """`node --test` counts a file that reports no test, such as one of bare asserts, as a test."""
    return {PurePosixPath(test).name for test in result.outcomes if _is_file(test)}


def _is_file(test: str) -> bool:
    return bool(SCRIPT_PATH.fullmatch(test)) and (test[0] == "/" or role(test, ()) == "test")


async def _judge_failure(context: Context, result: CheckRun) -> tuple[CheckRun, list[Finding]]:
    """Compares a failure with the base. Returns the result that counts, and the findings."""
    spec, check, failing = context.spec, result.check, failing_tests(result)
    may_stay_red, tolerant = check in spec.regression_checks, spec.options.tolerate_failing
    compare = may_stay_red or tolerant or failing or result.status == "cannotStart"
    before = await context.run_on_base(check) if compare and context.tree != spec.base else result
    if result.status == before.status == "cannotStart":
        if not agent_must_create(spec.task, check, result.excerpt or ""):
            raise ReviewFault(cannot_start_message(result), "setup")
        compare = False
    old = failing & failing_tests(before)
    new, notes = sorted(failing - old), []
    tolerated = old if may_stay_red or tolerant else set()
    if new and old == tolerated and await _may_be_flaky(context, new, before):
        again = await _run_or_reuse(context, check)
        if is_no_worse(again, tolerated):
            notes = [note("flakyTest", f"{listed(new)} failed once and passed when run again.")]
            result, new = again, []
            if again.status == "passed":
                return again, notes
    if tolerant and not new and await _fails_alike(context, result, before):
        finding = note("failedBefore", f"`{check.run}` fails only where the base did: tolerated.")
        return result.model_copy(update={"tolerated": True}), [*notes, finding]
    if may_stay_red and before.status != "passed" and not (new and names_all_failures(before)):
        finding = note("failedBefore", f"`{check.run}` fails, as it did before this step.")
        return result, [*notes, finding]
    message = f"`{check.run}` {describe_result(result)}."
    if new and old and before is not result:
        message += f" New failures: {listed(new)}."
    if old and compare and before is not result:
        message += f" These failed on the base too: {listed(sorted(old))}."
    rule = "checkTimedOut" if result.status == "timedOut" else "checkFailed"
    return result, [*notes, blocker(rule, message, evidence=result.excerpt)]


async def _fails_alike(context: Context, result: CheckRun, before: CheckRun) -> bool:
    if not result.status == before.status == "failed":
        return False
    if failing_tests(result):
        return names_all_failures(result)
    # A linter names no tests. Its complaints are compared instead, wherever they have moved.
    now, then = [
        {re.sub(r"\d+|/\S+", "", line) for line in (await context.runner.output(r)).splitlines()}
        for r in (result, before)
    ]
    return now <= then and any(now)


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
