"""Runs a check in scratch copies that take some files from the base and some from the change."""

from functools import partial
from pathlib import PurePosixPath

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.check_results import CheckRun, failing_tests, is_no_worse
from waypost_server.reviews.context import Context
from waypost_server.reviews.integrity import FileChange, with_base_tests

MAX_MENTIONS = 200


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
        # A check that names a new test file cannot run without it, on any tree.
        added = (file.path for file in self.change_set.tests if file.before is None)
        self.named_files = [path for path in added if path in self.check.run]
        self._run_in_copy = partial(
            context.runner.run_in_copy, keep_going=result.kept_going, part_of=self.check
        )
        self._kept_going = result.kept_going
        self._may_narrow: bool | None = None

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
            for f in self.change_set.files
            if f.path in self.change_set.inline_tests
        )
        inline = {f.path: content for f in swapped if (content := with_base_tests(f))}
        return await self.snapshots.amend(tree, inline)

    async def run_on_base(self) -> CheckRun:
        if not self.named_files and not self._kept_going:
            return await self.context.run_on_base(self.check)
        tree = await self.snapshots.with_files_from(self.base, self.tree, self.named_files)
        return await self._run_in_copy(self.check, tree)

    async def run(self, tree: str, *, new_tests: bool = False) -> CheckRun:
        """Runs the changed test files, by their old names or their new, or else the whole check."""
        check = self._narrowed(new_tests)
        if check != self.check and self._may_narrow is None:
            self._may_narrow = not await self._others_mention_edited_tests()
        result = await self._run_in_copy(check if self._may_narrow else self.check, tree)
        if result.status == "failed" and result.tests and not result.tests.failed:
            # Those files hold no test that runs, which a runner takes for an error of usage.
            return await self._run_in_copy(self.check, tree)
        return result

    async def _others_mention_edited_tests(self) -> bool:
        """Whether another file may import a helper from one, so that its tests change too."""
        for path in paths_of(self.change_set.edited_tests):
            for tree in (self.base, self.tree):
                hits = await self.snapshots.search(tree, PurePosixPath(path).stem, MAX_MENTIONS)
                if len(hits) == MAX_MENTIONS or any(hit[0] != path for hit in hits):
                    return True
        return False

    def _narrowed(self, new_tests: bool) -> Check:
        change_set, command = self.change_set, self.check.run
        if change_set.test_config or change_set.inline_tests or self.check.cwd:
            return self.check
        present = [
            file.path if new_tests else file.old_path or file.path
            for file in change_set.tests
            if (file.after if new_tests else file.before) is not None
        ]
        # Other files' tests may import a helper from these, so all must be plain test files.
        narrow = runners.narrow(command, paths_of(change_set.tests)) and runners.narrow(
            command, present
        )
        return self.check.model_copy(update={"run": narrow}) if narrow else self.check
