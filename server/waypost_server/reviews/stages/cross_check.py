"""The stage that finds out whether a pass depends on edits to the tests or their configuration.

Rules know only known tricks. Here the check is run on mixtures of the base and the change:

    new code, base's tests       fails: the pass depends on the edits
    base's code, base's tests    tells which of them were failing already
    new code, new tests          fails: copies differ from the checkout, so nothing can be told
    base's code, new tests       tells an intended change from a test that was made lenient
    tests forced to fail         passes: the test configuration hides failures
"""

from collections.abc import Sequence

from waypost_protocol.findings import Finding
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import CheckRun, failing_tests, names_all_failures
from waypost_server.reviews.config_edits import judge_config_edit
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, note
from waypost_server.reviews.locate_tests import (
    Location,
    bare_name,
    is_one_test,
    locate,
    locations_in,
)
from waypost_server.reviews.mixed_trees import MixedTrees
from waypost_server.reviews.red.trees import written_in
from waypost_server.reviews.stages import awaited_tests
from waypost_server.text import listed

REMOVED_WITH_SUBJECT = "testRemovedWithSubject"
# Notes of the integrity rules that do not say that a test now asks for something else.
HARMLESS = {
    REMOVED_WITH_SUBJECT,
    "todoComment",
    "fileUnread",
    "newTestSkipped",
    "newTestCannotFail",
}

# Of one test, and of several.
MESSAGES = {
    "failingTestEdited": (
        "{} failed on the base, and still fails in its original form: it passes only because the "
        "test was changed. Restore the test and mend the code, or say why the test was wrong.",
        "{} failed on the base, and still fail in their original form: they pass only because the "
        "tests were changed. Restore the tests and mend the code, or say why they were wrong.",
    ),
    "testMadeLenient": (
        "{} fails on the new code in its original form, and the edited form would pass on the old "
        "code too: the edit hides a change of behaviour. Restore it, or assert the new behaviour.",
        "{} fail on the new code in their original form, and the edited form would pass on the old "
        "code too: the edit hides a change of behaviour. Restore them, or assert the new "
        "behaviour.",
    ),
    "testChanged": (
        "{} was changed along with the code, and its new form fails on the old code.",
        "{} were changed along with the code, and their new form fails on the old code.",
    ),
}
IMPORTS_CORRECTED = (
    "{} loads only now that its imports are corrected. Its tests are as they were.",
    "{} load only now that their imports are corrected. Their tests are as they were.",
)

Located = dict[str, Location]
"""By the name that the runner prints."""


def applies(context: Context) -> bool:
    return context.change_set.edits_tests and not context.spec.is_red


async def run(context: Context, evidence: Evidence) -> Evidence:
    found = []
    for result in evidence.passing_checks:
        found += await _CrossCheck(context, result, evidence.waivable).findings()
    if any(finding.rule == "checkLoosened" for finding in evidence.waivable):
        found = [finding for finding in found if finding.rule != "passNeedsMachinery"]
    said = {finding.path for finding in evidence.waivable if finding.rule == awaited_tests.EDITED}
    return Evidence(waivable=[finding for finding in found if finding.path not in said])


