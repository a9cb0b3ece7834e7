"""The stage for tests that come first: they fail in their step, stay as they are, and pass at last.

`reviews/red/` has said by now which failures of the checks are expected.
"""

from collections.abc import Sequence
from functools import partial

from waypost_protocol.findings import Finding
from waypost_server.reviews import passing_tests
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.passing_tests import Declared
from waypost_server.reviews.red import trees
from waypost_server.reviews.red.load_errors import failures
from waypost_server.reviews.red.written_tests import (
    Fate,
    Followed,
    Written,
    follow,
    is_in,
    is_meant,
)
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.text import listed
from waypost_server.workspace.cpu_offload import offload

EDITED = "awaitedTestEdited"
NOT_GREEN = "awaitedTestNotPassed"
NOT_RED = "nothingFails"
MAX_FINDINGS = 20
TO_THE_AGENT = " and has to stay as it is. Restore it and mend the code, or say why it is wrong."
AFTER_A_NOTE = ". Keep that edit only if the user has asked for it."
HAPPENED: dict[Fate, str] = {
    "edited": "was edited",
    "skipped": "is now skipped or expected to fail",
    "gone": "was removed, renamed or moved",
}


def applies(context: Context) -> bool:
    return context.spec.is_red or bool(context.spec.awaited)


async def run(context: Context, evidence: Evidence) -> Evidence:
    spec, findings = context.spec, []
    if spec.is_red and not evidence.has_hard_failure:
        findings += await _nothing_fails(context, evidence.checks)
    if not spec.awaited:
        return Evidence(findings)
    followed = await _follow(context, await trees.written_in(context, spec.awaited))
    if spec.is_final and not evidence.has_hard_failure:
        kept = [each.test for each in followed if each.test and each.fate == "kept"]
        findings += await _not_green(context, evidence.checks, kept)
    edits = [_edited(spec, each) for each in followed if each.fate != "kept"]
    return Evidence(findings[:MAX_FINDINGS], waivable=edits[:MAX_FINDINGS])


def question(spec: ReviewSpec, findings: Sequence[Finding], evidence: Evidence) -> str | None:
    """Returns what to ask the person about edits to these tests, if the agent is not to be told.

    That is when it was told before, or may only have done as the person said.
    """
    edits = [each for each in findings if each.rule == EDITED and each.blocking]
    if not edits or not spec.task or evidence.has_hard_failure:
        return None
    if _has_person_spoken(spec):
        why = "Is that what you asked for?"
    elif any(each.id in evidence.raised_before for each in edits):
        why = "The agent was told so, and has kept the edit."
    else:
        return None
    others = sum(each.blocking for each in findings) - 1
    what = edits[0].message.removesuffix(_advice(spec)) + f" (and {others} more)" * (others > 0)
    again = f'`waypost tell "..." --task {spec.task.id} --step {spec.awaited[-1].step}`'
    return f"{what}. {why} {again} has the tests written again."


async def _nothing_fails(context: Context, results: Sequence[CheckRun]) -> list[Finding]:
    spec = context.spec
    if not results:
        advice = "`waypost task edit --check CMD` gives it one."
        message = f"This step is to add failing tests, and the task has no check. {advice}"
        raise ReviewFault(message, "setup")
    # A step that is done again may find the code for its tests already there.
    if spec.reopened or any(result.expected_failures is not None for result in results):
        return []
    wrote = await trees.written_between(context, spec.base, context.tree)
    message = "This step is to add failing tests, and "
    if not wrote.paths:
        return [blocker(NOT_RED, f"{message}it adds or changes no test that runs.")]
    checks = listed([f"`{result.check.run}`" for result in results if result.status != "notNeeded"])
    message += (
        f"none of its tests fails in {checks}. Assert what the code does not do yet, in a test "
        "that the checks run, and leave the code to a later step."
    )
    return [blocker(NOT_RED, message, path=wrote.paths[0])]


async def _follow(context: Context, wrote: Written) -> list[Followed]:
    spec, read = context.spec, context.workdir.snapshots.read
    accepted = [await read(spec.accepted_tree or spec.base, wrote.paths)]
    conflicts = spec.combination.conflicts if spec.combination else []
    if spec.combination:
        merged = await read(spec.combination.tree, wrote.paths)
        accepted.append(merged | {p: text for p, text in accepted[0].items() if p in conflicts})
        # Where both sides have a test in a file that conflicts, the target had a hand in it.
        theirs = await read(spec.combination.onto.tree, [p for p in wrote.paths if p in conflicts])
        wrote = await offload(partial(wrote.without, theirs), sum(map(len, theirs.values())))
    now = await read(context.tree, wrote.paths)
    size = sum(len(content) for files in (*accepted, now) for content in files.values())
    return await offload(partial(follow, wrote, accepted, now, conflicts), size)


def _has_person_spoken(spec: ReviewSpec) -> bool:
    return any(attempt.person_spoke for attempt in spec.awaited)


def _advice(spec: ReviewSpec) -> str:
    return AFTER_A_NOTE if _has_person_spoken(spec) else TO_THE_AGENT


def _edited(spec: ReviewSpec, each: Followed) -> Finding:
    what = f"Test `{each.test.name}`" if each.test else "A test in this file"
    message = f"{what} {HAPPENED[each.fate]}, though it was written first{_advice(spec)}"
    return blocker(EDITED, message, path=each.path, line=each.test.line if each.test else None)


async def _not_green(
    context: Context, results: Sequence[CheckRun], kept: Sequence[Declared]
) -> list[Finding]:
    """Returns findings on what failed in a red step, and has not run and passed in that check."""
    findings = []
    for result in results:
        run = result.check.run
        recorded = [each.failed[run] for each in context.spec.awaited if run in each.failed]
        names = {name for each in recorded for name in each}
        due = [test for test in kept if any(_failed_as(test, name) for name in names)]
        failing = failures(result)
        red = [n for n in failing if n in names or any(is_meant(test, n) for test in due)]
        if red or (recorded and result.status != "passed" and not failing):
            what = listed(sorted(red)) or f"`{run}`"
            message = f"The tests that were written first have to pass, and {what} failed."
            findings.append(blocker(NOT_GREEN, message, evidence=result.excerpt))
            continue
        for test in await _not_run(context, result, due):
            message = f"Test `{test.name}` has to pass, and `{run}` skips it or no longer runs it."
            findings.append(blocker(NOT_GREEN, message, path=test.path, line=test.line))
    return findings


def _failed_as(test: Declared, failure: str) -> bool:
    """Whether the failure is its own, or that of its file, unless it may not be meant to run."""
    return is_meant(test, failure) or (is_in(test, failure) and not test.may_skip)


async def _not_run(context: Context, result: CheckRun, due: Sequence[Declared]) -> list[Declared]:
    def ended(test: Declared) -> set[str]:
        return {outcome for name, outcome in result.outcomes.items() if is_meant(test, name)}

    unseen = [test for test in due if "passed" not in ended(test)]
    if not unseen or passing_tests.names_all_passes(result):
        return unseen
    found = await passing_tests.find(context, result, unseen)
    return [test for test, outcomes in found.items() if "passed" not in outcomes.values()]
