"""The whole path of a review: the snapshot, the stages in order, waivers, and the verdict.

To add a stage, write a file in `stages/` with `async def run(context, evidence) -> Evidence`,
which returns only what it adds, and give it a line in STAGES.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import groupby

from waypost_protocol.reviews import ChangedFile, Review
from waypost_server.reviews import verdict
from waypost_server.reviews.blind import keeping
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.context import Context, FilesMoved
from waypost_server.reviews.evidence import Evidence, note
from waypost_server.reviews.faults import OutOfTime
from waypost_server.reviews.finding_order import folded
from waypost_server.reviews.proof.in_place import InPlaceProbes
from waypost_server.reviews.record import ReviewProgress
from waypost_server.reviews.reviewer.reviewers import Reviewers
from waypost_server.reviews.sandboxed.runner import SandboxRunner
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.reviews.stages import (
    awaited_tests,
    blind_tests,
    checks,
    clean_copy,
    commit_contents,
    counterexamples,
    cross_check,
    dependencies,
    dropped_tests,
    evaded_tests,
    hidden_checks,
    integrity_rules,
    landing,
    loosened_checks,
    model_review,
    must_pass,
    proof,
    reviewer_script,
    scope,
)
from waypost_server.reviews.waivers import Waivers, identified
from waypost_server.tasks.registry import Tasks
from waypost_server.text import counted
from waypost_server.workspace.sandbox import Sandbox

MAX_CHANGES_LISTED = 200


@dataclass(frozen=True)
class ReviewStage:
    run: Callable[[Context, Evidence], Awaitable[Evidence]]
    after_hard_failure: bool = False
    """Run it even when something blocks that cannot be waived."""
    holds_lock: bool = True
    """The repository's check lock. Neighbours that hold it do not let go in between."""
    applies: Callable[[Context], bool] = lambda context: True
    """Asked in a thread, since it may parse the change."""
    max_seconds: float = math.inf
    """For all its runs together. A stage that needs longer adds nothing, so it must be optional."""
    starts_early: bool = False
    """Start it with the snapshot, beside the checks. It always runs, and is given no evidence."""
    runs_again: bool = True
    """Once blind tests have joined the tree. Otherwise what it added the first time stands."""


STAGES = (
    ReviewStage(scope.run, after_hard_failure=True),
    ReviewStage(dependencies.run, after_hard_failure=True),
    ReviewStage(checks.run, after_hard_failure=True),
    ReviewStage(landing.run, after_hard_failure=True, applies=landing.applies),
    ReviewStage(awaited_tests.run, after_hard_failure=True, applies=awaited_tests.applies),
    ReviewStage(integrity_rules.run, after_hard_failure=True, starts_early=True),
    ReviewStage(dropped_tests.run, after_hard_failure=True, applies=dropped_tests.applies),
    ReviewStage(commit_contents.run, after_hard_failure=True),
    ReviewStage(must_pass.run, applies=must_pass.applies),
    ReviewStage(clean_copy.run),
    ReviewStage(evaded_tests.run),
    ReviewStage(loosened_checks.run, applies=loosened_checks.applies),
    ReviewStage(cross_check.run, applies=cross_check.applies),
    ReviewStage(hidden_checks.run, applies=hidden_checks.applies),
    ReviewStage(blind_tests.run, applies=blind_tests.applies, holds_lock=False, runs_again=False),
    ReviewStage(proof.run, applies=proof.applies, after_hard_failure=True, holds_lock=False),
    ReviewStage(
        counterexamples.run, applies=model_review.applies, holds_lock=False, runs_again=False
    ),
    ReviewStage(reviewer_script.run, applies=reviewer_script.applies, holds_lock=False),
    ReviewStage(model_review.run, applies=model_review.applies, holds_lock=False, runs_again=False),
)