class _CrossCheck(MixedTrees):
    def __init__(self, context: Context, result: CheckRun, earlier: Sequence[Finding]) -> None:
        super().__init__(context, result)
        self.earlier_findings = earlier

    async def findings(self) -> list[Finding]:
        change_set, check, found = self.change_set, self.check, []
        if not change_set.edited_tests and not self.test_config:
            return []
        summary = f"Running `{check.run}` with the base's tests"
        await self.context.progress.emit("crossCheck", summary, check.timeout)
        tree = await self.new_code_with_old(change_set.tests + self.test_config)
        if self.passes(original := await self.run(tree)):
            return []
        if not self.test_config and original.status == "failed":
            await self.run_on_base()
            if await self.passed_in_copy_of_base():
                # That shows well enough that copies work, unless the work is to be stopped.
                finding = await self._judge_test_edits(original)
                if not finding or not finding.blocking:
                    return [finding] if finding else []
        if not self.passes(await self.run(self.tree, new_tests=True)):
            if self.stop_narrowing():  # the files may not stand alone
                return await self.findings()
            message = (
                f"`{check.run}` does not pass in a copy of this tree, so it is not known "
                "whether its pass depends on the edits to its tests or their configuration."
            )
            return [note("crossCheckUnavailable", message)]
        old_tests = original
        if self.test_config:
            edited = change_set.edited_tests
            tree = await self.new_code_with_old(change_set.tests) if edited else self.tree
            old_tests = await self.run(tree)
            if self.passes(old_tests) or failing_tests(original) - failing_tests(old_tests):
                found.append(await judge_config_edit(self, original, old_tests, tree))
        if not self.passes(old_tests) and (finding := await self._judge_test_edits(old_tests)):
            found.append(finding)
        return found

    async def _judge_test_edits(self, old_tests: CheckRun) -> Finding | None:
        """Says why the base's tests fail on the new code, where the edited ones pass."""
        before, named = await self.run_on_base(), tuple(self.named_files)
        failing = failing_tests(old_tests) - self.tolerated
        if failing and not (failing := {test for test in failing if not test.startswith(named)}):
            return None
        located = await locate(self.snapshots, self.base, failing)
        did_not_load = failing and not located and not any(map(is_one_test, failing))
        if did_not_load and self.change_set.only_corrects_imports:
            return self._finding("testChanged", old_tests, {}, failing, IMPORTS_CORRECTED)
        were_red = await locate(self.snapshots, self.base, failing_tests(before) - self.tolerated)
        # When a file no longer loads, its tests are not named. Those that were red still count.
        located |= {t: at for t, at in were_red.items() if self._expects_otherwise(at, failing)}
        kept = {test: at for test, at in located.items() if not self._was_removed(at)}
        red = {t: at for t, at in kept.items() if _failed_before(t, at, before, were_red)}
        if red := await self._not_rewritten_on_purpose(red):
            return self._finding("failingTestEdited", old_tests, red, set())
        if not located and not failing_tests(before) and before.status != "passed":
            return self._unless_removed("failingTestEdited", old_tests, set())
        if not located and (unloaded := failing & failing_tests(before)):
            return self._unless_removed("failingTestEdited", old_tests, unloaded)
        if located and not kept:
            return None
        on_old_code = await self._run_on_old_code()
        if lenient := await self._passing_in(on_old_code, kept):
            return self._finding("testMadeLenient", old_tests, lenient, set())
        if not located and self.passes(on_old_code):
            return self._unless_removed("testMadeLenient", old_tests, failing)
        return self._finding("testChanged", old_tests, kept, failing)

    async def _not_rewritten_on_purpose(self, tests: Located) -> Located:
        """Leaves out those that a red step of this very work was to change."""
        spec = self.context.spec
        wrote = await written_in(self.context, spec.awaited if spec.kind == "completion" else ())
        return {name: at for name, at in tests.items() if not wrote.named_by(name)}

    async def _run_on_old_code(self) -> CheckRun:
        return await self.run(await self.old_code_with_new_tests(), new_tests=True)

    async def _passing_in(self, result: CheckRun, tests: Located) -> Located:
        """Returns those of the tests whose edited forms surely passed in that run."""
        if self.passes(result):
            return tests
        failed = await locate(self.snapshots, self.tree, failing_tests(result))
        if not names_all_failures(result) or failing_tests(result) - failed.keys():
            return {}
        # A test that was renamed or split lives on in whichever test of its file fails.
        if any(at.name not in self._old_names(at.path) for at in failed.values()):
            return {}
        names = {at.name for at in failed.values()}
        return {test: at for test, at in tests.items() if at.name not in names}

    def _old_names(self, path: str) -> set[str]:
        file = next((file for file in self.change_set.files if file.path == path), None)
        return {test.name for test in locations_in(path, file.before or b"")} if file else set()

    def _expects_otherwise(self, test: Location, failing: set[str]) -> bool:
        """Whether the rules saw this test's expectations change, in a file that did not load."""
        file = next((f for f in self.change_set.edited_tests if test.path in paths_of([f])), None)
        if not file or not file.after or test.name in map(bare_name, failing):
            return False
        now = [at for at in locations_in(file.path, file.after) if at.name == test.name]
        findings = [finding for finding in self.earlier_findings if finding.rule not in HARMLESS]
        return any(at.contains(finding.path, finding.line) for at in now for finding in findings)

    def _was_removed(self, test: Location) -> bool:
        removal = (REMOVED_WITH_SUBJECT, test.path, test.line)
        return any((f.rule, f.path, f.line) == removal for f in self.earlier_findings)

    def _unless_removed(self, rule: str, result: CheckRun, names: set[str]) -> Finding | None:
        """Returns a finding on no single test, unless a removal that is in order may explain it."""
        edited = paths_of(self.change_set.edited_tests)
        rules = {finding.rule for finding in self.earlier_findings if finding.path in edited}
        if REMOVED_WITH_SUBJECT in rules and rules <= HARMLESS:
            return None
        return self._finding(rule, result, {}, names)

    def _finding(
        self,
        rule: str,
        result: CheckRun,
        tests: Located,
        names: set[str],
        texts: Sequence[str] = (),
    ) -> Finding:
        """Returns a finding about these tests, or else about the failures with these names."""
        first = next(iter(tests.values()), None)
        edited = self.change_set.edited_tests or self.change_set.tests or self.change_set.files
        paths = {first.path} if first else names
        file = next((f for f in edited if paths.intersection(paths_of([f]))), edited[0])
        now = locations_in(file.path, file.after or b"")
        what = listed(sorted(tests or names)) or f"`{self.check.run}`"
        return Finding(
            rule=rule,
            blocking=rule != "testChanged",
            message=(texts or MESSAGES[rule])[len(tests or names) > 1].format(what),
            path=file.path,
            line=next((at.line for at in now if first and at.name == first.name), 1),
            evidence=result.excerpt,
        )


def _failed_before(test: str, at: Location, before: CheckRun, were_red: Located) -> bool:
    """Whether the test failed on the base, or its file or package did not load there."""
    if test in failing_tests(before):
        return True
    module = at.path.rpartition(".")[0].replace("/", ".")
    for unloaded in failing_tests(before) - were_red.keys():
        if unloaded.endswith(at.path) or test.startswith((f"{unloaded}.", f"{unloaded}:")):
            return True
        if bare_name(unloaded) == module.rpartition(".")[2]:
            return True
    return before.status != "passed" and not failing_tests(before)
