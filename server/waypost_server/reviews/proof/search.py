"""Searches one check for tests that fail without the change, and that depend on what it does."""

from dataclasses import dataclass, field

from waypost_protocol.checks import Check
from waypost_server.reviews.check_results import CheckRun, failing_tests, is_no_worse
from waypost_server.reviews.context import Context
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.mixed_trees import MixedTrees
from waypost_server.reviews.proof import failures, selection
from waypost_server.reviews.proof.base_failures import BaseFailures, read_failures
from waypost_server.reviews.proof.coverage import Coverage
from waypost_server.reviews.proof.hits import ANY_TEST
from waypost_server.reviews.proof.mutant_runs import Fates, MutantRuns
from waypost_server.reviews.proof.trials import Trials

MAX_DECIDING_MUTANTS = 6


@dataclass
class Shown:
    """What the runs have shown so far, over all checks."""

    proving: list[str] = field(default_factory=list)
    mutants: Fates = field(default_factory=Fates)
    obstacle: str | None = None
    """Why tests that fail on the base could not be confirmed."""
    new_tests_pass_on_base: bool = False


class Search:
    def __init__(self, context: Context, coverage: Coverage, trials: Trials, shown: Shown) -> None:
        self.mutants = MutantRuns(context, coverage, trials, shown.mutants)
        self._context, self._coverage, self._trials, self._shown = context, coverage, trials, shown
        self._own, self._selector = coverage.result, coverage.selector
        self._check = coverage.result.check
        self._controls: dict[tuple[str, bool], CheckRun | None] = {}
        self._base_loads = True

    async def find_proof(self) -> None:
        """Tries the changed tests on the base, and then the others that run the change."""
        context, coverage, code = self._context, self._coverage, self._coverage.code
        tree = await MixedTrees(context, self._own).old_code_with_new_tests()
        baseline = await context.runner.cached_result(self._check, context.spec.base)
        # Tests that were not edited are the same as in the last run of the base, in the workdir.
        is_of_use = not context.change_set.edits_tests
        if baseline and is_of_use and await self._prove_from(baseline, in_copy=False):
            return
        changed = {coverage.as_selected(test) for test in code.tests if coverage.ran_test(test)}
        on_base = await self._shared_run(tree)
        if changed and not on_base:
            on_base = await self._run_on_base(self._selector.select(changed), tree)
            self._shown.new_tests_pass_on_base |= self._passes(on_base)
        if on_base and await self._prove_from(on_base):
            return
        others = coverage.tests_reaching(*coverage.statements_run)
        others |= {ANY_TEST} if code.unmeasured else set()
        check = self._selector.select(others)
        was_tried = on_base and on_base.check in (check, self._check, self._selector.whole)
        if selection.runs_all(changed, others) or was_tried or not self._own.tests:
            return
        # Edited test data can make an old test fail on a base that passed.
        only_code = all(file.path in code.test_files for file in context.change_set.tests)
        if (self._passes(baseline) and only_code) or not self._base_loads:
            return
        if on_base := await self._run_on_base(check, tree):
            await self._prove_from(on_base)

    @property
    def _seconds_left(self) -> float:
        return self._trials.allowance.for_deciding

    def _passes(self, result: CheckRun | None) -> bool:
        return result is not None and is_no_worse(result, failing_tests(self._own))

    async def _shared_run(self, tree: str) -> CheckRun | None:
        """Returns the cross-check's run of the new tests on the old code, if it made one."""
        runs = self._context.runner.runs_in_copies(self._check, tree)
        return runs[-1] if runs and await self._context.has_quick_copies() else None

    async def _run_on_base(self, check: Check, tree: str) -> CheckRun | None:
        if check == self._selector.whole and self._own.seconds > self._seconds_left:
            self._trials.was_cut_short = True
            return None
        await self._trials.announce("Running the tests without the change")
        return await self._trials.on_tree(self._check, check, tree)

    async def _prove_from(self, on_base: CheckRun, *, in_copy: bool = True) -> bool:
        """Adds the tests that this run on the base proves, and returns whether there are any."""
        if self._passes(on_base):
            return False
        if not self._coverage.statements_run and not self._coverage.code.unmeasured:
            return False
        found = await read_failures(self._context, self._coverage, on_base)
        self._base_loads &= not (in_copy and found.has_load_failures)
        check, proving = self._selector.select(found.selection), found.by_behaviour
        if proving and in_copy and not self._passed_in_copy(on_base.check):
            confined = await self._passing(proving, check, confined=True)
            proving = confined or await self._passing(proving, check, confined=False)
        self._shown.proving += proving or await self._killers(found, check)
        return bool(self._shown.proving)

    def _passed_in_copy(self, check: Check) -> bool:
        """Whether these tests are known to pass on the change in a copy."""
        runs = self._context.runner.runs_in_copies(self._check, self._context.tree)
        by_cross_check = any(run.check == check and self._passes(run) for run in runs)
        # A test that is picked out of its file may fail for want of the others.
        return by_cross_check or (self._coverage.passes_in_copy and not selection.has_names(check))

    async def _killers(self, found: BaseFailures, check: Check) -> list[str]:
        """Returns those of the tests whose assertions notice some mutant."""
        reaching = self._coverage.tests_reaching
        mutable = await self.mutants.statements() if found.by_name else []
        mutable = [each for each in mutable if selection.may_run(found.selection, reaching(each))]
        for statement in mutable[:MAX_DECIDING_MUTANTS]:
            has_all = check == self._selector.whole
            has_all |= selection.runs_all(found.selection, reaching(statement))
            result = await self.mutants.run(
                statement, check, self._seconds_left, has_all_tests=has_all
            )
            if not self._seconds_left:
                self._trials.was_cut_short = True
                break
            if not result or self._passes(result):
                continue
            failed = [t for t in sorted(failing_tests(result)) if bare_name(t) in found.by_name]
            output, sources = await self._context.runner.output(result), self._coverage.code.sources
            killers = [t for t in failed if failures.is_by_assertion(t, output, sources)]
            # The sandbox may be what failed them, and then no other mutant is worth a run.
            passing = await self._passing(killers or failed or [ANY_TEST], check, confined=True)
            if killers or not passing:
                return passing
        return []

    async def _passing(self, tests: list[str], check: Check, *, confined: bool) -> list[str]:
        """Returns those that pass on the change in a copy, so that the copy was not the cause."""
        control = await self._control(check, confined=confined)
        if not control:
            return []
        failing, counts = failing_tests(control), control.tests
        is_whole = counts and counts.passed and counts.complete
        if not is_whole or failures.load_failures(control):
            tests = [test for test in tests if control.outcomes.get(test) == "passed"]
        if not (passing := [test for test in tests if test not in failing]):
            where = "in the sandbox" if confined and await self._trials.sandbox() else "in a copy"
            self._shown.obstacle = f"the tests that could prove it do not pass {where}"
        return passing

    async def _control(self, check: Check, *, confined: bool) -> CheckRun | None:
        """Returns the result of the change as it is, in the copy."""
        trials = self._trials
        if (key := (check.run, confined)) not in self._controls:
            if confined:
                trial = await trials.confined(self._check, check, {}, self._seconds_left)
                trials.was_cut_short |= trial.result is None
            else:
                trial = await trials.on_change(self._check, check, {})
            self._controls[key] = trial.result
        return self._controls[key]
