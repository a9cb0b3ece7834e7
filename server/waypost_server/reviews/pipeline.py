"""The rungs of a review of a snapshot, in order, and the verdict that they add up to."""

from dataclasses import dataclass

from waypost_protocol.findings import Finding
from waypost_protocol.reviews import ChangedFile, CriterionVerdict, Verdict
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.check_runner import CheckRunner
from waypost_server.reviews.crosscheck import CrossCheck
from waypost_server.reviews.job import ADVISORY, Job
from waypost_server.reviews.reviewer.judge import Judge
from waypost_server.reviews.stages.checks import Gates, Moved, proves_something, require_unmoved
from waypost_server.reviews.waivers import Waivers
from waypost_server.tasks import plan_graph
from waypost_server.tasks.lifecycle import all_checks
from waypost_server.text import counted, listed

MOST_CHANGES_LISTED = 200


@dataclass(frozen=True)
class Pipeline:
    checks: CheckRunner
    waivers: Waivers
    judge: Judge

    async def review(self, job: Job) -> None:
        """Fill in the job's review, verdict included, or raise ReviewFault."""
        if job.review.kind == "plan" and not job.brief.terms.reviewer:
            _decide(job, "pass", "Well formed (no reviewer read it)")
        elif job.review.kind == "plan" or job.review.kind in ADVISORY:
            await _snapshot(job, is_submission=False)
            await self.judge.decide(job)
        else:
            await self._review_work(job)

    async def _review_work(self, job: Job) -> None:
        try:
            await self._climb(job)
        except Moved as first:
            await job.emit("stale", f"{first}: starting again")
            try:
                await self._climb(job)
                job.note("redone", f"The review was redone, because {first}.")
            except Moved as again:
                advice = "If a check writes them, have git ignore them, or stop it writing."
                job.block("treeMoved", f"Twice in a row, {again}. {advice}")
                _decide(job, "needsUser", f"The files keep moving: {again}")

    async def _climb(self, job: Job) -> None:
        review = job.review
        review.checks, review.findings, review.stages = [], [], []
        if (turn := self.checks.turn(job.workdir)).locked():
            await job.emit("waiting", "Waiting for other checks in this repository to end")
        async with turn:
            await _snapshot(job, is_submission=True)
            gates = Gates(job, self.checks)
            await gates.climb()
            change_set = await ChangeSet.read(job)
            doubts = await change_set.inspect()
            if not job.has_failed:
                doubts += await CrossCheck(job, gates, change_set, doubts).findings()
        await self.waivers.enter(job, change_set, doubts)
        await require_unmoved(job, "during the review")
        review.criteria = _criteria_by_checks(job)
        if job.has_failed or not job.brief.terms.reviewer or not job.changes:
            _decide_by_checks(job)
        else:
            await self.judge.decide(job)
            await require_unmoved(job, "while the reviewer read them")
        if review.verdict == "revise" and (again := await self.waivers.persisting(job)):
            _decide(job, "needsUser", f"This was sent back before, and is still there: {again}")


def _decide_by_checks(job: Job) -> None:
    review = job.review
    if blocking := [finding for finding in review.findings if finding.blocking]:
        more = f" (and {len(blocking) - 1} more)" if len(blocking) > 1 else ""
        _decide(job, "revise", f"{blocking[0].message}{more}")
    elif proof := sum(map(proves_something, review.checks)):
        passed = "passed"
        if any(result.tolerated for result in review.checks):
            passed = "passed or failed only as before"
        _decide(job, "pass", f"Accepted: {counted(proof, 'check')} {passed} (checks only)")
    elif _can_wait_for_completion(job):
        _decide(job, "pass", "Accepted for now: the task's checks gate its completion")
    elif (
        review.checks and all(r.status == "notNeeded" for r in review.checks) and not job.brief.task
    ):
        _decide(job, "pass", "Accepted: no check's paths were touched (checks only)")
    else:
        job.note("nothingChecked", "No check vouches for this change, and no reviewer read it.")
        _decide(job, "needsUser", "No check and no reviewer vouches for this, so you decide")


async def _snapshot(job: Job, *, is_submission: bool) -> None:
    review, brief, workdir = job.review, job.brief, job.workdir
    review.base, review.tree = brief.base, await workdir.snapshot()
    changes = await workdir.snapshots.changes(brief.base, job.tree)
    # What the base has is part of the project, whoever wrote it first.
    workdir.artifacts -= {change.path for change in changes if change.status != "added"}
    litter = workdir.artifacts - workdir.ambiguous_artifacts
    job.changes = [change for change in changes if change.path not in litter]
    review.change_count = len(job.changes)
    review.changes = [
        ChangedFile(path=change.path, status=change.status)
        for change in job.changes[:MOST_CHANGES_LISTED]
    ]
    if not is_submission:
        return
    await job.emit("snapshot", f"Reviewing {counted(len(job.changes), 'changed file')}")
    if brief.must_differ_from:
        if brief.must_differ_from != brief.base:
            changes = await workdir.snapshots.changes(brief.must_differ_from, job.tree)
        if all(change.path in workdir.artifacts for change in changes):
            job.block("emptyDiff", "No file was changed, so there is no work to accept.")
    if brief.scope is not None:
        touched = [path for c in job.changes for path in (c.path, c.old_path) if path]
        inside = set(plan_graph.matching(brief.scope, touched))
        if outside := [path for path in touched if path not in inside]:
            message = (
                f"This step may change only {listed(list(brief.scope))}: undo {listed(outside)}."
            )
            review.findings.append(
                Finding(rule="outOfScope", blocking=True, message=message, path=outside[0])
            )


def _criteria_by_checks(job: Job) -> list[CriterionVerdict]:
    verdicts = []
    for criterion in job.brief.criteria:
        result = next((r for r in job.review.checks if r.check == criterion.check), None)
        verdict = CriterionVerdict(
            id=criterion.id,
            text=criterion.text,
            status="unverified",
            reason="No check is tied to it",
        )
        if result and proves_something(result):
            verdict.status, verdict.reason = "satisfied", f"`{result.check.run}` passed"
        elif result and result.status not in ("passed", "notNeeded") and not result.tolerated:
            verdict.status, verdict.reason = "failed", f"`{result.check.run}` did not pass"
        verdicts.append(verdict)
    return verdicts


def _can_wait_for_completion(job: Job) -> bool:
    task = job.brief.task
    return job.review.kind == "node" and task is not None and bool(all_checks(task))


def _decide(job: Job, verdict: Verdict, summary: str) -> None:
    job.review.verdict, job.review.summary = verdict, summary
