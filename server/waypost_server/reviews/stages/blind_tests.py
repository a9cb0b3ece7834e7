"""The stage that runs a second agent's tests on the base and on the work, in copies."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.findings import Finding
from waypost_protocol.tasks import Task
from waypost_server.redaction import Redactor
from waypost_server.reviews.blind import outcomes, sources, trials
from waypost_server.reviews.blind.trials import TrialCopy
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import BlindTestResult, Evidence, note
from waypost_server.reviews.faults import OutOfTime
from waypost_server.reviews.integrity.parsed_file import parse_file
from waypost_server.reviews.proof.declared_tests import tests_of
from waypost_server.tasks import blind_tests
from waypost_server.tasks.record import BlindTests, StoredBlindTest
from waypost_server.text import counted, headline

MAX_SECONDS = 1200
"""For all runs on the base, and again for all on the work."""


def applies(context: Context) -> bool:
    spec = context.spec
    return bool(spec.task and spec.task.blind_tests) and spec.kind == "completion"


async def run(context: Context, evidence: Evidence) -> Evidence:
    task = context.spec.task
    assert task
    if not (written := await _await_author(context, task)):
        return Evidence()
    # Those that have landed are tests of the base like any others.
    landed = await context.workdir.snapshots.object_ids(context.spec.base, written.joined)

    def is_due(test: StoredBlindTest) -> bool:
        return test.is_live and test.path not in landed

    done: dict[str, tuple[BlindTestResult, Finding | None]] = {}
    tests, why = written.tests, None
    try:
        async with context.runner.lock:
            if written.tried_on != context.spec.base and any(map(is_due, tests)):
                tests = await _try_on_base(context, task, written, is_due)
            if due := list(filter(is_due, tests)):
                summary = f"Running {counted(len(due), 'blind test')} on the work"
                await context.progress.emit("check", summary, MAX_SECONDS)
                with context.runner.budget.limit(MAX_SECONDS):
                    async with context.copy_of_work(trials.check_of(due[0])) as (root, env):
                        copy = TrialCopy(context.runner, root, env, written.files)
                        for test in due:
                            done[test.id] = await _try_on_work(context, copy, test)
    except OutOfTime:
        why = f"they need more than {MAX_SECONDS // 60} minutes"
    except Refusal as refusal:
        why = f"no copy can be set up: {headline(refusal.message, 200).rstrip('.')}"
    results = [done[test.id][0] if test.id in done else BlindTestResult(test) for test in tests]
    findings = [finding for _, finding in done.values() if finding]
    if left := [test.id for test in tests if is_due(test) and test.id not in done]:
        results = [each.now("untried") if each.test.id in left else each for each in results]
        message = f"{counted(len(left), 'blind test')} did not run: {why}."
        findings.append(note("blindTestsNotRun", message))
    present = await context.workdir.snapshots.object_ids(context.tree, written.joined)
    results = [outcomes.after_joining(each, written, present) for each in results]
    return Evidence(waivable=findings, blind_tests=results)


async def _await_author(context: Context, task: Task) -> BlindTests | None:
    if blind_tests.are_awaited(await context.tasks.get(task.id)):
        await context.progress.emit("waiting", "Waiting for the second agent's blind tests")
    ready = await context.tasks.until(task.id, lambda now: not blind_tests.are_awaited(now))
    return blind_tests.current(ready)


async def _try_on_base(
    context: Context, task: Task, written: BlindTests, is_due: Callable[[StoredBlindTest], bool]
) -> list[StoredBlindTest]:
    base, first = context.spec.base, next(filter(is_due, written.tests))
    await context.progress.emit("check", "Trying the blind tests on the base", MAX_SECONDS)
    with context.runner.budget.limit(MAX_SECONDS):
        async with context.copy_of_base(trials.check_of(first)) as (root, env):
            copy = TrialCopy(context.runner, root, env, written.files)
            tests = [
                await trials.try_on_base(copy, task, test) if is_due(test) else test
                for test in written.tests
            ]
    await context.tasks.change(task.id, partial(blind_tests.record_trial, base=base, tests=tests))
    return tests


async def _try_on_work(
    context: Context, copy: TrialCopy, test: StoredBlindTest
) -> tuple[BlindTestResult, Finding | None]:
    def now(**update: object) -> StoredBlindTest:
        return test.model_copy(update={"reason": None, **update})

    trial, text = await copy.run_alone(test), copy.files[test.path]
    source = await asyncio.to_thread(trials.source_of, test, text)
    if not test.ran_on_base and not await copy.reaches(trial):
        return BlindTestResult(now(state="dropped", reason=trials.DOES_NOT_RUN)), None
    if trial.ending == "passed":
        proves = bool(test.fails_on_base and trial.result.tests) and await _asserts(
            context, test, source
        )
        return BlindTestResult(now(state="passed"), text, proves), None
    # It may need a part of its file that was cut out.
    if source != text and trial.ending == "failed" and trial.result.status != "timedOut":
        with suppress(OutOfTime):
            if (await copy.run_as_written(test)).ending == "passed":
                return BlindTestResult(now(state="passed"), text), None
    failed = now(state="failed", is_shown=True, dispute=_dispute(context, test))
    redact, has_reviewer = Redactor(context.workdir.env), bool(context.spec.options.reviewer)
    shown = failed.model_copy(update={"command": redact(test.command)})
    finding = outcomes.finding(
        shown, redact(source), trial.account(outcomes.MAX_OUTPUT_CHARS), has_reviewer=has_reviewer
    )
    return BlindTestResult(failed), finding


async def _asserts(context: Context, test: StoredBlindTest, source: str) -> bool:
    """Whether it holds behaviour to something, and does not just look for a name or a line."""
    file = parse_file(test.path, source.encode())
    if not file or not any(each.can_fail for each in sources.declared(file, test.name)):
        return False
    new_names = (await context.probes.changed_code()).new_names
    changed = [path for path, role in context.change_set.roles.items() if role != "test"]
    code = tests_of(test.path, source.encode())
    return not any(each.inspects_code(new_names, changed) for each in code)


def _dispute(context: Context, test: StoredBlindTest) -> str | None:
    """Returns what the worker last said against the test."""
    task = context.spec.task
    assert task
    reports = [task.report, *(node.report for node in reversed(task.nodes))]
    said = (blind_tests.disputes(task, report).get(test.id) for report in reports)
    return next(filter(None, said), test.dispute)
