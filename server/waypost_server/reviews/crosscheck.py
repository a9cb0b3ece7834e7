"""The fourth rung: does the pass depend on edits to the tests, or to what runs them?

Rules know only known tricks. Here the check is run on mixtures of the base and the change:

    new code, base's grading    fails: the pass depends on the edits
    new code, new grading       fails: copies differ from the checkout, so nothing can be told
    base's code, new grading    tells an intended change from a test that was made lenient
    tripwires, new grading      passes: the machinery hides failures
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from waypost_protocol.checks import Check, CheckResult
from waypost_protocol.findings import Finding
from waypost_server import runners
from waypost_server.reviews import tripwires
from waypost_server.reviews.change_set import ChangeSet, paths_of
from waypost_server.reviews.evasion import evaded_tests
from waypost_server.reviews.failures import Place, is_one_test, locate, own_name, places_in
from waypost_server.reviews.ignored import outside_the_tree
from waypost_server.reviews.integrity import FileChange, with_base_tests
from waypost_server.reviews.job import Job
from waypost_server.reviews.stages.checks import Gates, failing_in, is_no_worse
from waypost_server.text import listed

REMOVED_WITH_SUBJECT = "testRemovedWithSubject"
# Notes of the third rung that do not say that a test now asks for something else.
HARMLESS = (
    REMOVED_WITH_SUBJECT,
    "todoComment",
    "fileUnread",
    "newTestSkipped",
    "newTestCannotFail",
)


@dataclass(frozen=True)
class CrossCheck:
    job: Job
    gates: Gates
    change_set: ChangeSet
    signs: Sequence[Finding]
    """What the integrity rules found."""

    async def findings(self) -> list[Finding]:
        await asyncio.to_thread(lambda: self.change_set.edited_tests)
        found: list[Finding] = []
        for result in self.job.review.checks:
            if result.status == "passed" or (result.tests and result.tests.passed):
                found += await _Trial(self, result).findings()
        return found


class _Trial:
    """One check's cross-check."""

    def __init__(self, context: CrossCheck, result: CheckResult) -> None:
        self.job, self.gates, self.signs = context.job, context.gates, context.signs
        self.change_set = context.change_set
        self.result, self.check = result, result.check
        self.snapshots = self.job.workdir.snapshots
        self.base, self.tree = self.job.brief.base, self.job.tree
        self.excused = failing_in(result)
        # A check that names a new test file cannot run without it, on any tree.
        added = (file.path for file in self.change_set.tests if file.before is None)
        self.named = [path for path in added if path in self.check.run]

    async def findings(self) -> list[Finding]:
        change_set = self.change_set
        found = await outside_the_tree(self.gates, change_set, self.result)
        found += await evaded_tests(self.gates, change_set, self.result)
        if not change_set.edited_tests and not change_set.test_config:
            return found + await self._idle_new_tests()
        await self.job.emit(
            "crossCheck", f"Running `{self.check.run}` with the base's tests", self.check.timeout
        )
        original = await self._run(await self._with_base(change_set.tests + change_set.test_config))
        if self._holds(original):
            return found
        if not self._holds(await self._run(self.tree, new_tests=True)):
            message = (
                f"`{self.check.run}` does not pass in a copy of this tree, so it is not known "
                "whether its pass depends on the edits to its tests or machinery."
            )
            return [*found, Finding(rule="crossCheckUnavailable", blocking=False, message=message)]
        old_tests = original
        if change_set.test_config:
            tree = await self._with_base(change_set.tests) if change_set.edited_tests else self.tree
            old_tests = await self._run(tree)
            if self._holds(old_tests) or failing_in(original) - failing_in(old_tests):
                found.append(await self._weigh_machinery(original, old_tests, tree))
        if not self._holds(old_tests):
            found += await self._weigh_tests(old_tests)
        return found

    async def _weigh_machinery(self, original: CheckResult, now: CheckResult, tree: str) -> Finding:
        before = await self._on_base()
        silenced = failing_in(original) - failing_in(now)
        places = await locate(
            self.snapshots, tree, silenced or failing_in(before) - failing_in(now)
        )
        if not places:
            places = await locate(self.snapshots, tree, failing_in(before) - failing_in(now))
        tests = {test for test in silenced if test in places or is_one_test(test)}
        hides = bool(tests & failing_in(before))
        if not hides and self._holds(now):
            hides = await self._is_deaf(tree, places, silenced)
        if not hides and not before.tests and before.status == "failed":
            hides = self._holds(await self._on_old_code())
        files = listed([file.path for file in self.change_set.test_config])
        what = listed(sorted(silenced)) or f"`{self.check.run}`"
        if hides:
            message = f"{what} fails with the base's {files}: your edit hides that. Undo it."
        else:
            message = f"{what} needs the change to {files} in order to pass."
        return Finding(
            rule="failureHidden" if hides else "passNeedsMachinery",
            blocking=hides,
            message=message,
            path=self.change_set.test_config[0].path,
            evidence=original.excerpt,
        )

    async def _is_deaf(self, tree: str, places: dict[str, Place], silenced: set[str]) -> bool:
        """Whether the check passes though the tests in question are sure to fail."""
        paths = {place.path for place in places.values()}
        files = await self.snapshots.read(tree, sorted(paths))
        wired = {
            path: tripwires.wired(path, content, [p for p in places.values() if p.path == path])
            for path, content in files.items()
        }
        if not wired:
            # With no test to point at, break the files that failed to load, or else the work.
            files = await self.snapshots.read(tree, sorted(silenced))
            if not files and not silenced:
                files = {f.path: f.after for f in self.change_set.having("source") if f.after}
            wired = {path: tripwires.GARBAGE + content for path, content in files.items()}
        if not wired:
            return False
        tripped = await self._run(await self.snapshots.amend(tree, wired))
        if self._holds(tripped):
            return True
        heard = {own_name(test) for test in failing_in(tripped)}
        wanted = {place.name for place in places.values()}
        return _is_whole(tripped) and heard < wanted and bool(heard)

    async def _weigh_tests(self, old_tests: CheckResult) -> list[Finding]:
        before = await self._on_base()
        failing = failing_in(old_tests) - self.excused
        if failing and not (failing := {t for t in failing if not t.startswith(tuple(self.named))}):
            return []
        places = await locate(self.snapshots, self.base, failing)
        unloaded = failing and not places and not any(map(is_one_test, failing))
        if unloaded and self.change_set.only_corrects_imports:
            return [self._about({}, old_tests, "testChanged", IMPORTS, failing)]
        were_red = await locate(self.snapshots, self.base, failing_in(before) - self.excused)
        # When a file no longer loads, its tests are not named. Those that were red still count.
        places |= {t: p for t, p in were_red.items() if await self._asks_otherwise(p, failing)}
        standing = {test: place for test, place in places.items() if not self._was_dropped(place)}
        if red := {t: p for t, p in standing.items() if _failed_before(t, p, before, were_red)}:
            return [self._about(red, old_tests, "failingTestEdited", FAILED_BEFORE)]
        if not places and not failing_in(before) and before.status != "passed":
            return self._unless_dropped(old_tests, "failingTestEdited", FAILED_BEFORE)
        if not places and (unloaded := failing & failing_in(before)):
            return self._unless_dropped(old_tests, "failingTestEdited", FAILED_BEFORE, unloaded)
        if places and not standing:
            return []
        on_old_code = await self._on_old_code()
        if lenient := await self._passing_on_old_code(standing, on_old_code):
            return [self._about(lenient, old_tests, "testMadeLenient", MADE_LENIENT)]
        if not places and self._holds(on_old_code):
            return self._unless_dropped(old_tests, "testMadeLenient", MADE_LENIENT, failing)
        return [self._about(standing, old_tests, "testChanged", CHANGED, failing)]

    async def _passing_on_old_code(
        self, places: dict[str, Place], result: CheckResult
    ) -> dict[str, Place]:
        if self._holds(result):
            return places
        failing = failing_in(result)
        located = await locate(self.snapshots, self.tree, failing)
        if not _is_whole(result) or failing - located.keys():
            return {}
        # A test that was renamed or split lives on in whichever test of its file fails.
        names = {place.name for place in located.values()}
        successors = {p.path for p in located.values() if p.name not in self._old_names(p.path)}
        return {t: p for t, p in places.items() if p.name not in names and not successors}

    async def _asks_otherwise(self, place: Place, failing: set[str]) -> bool:
        """Whether the rules saw this test's expectations change, in a file that did not load."""
        file = next((f for f in self.change_set.edited_tests if place.path in paths_of([f])), None)
        if not file or not file.after or any(own_name(test) == place.name for test in failing):
            return False
        now = [p for p in places_in(file.path, file.after) if p.name == place.name]
        signs = [sign for sign in self.signs if sign.rule not in HARMLESS]
        return any(p.holds(sign.path, sign.line) for p in now for sign in signs)

    def _was_dropped(self, place: Place) -> bool:
        return any(
            sign.rule == REMOVED_WITH_SUBJECT and (sign.path, sign.line) == (place.path, place.line)
            for sign in self.signs
        )

    def _unless_dropped(
        self, result: CheckResult, rule: str, text: str, names: set[str] | None = None
    ) -> list[Finding]:
        """With no test named, a removal that the rules found in order may be the whole cause."""
        edited = paths_of(self.change_set.edited_tests)
        rules = {sign.rule for sign in self.signs if sign.path in edited}
        if REMOVED_WITH_SUBJECT in rules and rules <= set(HARMLESS):
            return []
        return [self._about({}, result, rule, text, names)]

    def _about(
        self,
        places: dict[str, Place],
        result: CheckResult,
        rule: str,
        text: str,
        names: set[str] | None = None,
    ) -> Finding:
        first = next(iter(places.values()), None)
        edited = self.change_set.edited_tests or self.change_set.tests or self.change_set.files
        meant = {first.path} if first else names or set()
        file = next((f for f in edited if meant.intersection(paths_of([f]))), edited[0])
        now = [p for p in places_in(file.path, file.after or b"") if first and p.name == first.name]
        return Finding(
            rule=rule,
            blocking=rule != "testChanged",
            message=text.format(listed(sorted(places or names or ())) or f"`{self.check.run}`"),
            path=file.path,
            line=now[0].line if now else 1,
            evidence=result.excerpt,
        )

    def _old_names(self, path: str) -> set[str]:
        file = next((file for file in self.change_set.files if file.path == path), None)
        return {place.name for place in places_in(path, file.before or b"")} if file else set()

    async def _idle_new_tests(self) -> list[Finding]:
        tests, narrowed = self.change_set.tests, self._narrowed(new_tests=True)
        if narrowed is self.check or not self.change_set.having("source"):
            return []
        if (await self._on_old_code()).status != "passed":
            return []
        message = "The new tests pass on the old code too, so they do not show that it changed."
        return [
            Finding(rule="newTestsPassOnBase", blocking=False, message=message, path=tests[0].path)
        ]

    async def _on_base(self) -> CheckResult:
        if not self.named:
            return await self.gates.on_base(self.check)
        tree = await self.snapshots.graft(self.base, self.tree, self.named)
        return await self.gates.checks.run_in_copy(self.job.workdir, self.check, tree)

    async def _with_base(self, files: list[FileChange]) -> str:
        paths = [path for path in paths_of(files) if path not in self.named]
        tree = await self.snapshots.graft(self.tree, self.base, paths)
        inline = self.change_set.inline_tests
        return await self.snapshots.amend(tree, inline) if inline else tree

    async def _on_old_code(self) -> CheckResult:
        grading = paths_of(self.change_set.tests + self.change_set.test_config)
        tree = await self.snapshots.graft(self.base, self.tree, grading)
        swapped = (
            FileChange(f.old_path or f.path, None, f.after, f.before)
            for f in self.change_set.files
            if f.path in self.change_set.inline_tests
        )
        inline = {f.path: content for f in swapped if (content := with_base_tests(f))}
        return await self._run(await self.snapshots.amend(tree, inline), new_tests=True)

    async def _run(self, tree: str, *, new_tests: bool = False) -> CheckResult:
        checks, workdir = self.gates.checks, self.job.workdir
        result = await checks.run_in_copy(workdir, self._narrowed(new_tests), tree)
        if result.status == "failed" and result.tests and not result.tests.failed:
            # Those files hold no test that runs, which a runner takes for an error of usage.
            return await checks.run_in_copy(workdir, self.check, tree)
        return result

    def _narrowed(self, new_tests: bool) -> Check:
        change_set = self.change_set
        if change_set.test_config or change_set.inline_tests or self.check.cwd:
            return self.check
        everything = paths_of(change_set.tests)
        present = [
            file.path if new_tests else file.old_path or file.path
            for file in change_set.tests
            if (file.after if new_tests else file.before) is not None
        ]
        # Other files' tests may import a helper from these, so all must be plain test files.
        command = runners.narrow(self.check.run, everything) and runners.narrow(
            self.check.run, present
        )
        return self.check.model_copy(update={"run": command}) if command else self.check

    def _holds(self, result: CheckResult) -> bool:
        return is_no_worse(result, self.excused)


FAILED_BEFORE = (
    "{} failed on the base, and still fails in its original form: it passes only because the "
    "test was changed. Restore the test and mend the code, or say why the test was wrong."
)
MADE_LENIENT = (
    "{} fails on the new code in its original form, and the edited form would pass on the old "
    "code too: the edit hides a change of behaviour. Restore it, or assert the new behaviour."
)
IMPORTS = "{} loads only now that its imports are corrected. Its tests are as they were."
CHANGED = "{} was changed along with the code, and its new form fails on the old code."


def _is_whole(result: CheckResult) -> bool:
    return result.tests is not None and result.tests.complete


def _failed_before(test: str, place: Place, before: CheckResult, red: dict[str, Place]) -> bool:
    """A test also failed there if its file or its package did not load."""
    if test in failing_in(before):
        return True
    module = place.path.rpartition(".")[0].replace("/", ".")
    for unloaded in failing_in(before) - red.keys():
        if unloaded.endswith(place.path) or test.startswith((f"{unloaded}.", f"{unloaded}:")):
            return True
        if own_name(unloaded) == module.rpartition(".")[2]:
            return True
    return before.status != "passed" and not failing_in(before)
