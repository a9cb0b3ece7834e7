"""Finds out which changed statements and tests one check runs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Self

from waypost_server.reviews.check_results import (
    CheckRun,
    count_tests_run,
    describe_result,
    failing_tests,
)
from waypost_server.reviews.context import Context
from waypost_server.reviews.integrity.file_roles import is_test_name, subject_stem
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.proof.changed_code import ChangedCode, ChangedStatement
from waypost_server.reviews.proof.declared_tests import TestCode
from waypost_server.reviews.proof.hits import ANY_TEST, Hits
from waypost_server.reviews.proof.selection import Selector
from waypost_server.reviews.proof.trials import Trial, Trials

MAX_FILES_SOUGHT = 5
MAX_MENTIONS = 200
NOT_SEEN = "the tests ran without probes"
NO_TIME_TO_PROBE = "there was no time to run the tests again"
MAY_BE_A_LINTER = "if it also lints or checks formatting, give the tests a check of their own"


@dataclass
class Coverage:
    """What one check runs of the change."""

    code: ChangedCode
    result: CheckRun
    selector: Selector
    hits: Hits
    gap: str | None = None
    """Why a statement that was not hit may have run all the same."""
    passes_in_copy: bool = False
    """Whether the whole check is known to go as well in a copy."""

    @classmethod
    def in_place(cls, context: Context, code: ChangedCode, result: CheckRun) -> Self:
        """Returns what the check's own run hit."""
        runner = result.tests.runner if result.tests else ""
        selector = Selector(result.check, runner, context.workdir.root)
        coverage = cls(code, result, selector, context.probes.hits(result.check))
        coverage.gap = NOT_SEEN if _doubtful_files(coverage)[0] else None
        return coverage

    @property
    def statements_run(self) -> list[ChangedStatement]:
        """With the stand-ins or, if nothing else ran, the redefinitions."""
        ran = list(filter(self.ran, (*self.code.statements, *self.code.stand_ins)))
        return ran or list(filter(self.ran, self.code.redefinitions))

    def ran(self, statement: ChangedStatement) -> bool:
        return statement.probe in self.hits.tests

    def ran_test(self, test: TestCode) -> bool:
        """Whether it began, and is not known to have skipped itself."""
        if outcomes := self._outcomes_by_name.get(test.name):
            return outcomes != {"skipped"}
        return self.code.test_probes.get(test) in self.hits.tests or bool(self.ids_of(test))

    @cached_property
    def _outcomes_by_name(self) -> dict[str, set[str]]:
        by_name: dict[str, set[str]] = {}
        for test, outcome in self.result.outcomes.items():
            by_name.setdefault(bare_name(test), set()).add(outcome)
        return by_name

    def ids_of(self, test: TestCode) -> set[str]:
        """Returns the ids under which pytest ran it, whose paths start at pytest's root."""
        named = (id for id in self.hits.pytest_tests if id.endswith(f"::{test.name}"))
        return {id for id in named if f"/{test.path}".endswith(f"/{id.partition('::')[0]}")}

    def as_selected(self, test: TestCode) -> str:
        is_named = self.ids_of(test) or test.path.endswith(".go")
        return f"{test.path}::{test.name}" if is_named else test.path

    def tests_reaching(self, *statements: ChangedStatement) -> set[str]:
        """Returns the tests that run these statements. Any may need one that runs on import."""
        ran = [each for each in statements if self.ran(each)]
        tests = {test for each in ran for test in self.hits.tests[each.probe or 0]}
        on_import = any(not each.function and each.path.endswith(".py") for each in ran)
        return tests | {ANY_TEST} if on_import or self.gap else tests


async def complete(context: Context, coverage: Coverage, trials: Trials) -> None:
    """Runs the check with probes in a copy, if its own run has left doubt."""
    code, result, selector = coverage.code, coverage.result, coverage.selector
    unseen, unloaded = _doubtful_files(coverage)
    # A Python that a test starts with its own PYTHONPATH, or runpy, loads a file without probes.
    unloaded |= any(each.path.endswith(".py") for each in code.statements)
    can_run_all = result.seconds < trials.allowance.for_deciding
    if not unseen and not (unloaded and not coverage.statements_run and can_run_all):
        return
    await trials.announce("Finding out which changed statements the tests run")
    rewrites = {path: file.content for path, file in code.probed.items()}
    related = [] if can_run_all else await _related_tests(context, code, selector)
    check = selector.select(related)
    trial = await trials.on_change(result.check, check, rewrites)
    coverage.hits.add(trial.hits)
    if check != selector.whole and not coverage.statements_run:
        # Without its linters and builds, the whole of it may fit after all.
        trial = await trials.on_change(result.check, check := selector.whole, rewrites)
        coverage.hits.add(trial.hits)
    gap = _gap(result, trial) if check == selector.whole else NO_TIME_TO_PROBE
    coverage.gap, coverage.passes_in_copy = gap if unseen else None, not gap


def _doubtful_files(coverage: Coverage) -> tuple[bool, bool]:
    """Returns whether some file may have run without its probes, and whether one never loaded."""
    hits, unseen, unloaded = coverage.hits, False, False
    for path, file in coverage.code.probed.items():
        is_test = path in coverage.code.test_files
        if is_test and all(coverage.ran_test(t) for t in coverage.code.tests if t.path == path):
            continue
        by_pytest = is_test and file.language == "python" and hits.pytest_tests
        if file.load_probe in hits.unprobed and not by_pytest:
            unseen = True
        elif file.load_probe not in hits.tests:
            unseen |= file.language not in hits.watched
            unloaded |= not is_test
    return unseen, unloaded


async def _related_tests(context: Context, code: ChangedCode, selector: Selector) -> list[str]:
    """Returns the changed tests and those named after a changed file, else any that name one."""
    snapshots, stems = context.workdir.snapshots, set(map(subject_stem, code.sources))
    paths = await snapshots.paths(context.tree)
    found = {*code.test_files, *(p for p in paths if is_test_name(p) and subject_stem(p) in stems)}
    for path in [] if found else list(code.sources)[:MAX_FILES_SOUGHT]:
        hits = await snapshots.search(context.tree, PurePosixPath(path).stem, MAX_MENTIONS)
        found |= {hit[0] for hit in hits if context.change_set.role(hit[0]) == "test"}
    return [path for path in sorted(found) if selector.can_select(path)]


def _gap(own: CheckRun, trial: Trial) -> str | None:
    """Says why the run with probes does not stand for the check's own."""
    if not (probed := trial.result):
        return NO_TIME_TO_PROBE
    if own.tests and count_tests_run(own):
        is_alike = failing_tests(probed) <= failing_tests(own)
        is_alike &= count_tests_run(probed) >= count_tests_run(own)
    else:
        is_alike = probed.status == own.status
    if is_alike:
        return None
    gap = f"in a copy with probes, `{own.check.run}` {describe_result(probed)}"
    failed_elsewhere = probed.status == "failed" and own.tests and not failing_tests(probed)
    return f"{gap}; {MAY_BE_A_LINTER}" if failed_elsewhere else gap