@dataclass
class Pipeline:
    """One review, from its snapshot to its verdict."""

    review: Review
    spec: ReviewSpec
    runner: WorkdirRunner
    waivers: Waivers
    reviewers: Reviewers
    sandbox: Sandbox
    tasks: Tasks
    _added: dict[ReviewStage, Evidence] = field(default_factory=dict)
    _early: dict[ReviewStage, asyncio.Future[Evidence]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.progress = ReviewProgress(self.review, self.runner.workdir.store, self.runner.budget)
        self.runner.checks[:] = (*self.spec.checks, *self.spec.regression_checks)

    async def run(self) -> None:
        """Fills in the review, verdict included, or raises ReviewFault."""
        review, spec, evidence = self.review, self.spec, Evidence()
        if spec.is_submission:
            await keeping.withdraw(spec.task, self.runner.workdir)
            evidence = await self._gather_with_retry()
            raised_before = await self.waivers.raised_by(spec.earlier_review, evidence)
            evidence += Evidence(raised_before=raised_before)
            joining = keeping.Joining(review, spec, self.runner.workdir, self.tasks)
            self.progress.show(evidence := await joining.run(evidence, self._gather_again))
        elif spec.options.reviewer or spec.is_advisory:
            evidence = await model_review.run(await self._snapshot(), evidence)
        decision = verdict.decide(spec, evidence)
        review.verdict, review.summary = decision.verdict, decision.summary
        review.findings, review.criteria = folded(decision.findings), decision.criteria
        review.invariants, review.blind_tests = decision.invariants, decision.blind_tests

    async def _gather_again(self) -> tuple[Review, Evidence]:
        """Reviews the work once more and off the record, now that blind tests have joined it."""
        again = replace(self, review=self.review.model_copy(deep=True))
        again.progress.is_private = True
        return again.review, await again._gather_with_retry()

    async def _gather_with_retry(self) -> Evidence:
        """Starts again, once, if files change under the review."""
        try:
            return await self._gather()
        except FilesMoved as moved:
            await self.progress.emit("stale", f"{moved}: starting again")
            redone = note("redone", f"The review was redone, because {moved}.")
        try:
            return await self._gather() + Evidence([redone])
        except FilesMoved as again:
            return self.progress.shown + Evidence(kept_moving=str(again))

    async def _gather(self) -> Evidence:
        """Takes a snapshot and runs the stages on it, or raises FilesMoved."""
        try:
            return await self._run_stages()
        finally:
            for started in self._early.values():
                started.cancel()
            await asyncio.gather(*self._early.values(), return_exceptions=True)

    async def _run_stages(self) -> Evidence:
        context, lock, progress = None, self.runner.lock, self.progress
        progress.show(evidence := Evidence())
        for holds_lock, neighbours in groupby(STAGES, lambda stage: stage.holds_lock):
            if holds_lock and lock.locked():
                await progress.emit("waiting", "Waiting for other checks in this repository to end")
            before = evidence
            async with lock if holds_lock else nullcontext():
                if not context:
                    context = await self._snapshot()
                    early = (stage for stage in STAGES if stage.starts_early)
                    self._early = {
                        s: asyncio.ensure_future(s.run(context, Evidence())) for s in early
                    }
                for stage in neighbours:
                    evidence = await self._run_stage(stage, context, evidence)
            if evidence is not before:  # some stage ran
                when = "while the reviewer read them" if evidence.ruling else "during the review"
                await context.require_unmoved(when)
        return evidence

    async def _snapshot(self) -> Context:
        review, spec, workdir = self.review, self.spec, self.runner.workdir
        began = self.runner.budget.used
        review.base, review.tree = spec.base, (tree := await workdir.snapshot())
        change_set = await ChangeSet.read(workdir, spec, tree)
        changes = [ChangedFile(path=c.path, status=c.status) for c in change_set.changes]
        review.changes, review.change_count = changes[:MAX_CHANGES_LISTED], len(changes)
        if spec.is_submission:
            summary = f"Reviewing {counted(len(changes), 'changed file')}"
            await self.progress.emit("snapshot", summary)
        user = self.reviewers.projects.user()
        return Context(
            review.id,
            review.log_cutoff,
            spec,
            workdir,
            tree,
            change_set,
            self.runner,
            self.progress,
            self.reviewers,
            self.sandbox,
            self.tasks,
            InPlaceProbes(self.runner, change_set, spec.options.measure_proof and not spec.is_red),
            SandboxRunner(spec, tree, change_set, self.runner, self.progress, self.sandbox, user),
            began,
        )

    async def _run_stage(
        self, stage: ReviewStage, context: Context, evidence: Evidence
    ) -> Evidence:
        """Returns the evidence with what the stage adds, or the same object if it is not due."""
        if evidence.has_hard_failure and not stage.after_hard_failure:
            return evidence
        if not await asyncio.to_thread(stage.applies, context):
            return evidence
        if stage.runs_again or not self.progress.is_private:
            added = await self._within_its_time(stage, context, evidence)
            self._added[stage] = await identified(added, context)
        evidence += self._added.get(stage, Evidence())
        evidence = await self.waivers.apply(evidence, self.review, context)
        self.progress.show(evidence)
        return evidence

    async def _within_its_time(
        self, stage: ReviewStage, context: Context, evidence: Evidence
    ) -> Evidence:
        try:
            with context.runner.budget.limit(stage.max_seconds):
                return await (self._early.get(stage) or stage.run(context, evidence))
        except OutOfTime as cut:
            await self.progress.emit("check", f"{cut.message} Going on without that run.")
            return Evidence()
