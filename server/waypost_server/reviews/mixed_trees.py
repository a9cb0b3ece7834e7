"""Runs a check in scratch copies that take some files from the base and some from the change."""

import asyncio
import os
import re
from functools import partial
from pathlib import Path, PurePosixPath

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import (
    CheckRun,
    count_tests_run,
    failing_tests,
    is_no_worse,
)
from waypost_server.reviews.context import Context
from waypost_server.reviews.importers import with_importers
from waypost_server.reviews.integrity import FileChange, tests_in, with_base_tests

TEST_FILE_NAME = re.compile(r"^test\w*\.py$|[._](?:test|spec)\.")
SNAPSHOT = re.compile(r"__snapshots__/([^/]+)\.snap$")
"""Of Jest or Vitest. Its group is the name of the test file beside the folder."""
WORKFLOW = re.compile(r"\.(?:github/workflows/[^/]+|circleci/config|gitlab-ci|travis)\.ya?ml")
TYPE_TEST = re.compile(rb"(?:type: ignore|@ts-|[eE]xpectType|assert_?[tT]ype).*")


class MixedTrees:
    """The mixtures for one check, given its result on the change as it is."""

    def __init__(self, context: Context, result: CheckRun) -> None:
        self.context, self.change_set, self.check = context, context.change_set, result.check
        self.snapshots, self.base, self.tree = (
            context.workdir.snapshots,
            context.spec.base,
            context.tree,
        )
        self.tolerated = failing_tests(result)
        # A CI service's workflow has no say in a check that runs here.
        self.test_config = [
            file
            for file in self.change_set.test_config
            if not WORKFLOW.fullmatch(file.path) or file.path in self.check.run
        ]
        # A check that names a new test file cannot run without it, on any tree.
        added = (file.path for file in self.change_set.tests if file.before is None)
        self.named_files = [path for path in added if path in self.check.run]
        self._run_in_copy = partial(
            context.run_in_copy, keep_going=result.kept_going, part_of=self.check
        )
        self._kept_going = result.kept_going
        self._narrowed: dict[bool, Check] = {}
        self._reached: list[str] | None = None

    def passes(self, result: CheckRun) -> bool:
        """Whether it does as well as on the change as it is."""
        return is_no_worse(result, self.tolerated)

    async def new_code_with_old(self, files: list[FileChange]) -> str:
        """Returns the new tree, with the base's versions of these files and of inline tests."""
        paths = [path for path in paths_of(files) if path not in self.named_files]
        tree = await self.snapshots.with_files_from(self.tree, self.base, paths)
        inline = self.change_set.inline_tests
        return await self.snapshots.amend(tree, inline) if inline else tree

    async def old_code_with_new_tests(self) -> str:
        """Returns the base's tree, with the change's tests and test configuration."""
        paths = paths_of(self.change_set.tests + self.change_set.test_config)
        tree = await self.snapshots.with_files_from(self.base, self.tree, paths)
        swapped = (
            FileChange(f.old_path or f.path, None, f.after, f.before)
            for f in self.change_set.having("source")
        )
        inline = {f.path: content for f in swapped if (content := with_base_tests(f))}
        return await self.snapshots.amend(tree, inline)

    async def run_on_base(self) -> CheckRun:
        """Returns the base's result: a whole one that is known, else that of the changed tests."""
        context, whole = self.context, not self.named_files and not self._kept_going
        if whole and (known := await context.runner.cached_result(self.check, self.base)):
            return known
        for earlier in context.runner.runs_in_copies(self.check, self.base) if whole else ():
            if earlier.check == self.check:
                return earlier
        summary = f"Running `{self.check.run}` on the base, to compare"
        await context.progress.emit("check", summary, self.check.timeout)
        return await self.run(await self._base_with_named_files())

    async def passed_in_copy_of_base(self) -> bool:
        """Whether this review has seen the base's tests pass in a copy."""
        runs = self.context.runner.runs_in_copies(self.check, await self._base_with_named_files())
        return any(run.status == "passed" for run in runs)

    async def run(self, tree: str, *, new_tests: bool = False) -> CheckRun:
        """Runs the changed test files, by their old names or their new, or else the whole check."""
        if new_tests not in self._narrowed:
            self._narrowed[new_tests] = await self._narrow(new_tests)
        check = self._narrowed[new_tests]
        result = await self._run_in_copy(check, tree)
        ran_none = result.tests and not count_tests_run(result)
        blames_none = result.status == "failed" and result.tests and not result.tests.failed
        if ran_none or blames_none or result.status == "cannotStart":
            # Those files hold no test that runs, which a runner may take for an error of usage.
            return await self._run_in_copy(self.check, tree)
        return result

    def stop_narrowing(self) -> bool:
        """Has later runs use the whole check. Returns whether an earlier one did not."""
        narrowed = any(check != self.check for check in self._narrowed.values())
        self._narrowed = dict.fromkeys((False, True), self.check)
        return narrowed

    async def _base_with_named_files(self) -> str:
        if not self.named_files:
            return self.base
        return await self.snapshots.with_files_from(self.base, self.tree, self.named_files)

    async def _narrow(self, new_tests: bool) -> Check:
        """Returns the check for the changed test files and their importers, or the whole one."""
        change_set, check = self.change_set, self.check
        if self.test_config or change_set.inline_tests:
            return check
        cwd = self.context.workdir.root / (check.cwd or "")
        command = await asyncio.to_thread(self._without_linters, cwd)

        def narrow(paths: list[str]) -> str | None:
            inside = [os.path.relpath(path, check.cwd or ".") for path in paths]
            return runners.narrow(command, inside, cwd)

        # Anything but a plain test file may be a helper or a fixture, which any test can use.
        files = [file for file in change_set.tests if not SNAPSHOT.search(file.path)]
        changed = [SNAPSHOT.sub(r"\1", path) for path in paths_of(change_set.tests)]
        if not narrow(changed) or await asyncio.to_thread(any, map(_is_helper, files)):
            return check
        if self._reached is None:
            edited = [p for p in paths_of(change_set.edited_tests) if not SNAPSHOT.search(p)]
            reached = await with_importers(self.snapshots, (self.base, self.tree), edited)
            if reached is None:
                return check
            self._reached = sorted({*reached, *changed} - {*paths_of(files)})
        present = [
            file.path if new_tests else file.old_path or file.path
            for file in files
            if (file.after if new_tests else file.before) is not None
        ]
        if any(change_set.role(path) != "test" for path in self._reached):
            return check
        narrowed = narrow([*present, *self._reached])
        return check.model_copy(update={"run": narrowed}) if narrowed else check

    def _without_linters(self, cwd: Path) -> str:
        """Returns the check's tests alone, unless an edit is meant for its type checker."""
        for file in self.change_set.edited_tests:
            if TYPE_TEST.findall(file.before or b"") != TYPE_TEST.findall(file.after or b""):
                return self.check.run
        return runners.tests_only(self.check.run, cwd)


def _is_helper(file: FileChange) -> bool:
    """Whether it has no tests, and is named as no test file is. Runners load those too."""
    if TEST_FILE_NAME.search(PurePosixPath(file.path).name):
        return False
    return not tests_in(file.path, file.after or file.before or b"")
