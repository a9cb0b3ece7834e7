"""Judges a check that fails in a red step. The step's tests have to be the only cause.

    new code, new tests       fails, in those tests, or for a name that they lack
    new code, base's tests    fails: the step has broken something, which a load error would hide
    base's code, new tests    passes: the tests fail only because the step has broken the code

The last two are run only if the step changed more than tests, as when it adds stubs.
"""

from dataclasses import dataclass

from waypost_protocol.findings import Finding
from waypost_server import runners
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import CheckRun, describe_result
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import blocker, note
from waypost_server.reviews.locate_tests import locate
from waypost_server.reviews.old_failures import compare
from waypost_server.reviews.red import load_errors, trees
from waypost_server.reviews.red.load_errors import failures, load_failures
from waypost_server.reviews.red.written_tests import Written, holds
from waypost_server.text import listed

BREAKS = "redStepBreaks"
UNLOADED = "redTestsDoNotLoad"


async def judge(context: Context, result: CheckRun) -> tuple[CheckRun, list[Finding]]:
    """Returns the result, with its expected failures if it has any, and the findings."""
    spec = context.spec
    wrote = await trees.written_between(context, spec.base, context.tree)
    wrote = await trees.written_in(context, spec.reopened) + wrote
    before = await context.run_on_base_now(result.check, keep_going=result.kept_going)
    step = _RedStep(context, result, before, wrote, await trees.written_in(context, spec.awaited))
    shown = await step.run_showing_own_tests()
    own = step.own_failures(shown) + await step.undeclared_failures(shown)
    is_red = bool(own) or await step.fails_without_names(shown)
    fault = await step.load_fault(shown, own) or await step.breakage(shown, own, is_red)
    if is_red:  # so that a person can accept the tests over a fault
        result = result.model_copy(update={"expected_failures": sorted(own)})
    if fault or is_red:
        return result, [fault] if fault else []
    return result, [
        note("failedBefore", f"`{result.check.run}` fails, as it did before this step.")
    ]


