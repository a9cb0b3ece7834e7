"""The stage that finds out what the checks show about the change, beyond that they pass.

    which changed statements ran     probes, in the check's own run or in a copy
    which tests need the change      the tests that reach it, run on the base
    whether they notice a fault      a few mutants of the changed lines

It takes the repository's check lock only for runs outside the sandbox, and never for a mutant.
"""

import hashlib
from contextlib import AsyncExitStack

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.findings import Finding
from waypost_protocol.proofs import Proof
from waypost_server import runners
from waypost_server.redaction import Redactor
from waypost_server.reviews.blind import outcomes
from waypost_server.reviews.check_cache import cache_key
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, note
from waypost_server.reviews.proof import levels
from waypost_server.reviews.proof.allowance import Allowance, without_compiling
from waypost_server.reviews.proof.changed_code import ChangedCode
from waypost_server.reviews.proof.copies import Copies
from waypost_server.reviews.proof.coverage import Coverage, complete
from waypost_server.reviews.proof.search import Search, Shown
from waypost_server.reviews.proof.trials import Trials
from waypost_server.store import Record
from waypost_server.text import headline, listed
from waypost_server.workspace.git import GitError

MAX_CAUSE_CHARS = 200
IDLE_TESTS = "The new tests pass on the old code too, so they do not show that it changed."


class _Measured(BaseModel):
    proof: Proof
    notes: list[Finding] = []


def applies(context: Context) -> bool:
    return context.spec.options.measure_proof and not context.spec.is_red


async def run(context: Context, evidence: Evidence) -> Evidence:
    results = [each for each in evidence.checks if each.status == "passed" or each.tolerated]
    if evidence.has_hard_failure:
        return Evidence(proof=levels.unknown("the work was stopped before that"))
    code = await context.probes.changed_code()
    if not results:
        no_code = Proof(level="noCode", summary="No code changed")
        why = "hidden checks are not measured" if evidence.hidden_passes else "no check has passed"
        proof = levels.unknown(why) if code.has_code else no_code
        return Evidence(proof=outcomes.with_proof(proof, evidence.blind_tests))
    store, key = context.workdir.store, _cache_key(context, results)
    known = await store.get("result", key, _Measured) if all(r.reused for r in results) else None
    measured = known or await _measure(context, code, results, evidence)
    if not known and not measured.proof.reason:
        await store.commit(records=[Record("result", key, measured)])
    proof = outcomes.with_proof(measured.proof, evidence.blind_tests)
    return Evidence(waivable=measured.notes, proof=proof)


async def _measure(
    context: Context, code: ChangedCode, results: list[CheckRun], evidence: Evidence
) -> _Measured:
    seconds = sum(_bare_seconds(context, each) for each in evidence.checks)
    is_required = context.spec.options.require is not None
    allowance = Allowance(context.runner.budget, context.began, seconds, is_required=is_required)
    # Checks with named tests come first, since only those can prove anything.
    testing = [r for r in results if r.tests or runners.may_run_tests(r.check.run)]
    testing.sort(key=lambda result: (not result.tests, result.seconds))
    shown, coverages = Shown(), [Coverage.in_place(context, code, each) for each in testing]
    try:
        async with AsyncExitStack() as clean_up:
            trials = Trials(context, allowance, await Copies.of_workdir(context), clean_up)
            await _run_in_copies(context, coverages, trials, shown)
    except (Refusal, GitError, OSError) as error:  # what was shown so far stands
        cause = headline(Redactor(context.workdir.env)(str(error)), MAX_CAUSE_CHARS)
        shown.obstacle = f"no copy can be made: {cause.rstrip('.')}"
    notes = _tests_that_never_ran(code, coverages)
    if shown.new_tests_pass_on_base and not shown.proving and not context.change_set.edits_tests:
        notes.append(note("newTestsPassOnBase", IDLE_TESTS, path=code.tests[0].path))
    return _Measured(proof=levels.conclude(code, coverages, shown), notes=notes)


def _bare_seconds(context: Context, result: CheckRun) -> float:
    was_compiled = "go" in context.probes.hits(result.check).watched
    return without_compiling(result.seconds) if was_compiled else result.seconds


async def _run_in_copies(
    context: Context, coverages: list[Coverage], trials: Trials, shown: Shown
) -> None:
    for coverage in coverages:
        await complete(context, coverage, trials)
    searches = [Search(context, each, trials, shown) for each in coverages if each.code.has_code]
    for search in searches:
        if not shown.proving:
            await search.find_proof()
    shown.obstacle = levels.OUT_OF_TIME if trials.was_cut_short else shown.obstacle
    trials.allowance.begin_hints()
    for search in searches:
        await search.mutants.find_survivors()


def _tests_that_never_ran(code: ChangedCode, coverages: list[Coverage]) -> list[Finding]:
    if not coverages or any(each.gap for each in coverages):
        return []
    probed = (test for test in code.test_probes if not test.is_skipped)
    if not (tests := [test for test in probed if not any(c.ran_test(test) for c in coverages)]):
        return []
    message = f"No check ran {listed([test.name for test in tests], 3)}, which the change "
    message += "adds or edits."
    return [note("editedTestsNotRun", message, path=tests[0].path, line=tests[0].line)]


def _cache_key(context: Context, results: list[CheckRun]) -> str:
    keys = [cache_key(context.workdir, result.check, context.tree) for result in results]
    return f"proof {hashlib.sha256(repr([context.spec.base, keys]).encode()).hexdigest()}"
