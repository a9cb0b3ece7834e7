"""Searches one check for tests that fail without the change, and that depend on what it does."""

from dataclasses import dataclass, field

from waypost_protocol.checks import Check
from waypost_server.reviews.check_results import (
    CheckRun,
    count_tests_run,
    failing_tests,
    is_no_worse,
)
from waypost_server.reviews.context import Context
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
    lacks_mutants: bool = False
    """A mutant had to decide, and all were inconclusive. A better test may yet help."""


class Search:
    def __init__(self, context: Context, coverage: Coverage, trials: Trials, shown: Shown) -> None:
        self.mutants = MutantRuns(context, coverage, trials, shown.mutants)
        self._context, self._coverage, self._trials, self._shown = context, coverage, trials, shown
        self._own, self._selector = coverage.result, coverage.selector
        self._check = coverage.result.check
        self._controls: dict[tuple[str, bool], CheckRun | None] = {}

    async def find_proof(self) -> None:
        """Tries the base's last run, then the changed tests, then others that run the change."""
        context, coverage = self._context, self._coverage
        tree = await MixedTrees(context, self._own).old_code_with_new_tests()
        baseline = await context.runner.cached_result(self._check, context.spec.base)
        # Unless tests were edited, those that failed in the workdir are the same ones.
        if baseline and not context.change_set.edits_tests:
            await self._prove_from(baseline, in_copy=False)
        if self._shown.proving:
            return
        changed = {coverage.as_selected(t) for t in coverage.code.tests if coverage.ran_test(t)}
        if on_base := await self._changed_tests_on_base(changed, tree):
            await self._prove_from(on_base)
        if self._shown.proving or not (check := self._other_tests(changed, on_base, baseline)):
            return
        if on_base := await self._run_on_base(check, tree):
            await self._prove_from(on_base)

    async def _changed_tests_on_base(self, changed: set[str], tree: str) -> CheckRun | None:
        """Returns the cross-check's run of them, if it made one, or else a new one."""
        shared = self._context.runner.runs_in_copies(self._check, tree)
        if shared and self._trials.copies.are_quick:
            return shared[-1]
        on_base = await self._run_on_base(self._selector.select(changed), tree) if changed else None
        were_skipped = on_base and on_base.tests and not count_tests_run(on_base)
        self._shown.new_tests_pass_on_base |= self._passes(on_base) and not were_skipped
        return on_base

    def _other_tests(
        self, changed: set[str], on_base: CheckRun | None, baseline: CheckRun | None
    ) -> Check | None:
        """Returns what runs the other tests that reach the change, unless that can show nothing."""
        coverage, code = self._coverage, self._coverage.code
        others = coverage.tests_reaching(*coverage.statements_run)
        others |= {ANY_TEST} if code.unmeasured else set()
        if not self._own.tests or selection.runs_all(changed, others):
            return None
        # Edited test data can make an old test fail on a base that passed.
        only_code = all(file.path in code.test_files for file in self._context.change_set.tests)
        if only_code and self._passes(baseline):
            return None
        check = self._selector.select(others)
        was_tried = on_base and on_base.check in (check, self._check, self._selector.whole)
        return None if was_tried or (on_base and failures.load_failures(on_base)) else check

    def _passes(self, result: CheckRun | None) -> bool:
        return result is not None and is_no_worse(result, failing_tests(self._own))

    async def _run_on_base(self, check: Check, tree: str) -> CheckRun | None:
        expected_seconds = self._own.seconds if check == self._selector.whole else 0
        if self._trials.copies.have_links and not await self._trials.sandbox():
            self._shown.obstacle = "with no sandbox, the old code could write to your linked files"
            return None
        return await self._trials.on_tree(
            self._check, check, tree, expected_seconds, confined=self._confines_base
        )

    @property
    def _confines_base(self) -> bool:
        """Whether a new test may count on the change to keep the old code from the user's files."""
        return self._coverage.code.old_code_changes_files or self._trials.copies.have_links

    async def _prove_from(self, on_base: CheckRun, *, in_copy: bool = True) -> None:
        """Adds the tests that this run on the base proves."""
        may_have_run = self._coverage.statements_run or self._coverage.code.unmeasured
        if self._passes(on_base) or not may_have_run:
            return
        found = await read_failures(self._context, self._coverage, on_base)
        check, proving = self._selector.select(found.selection), found.by_behaviour
        if proving and in_copy:
            proving = await self._passing_in_same_copy(proving, check, on_base)
        proving = proving and await self._failing_with_new_data(proving, check)
        self._shown.proving += proving or await self._killers(found, check)

    async def _passing_in_same_copy(
        self, tests: list[str], check: Check, on_base: CheckRun
    ) -> list[str]:
        """Returns those that pass on the change, with no more rights than they had on the base."""
        was_confined = self._confines_base and await self._trials.sandbox()
        if not was_confined and self._passed_in_copy(on_base.check):
            return tests
        passing = await self._passing(tests, check, confined=True)
        if passing or was_confined:
            return passing
        return await self._passing(tests, check, confined=False)

    async def _failing_with_new_data(self, tests: list[str], check: Check) -> list[str]:
        """Returns those that the change's templates, tables and the like do not mend alone."""
        context = self._context
        data = [
            path for path in context.change_set.data if path not in self._coverage.code.unmeasured
        ]
        if not data:
            return tests
        tree = await MixedTrees(context, self._own).old_code_with_new_tests()
        tree = await context.workdir.snapshots.with_files_from(tree, context.tree, data)
        if not (result := await self._run_on_base(check, tree)):
            return []
        failing = set(map(failures.case_name, failing_tests(result)))
        return [test for test in tests if failures.case_name(test) in failing]

    def _passed_in_copy(self, check: Check) -> bool:
        """Whether these tests are known to pass on the change in a copy."""
        runs = self._context.runner.runs_in_copies(self._check, self._context.tree)
        by_cross_check = any(run.check == check and self._passes(run) for run in runs)
        # A test that is picked out of its file may fail for want of the others.
        return by_cross_check or (self._coverage.passes_in_copy and not selection.has_names(check))

    async def _killers(self, found: BaseFailures, check: Check) -> list[str]:
        """Returns those of the tests whose assertions notice some mutant."""
        reaching = self._coverage.tests_reaching
        if not found.by_name and not found.unloaded:
            return []
        mutable = await self.mutants.statements()
        mutable = [each for each in mutable if selection.may_run(found.selection, reaching(each))]
        if not mutable and self._has_side_effects():
            self._shown.obstacle = "no mutant is safe to run, so the new tests cannot be tried"
        for statement in mutable[:MAX_DECIDING_MUTANTS]:
            has_all = check == self._selector.whole
            has_all |= selection.runs_all(found.selection, reaching(statement))
            result = await self.mutants.run(
                statement, check, has_all_tests=has_all, is_deciding=True
            )
            if not result or self._passes(result):
                continue
            failed = list(filter(found.may_lack_only_a_name, sorted(failing_tests(result))))
            output, sources = await self._context.runner.output(result), self._coverage.code.sources
            killers = [t for t in failed if failures.is_by_assertion(t, output, sources)]
            # The sandbox may be what failed them, and then no other mutant is worth a run.
            passing = await self._passing(killers or failed or [ANY_TEST], check, confined=True)
            if killers or not passing:
                return passing
            self._shown.mutants.inconclusive.add(statement)
        tried = set(mutable[:MAX_DECIDING_MUTANTS])
        self._shown.lacks_mutants |= bool(tried) and tried <= self._shown.mutants.inconclusive
        return []

    def _has_side_effects(self) -> bool:
        ran = self._coverage.statements_run
        return any(
            each.beside_effects or (each.mutation and self._trials.copies.have_links)
            for each in ran
        )

    async def _passing(self, tests: list[str], check: Check, *, confined: bool) -> list[str]:
        """Returns those that pass on the change in a copy, so that the copy was not the cause."""
        control = await self._control(check, confined=confined)
        if not control:
            return []
        failing, counts = set(map(failures.case_name, failing_tests(control))), control.tests
        is_whole = counts and counts.passed and counts.complete
        if not is_whole or failures.load_failures(control):
            tests = [test for test in tests if control.outcomes.get(test) == "passed"]
        passing = [test for test in tests if failures.case_name(test) not in failing]
        if not passing and self._own.tests:
            where = "in the sandbox" if confined and await self._trials.sandbox() else "in a copy"
            self._shown.obstacle = f"the tests that could prove it do not pass {where}"
        return passing

    async def _control(self, check: Check, *, confined: bool) -> CheckRun | None:
        """Returns the result of the change as it is, in the copy."""
        trials = self._trials
        if (key := (check.run, confined)) not in self._controls:
            if confined:
                trial = await trials.confined(self._check, check, {}, is_deciding=True)
            else:
                trial = await trials.on_change(self._check, check, {})
            self._controls[key] = trial.result
        return self._controls[key]
