"""The kind of copy in which a proof's runs are made, so that they differ only in the tree."""

import asyncio
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.clean_runs import CleanCopies
from waypost_server.reviews.context import Context
from waypost_server.reviews.proof import mutant_sandbox
from waypost_server.workspace.outside_files import is_build_output, is_report, is_under
from waypost_server.workspace.processes import Env


@dataclass(frozen=True)
class Copies:
    """Makes copies in which the tests find the same ignored files as in the workdir."""

    runner: WorkdirRunner
    with_ignored_files: CleanCopies | None
    have_links: bool
    """Whether they link to files of the workdir, which a write in the copy would reach."""

    @classmethod
    async def of_workdir(cls, context: Context) -> Self:
        ignored = (await context.workdir.outside()).ignored
        inputs = [path for path in ignored if not is_build_output(path) and not is_report(path)]
        inputs = await asyncio.to_thread(
            lambda: [p for p in inputs if not context.is_regenerated(p)]
        )
        if not inputs:
            return cls(context.runner, None, bool(context.workdir.link))
        # Only a sandbox keeps old code and mutants from writing through a link.
        link_large = await mutant_sandbox.can_start(context)
        copies = await CleanCopies.like_workdir(context.runner, inputs, link_large=link_large)
        lent, copied = await copies.provisions.lent_paths(), copies.always_added
        have_links = not all(any(is_under(path, each) for each in copied) for path in lent)
        return cls(context.runner, copies, have_links)

    @property
    def are_quick(self) -> bool:
        """Whether they are of the same kind as the cross-check's."""
        return self.with_ignored_files is None

    def of(self, tree: str) -> AbstractAsyncContextManager[tuple[Path, Env]]:
        copies = self.with_ignored_files
        return copies.of(tree) if copies else self.runner.scratch_copy(tree)