@dataclass(frozen=True)
class _RedStep:
    context: Context
    result: CheckRun
    before: CheckRun
    wrote: Written
    awaited: Written
    """The tests of earlier red steps."""

    async def run_showing_own_tests(self) -> CheckRun:
        """Returns the result, or one without earlier red tests if their load error ended it."""
        context, result = self.context, self.result
        if self.own_failures(result) or not await self._earlier_tests_hide_others():
            return result
        tree = await trees.without(context, context.tree, context.spec.awaited, self.wrote.paths)
        return await trees.run_on(context, result, tree, "without the tests of earlier steps")

    def own_failures(self, run: CheckRun) -> list[str]:
        unloaded = load_failures(run)
        files = [name for name in unloaded if any(holds(name, p) for p in self.wrote.paths)]
        return files + [name for name in failures(run) - unloaded if self.wrote.named_by(name)]

    async def undeclared_failures(self, run: CheckRun) -> list[str]:
        """Returns the new failures that come from computed names, or from new test data."""
        context = self.context
        new = failures(run) - load_failures(run) - failures(self.before)
        new = {name for name in new if not (self.wrote + self.awaited).named_by(name)}
        if not new or not self.wrote.paths:
            return []
        old = await locate(context.workdir.snapshots, context.spec.base, new)
        has_new_data = any(not path.endswith((".py", ".js", ".ts")) for path in self.wrote.lines)
        return [name for name in new if has_new_data or name not in old]

    async def fails_without_names(self, run: CheckRun) -> bool:
        """Whether a command that names no test fails anew, and the step's tests may be why."""
        if run.status != "failed" or not self.wrote.paths or failures(run):
            return False
        if not runners.may_run_tests(run.check.run):
            return load_errors.lacks_a_name(await self.context.runner.output(run))
        found = compare(run, self.before)
        return self.before.status != "failed" or bool(found.new or found.doubts)

    async def load_fault(self, run: CheckRun, own: list[str]) -> Finding | None:
        """Returns a finding if the tests do not load, and no later step could mend that."""
        output = await self.context.runner.output(run)
        unloaded = sorted(load_failures(run).intersection(own))
        if not self.wrote.paths or (failures(run) and not unloaded):
            return None
        hidden = {test.path for name in unloaded for test in self.wrote.hidden_by(name)}
        # A file of bare assertions fails as a whole, as one that does not load does.
        is_script = unloaded and not hidden
        must_load = load_errors.did_not_load(run, output) and not is_script
        lacks_a_name = load_errors.lacks_a_name(output)
        what = listed(self.wrote.unparsed or sorted(hidden) or self.wrote.paths)
        if load_errors.has_syntax_error(output) or (self.wrote.unparsed and not lacks_a_name):
            message = f"There is a syntax error in {what}. The tests have to run, and then fail."
        elif must_load and not lacks_a_name:
            message = (
                f"The tests in {what} do not load, and not for a name that a later step can add. "
                "They have to run, and then fail."
            )
        else:
            return None
        return blocker(UNLOADED, message, evidence=run.excerpt)

    async def breakage(self, run: CheckRun, own: list[str], is_red: bool) -> Finding | None:
        """Returns a finding if anything fails that the step's tests do not account for."""
        found = compare(run, self.before)
        others = [f.test for f in found.new_tests if f.test not in own]
        others = [name for name in others if not self.awaited.named_by(name)]
        others += self._new_lint(run) if is_red else found.new_others
        if others:
            return _breaks(run, others)
        if not is_red and self.before.status == "passed":
            return blocker("checkFailed", f"`{run.check.run}` {describe_result(run)}.")
        change_set = self.context.change_set
        code = [file for file in change_set.having("source") if file.before != file.after]
        return await self._broken_code(own, is_red) if code or change_set.data else None

    def _new_lint(self, run: CheckRun) -> list[str]:
        passed_before = {c.text for c in run.commands} - {
            c.text for c in self.before.commands if c.state != "passed"
        }
        return [
            f"`{command.text}`"
            for command in run.commands
            if command.is_linter and command.state == "failed" and command.text in passed_before
            if not load_errors.lacks_a_name("\n".join(command.complaints))
        ]

    async def _broken_code(self, own: list[str], is_red: bool) -> Finding | None:
        context, result, spec = self.context, self.result, self.context.spec
        change_set = context.change_set
        tests = [*paths_of(change_set.tests + change_set.test_config), *self.wrote.paths]
        base, tree = spec.base, await trees.with_tests_from(context, context.tree, spec.base, tests)
        if await self._earlier_tests_hide_others():
            base, tree = [await trees.without(context, each, spec.awaited) for each in (base, tree)]
        old_tests = await trees.run_on(context, result, tree, "with the tests as they were")
        if old_tests.status != "passed":
            before = await trees.run_on(context, result, base, "on the base, to compare")
            if names := trees.broken(old_tests, before, self.awaited):
                return _breaks(old_tests, names)
        if not is_red:
            return None
        tree = await trees.with_tests_from(context, spec.base, context.tree, tests)
        old_code = await trees.run_on(context, result, tree, "with the code as it was")
        if old_code.status == "passed":
            return _breaks(result, own or [f"`{result.check.run}`"])
        output = await context.runner.output(old_code)
        if not old_code.tests or not old_code.tests.complete:
            return None
        if load_errors.did_not_load(old_code, output):
            return None
        passed = [name for name in own if name not in failures(old_code)]
        return _breaks(result, passed) if passed else None

    async def _earlier_tests_hide_others(self) -> bool:
        output = await self.context.runner.output(self.before)
        return bool(self.context.spec.awaited) and load_errors.did_not_load(self.before, output)


def _breaks(run: CheckRun, names: list[str]) -> Finding:
    message = (
        f"This step breaks {listed(sorted(names))}, which passed without it. Only the tests that "
        "it adds or changes may fail, and only because the work is not done yet."
    )
    return blocker(BREAKS, message, evidence=run.excerpt)
