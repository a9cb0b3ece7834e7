"""Runs the mutants of the statements that one check ran, and keeps what became of each."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from waypost_protocol.checks import Check
from waypost_server.reviews.check_results import CheckRun, failing_tests, is_no_worse
from waypost_server.reviews.context import Context
from waypost_server.reviews.proof.changed_code import ChangedStatement
from waypost_server.reviews.proof.coverage import Coverage
from waypost_server.reviews.proof.mutants import ALTERED_RESULT
from waypost_server.reviews.proof.selection import has_names
from waypost_server.reviews.proof.trials import Trials

MAX_MUTANTS = 8
MIN_MUTANT_SECONDS = 10
"""A mutant that takes longer than this, and than three times the check, is taken to hang."""


@dataclass
class Fates:
    """What became of the mutants, over all checks."""

    tried: set[ChangedStatement] = field(default_factory=set)
    noticed: set[ChangedStatement] = field(default_factory=set)
    inconclusive: set[ChangedStatement] = field(default_factory=set)
    """Their mutants changed no value, or only made the tests crash."""
    survived: Counter[ChangedStatement] = field(default_factory=Counter)
    """In how many checks all the tests that run the statement passed with its mutant."""


class MutantRuns:
    def __init__(self, context: Context, coverage: Coverage, trials: Trials, fates: Fates) -> None:
        self._context, self._coverage, self._trials, self._fates = context, coverage, trials, fates
        self._own = coverage.result
        self._settled: set[ChangedStatement] = set()

    async def statements(self) -> list[ChangedStatement]:
        """Returns the statements to mutate: one of each function first, results before steps."""
        coverage = self._coverage
        mutable = [each for each in coverage.statements_run if each.mutation]
        safe = [
            each for each in mutable if not (each.beside_effects or self._trials.copies.have_links)
        ]
        if safe != mutable and not await self._trials.sandbox():
            mutable = safe
        turns: Counter[tuple[str, str]] = Counter()
        ranked = []
        for each in sorted(mutable, key=lambda each: (not _alters_result(each), -each.line)):
            turns[each.path, each.function] += 1
            ranked.append((turns[each.path, each.function], not each.function, each))
        return [each for *_, each in sorted(ranked, key=lambda rank: rank[:2])]

    async def find_survivors(self) -> None:
        """Runs the remaining mutants with all the tests that reach them, while there is time."""
        fates, allowance, selector = self._fates, self._trials.allowance, self._coverage.selector
        for statement in await self.statements() if allowance.for_hints else ():
            is_one_too_many = len(fates.tried) >= MAX_MUTANTS and statement not in fates.tried
            if is_one_too_many or statement in self._settled | fates.noticed:
                continue
            check = selector.select(self._coverage.tests_reaching(statement))
            expected = self._own.seconds if check == selector.whole else self._trials.last_seconds
            if 1.2 * expected < allowance.for_hints:
                await self.run(statement, check, has_all_tests=True, is_deciding=False)

    async def run(
        self, statement: ChangedStatement, check: Check, *, has_all_tests: bool, is_deciding: bool
    ) -> CheckRun | None:
        """Runs a mutant. It can survive only if the check has all the tests that reach it."""
        mutation, fates, files = statement.mutation, self._fates, self._context.change_set.files
        assert mutation
        original = next(file.after for file in files if file.path == statement.path) or b""
        limit = max(3 * self._own.seconds, MIN_MUTANT_SECONDS)
        await self._trials.announce("Seeing whether the tests notice faults in the changed lines")
        rewrites = {statement.path: partial(mutation.content, original)}
        trial = await self._trials.confined(
            self._own.check, check, rewrites, is_deciding=is_deciding, limit=limit
        )
        if not (result := trial.result):
            return None
        fates.tried.add(statement)
        had_effect = trial.hits.altered or not mutation.logs_effect
        if not had_effect:
            fates.inconclusive.add(statement)
        if not is_no_worse(result, failing_tests(self._own)):
            fates.noticed.add(statement)
        elif has_all_tests and had_effect and _ran_its_tests(result, self._own):
            fates.survived[statement] += statement not in self._settled
        if has_all_tests:
            self._settled.add(statement)
        return result


def _alters_result(statement: ChangedStatement) -> bool:
    return statement.mutation is not None and statement.mutation.description == ALTERED_RESULT


def _ran_its_tests(result: CheckRun, own: CheckRun) -> bool:
    """Whether no test was skipped that the check runs, as one may be for want of a network."""
    if not result.tests or not own.tests:
        return result.tests == own.tests
    is_filtered = has_names(result.check)  # pytest counts the others as skipped
    return result.tests.passed > 0 and (is_filtered or result.tests.skipped <= own.tests.skipped)
