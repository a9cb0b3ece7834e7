"""What every stage of a review is given: the snapshot under review, and the means to run things."""

from dataclasses import dataclass

from waypost_protocol.checks import Check
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.check_artifacts import changed_since
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.clean_runs import CleanCopies
from waypost_server.reviews.record import ReviewProgress
from waypost_server.reviews.reviewer.reviewers import Reviewers
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks.workdirs import Workdir
from waypost_server.text import listed
from waypost_server.workspace.outside_files import is_build_output, list_outside
from waypost_server.workspace.sandbox import Sandbox


class FilesMoved(Exception):
    """The files changed under the review, so its evidence is about a tree that is gone."""


@dataclass(frozen=True)
class Context:
    review_id: str
    log_cutoff: int | None
    spec: ReviewSpec
    workdir: Workdir
    tree: str
    change_set: ChangeSet
    runner: WorkdirRunner
    progress: ReviewProgress
    reviewers: Reviewers
    sandbox: Sandbox

    async def run_on_base(self, check: Check) -> CheckRun:
        """Returns the check's result on the base: one from the workdir if known, else a copy's."""
        if known := await self.runner.cached_result(check, self.spec.base):
            return known
        summary = f"Running `{check.run}` on the base, to compare"
        await self.progress.emit("check", summary, check.timeout)
        return await self.runner.run_in_copy(check, self.spec.base)

    async def run_on_base_now(self, check: Check, *, keep_going: bool = False) -> CheckRun:
        """Returns the check's result on the base today. What failed earlier may pass by now."""
        summary = f"Running `{check.run}` on the base, to compare"
        await self.progress.emit("check", summary, check.timeout)
        # Without the ignored files that a test needs, it would fail there and seem an old failure.
        outside = await list_outside(self.workdir.root)
        beside = [path for path in outside.ignored if not is_build_output(path)]
        copies = await CleanCopies.like_workdir(self.runner, beside)
        async with copies.of(self.spec.base) as (root, env):
            return await self.runner.run(check, root, env, keep_going=keep_going)

    async def require_unmoved(self, when: str, *, after: Check | None = None) -> None:
        if moved := await changed_since(self.runner, self.tree, after):
            raise FilesMoved(f"{listed(moved)} changed {when}")
