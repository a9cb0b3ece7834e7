"""Findings that are matters of judgement: what a person has accepted is not raised again."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Review
from waypost_server.locks import KeyedLocks
from waypost_server.redaction import Redactor
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.job import KIND, Job, event_of, record_of
from waypost_server.store import Record, Store

BY_A_PERSON = "Accepted by a person."


class Waiver(BaseModel):
    review_id: str


@dataclass(frozen=True)
class Waivers:
    store: Store
    _locks: KeyedLocks = field(default_factory=KeyedLocks)

    def lock(self, task_id: str) -> asyncio.Lock:
        return self._locks.of(task_id)

    async def enter(self, job: Job, change_set: ChangeSet, doubts: Sequence[Finding]) -> None:
        """Add the findings to the review. Those that block get an id, which an acceptance names."""
        review, redact = job.review, Redactor(job.workdir.env)
        files = {file.path: file for file in change_set.files}
        async with self.lock(review.task_id or review.id):
            for finding in doubts:
                # It quotes names and settings from the change.
                finding.message = redact.keys(finding.message)
                if finding.blocking:
                    # Outside a task, an acceptance is good for this one edit of the file.
                    scope = review.task_id or (review.repository, files.get(finding.path or ""))
                    what = repr((scope, finding.rule, finding.path, finding.message))
                    finding.id = f"f-{hashlib.sha256(what.encode()).hexdigest()[:12]}"
                    if await self.store.get("waiver", finding.id, Waiver):
                        finding.blocking, finding.waived = False, BY_A_PERSON
                review.findings.append(finding)

    async def persisting(self, job: Job) -> str | None:
        """A finding that the agent was told of and left: it disagrees, so a person decides."""
        earlier = await self.store.get(KIND, job.brief.earlier_review or "", Review)
        if not earlier or job.has_failed:
            return None
        told = {finding.id for finding in earlier.findings if finding.blocking and finding.id}
        left = (f for f in job.review.findings if f.blocking and f.id in told)
        return next((finding.message for finding in left), None)

    async def accept(self, review: Review, finding_ids: Sequence[str] | None) -> Review:
        if review.state != "done":
            raise Refusal(
                "invalidState", f"Review {review.id} has no verdict: it is {review.state}."
            )
        known = [finding.id for finding in review.findings if finding.id]
        if unknown := set(finding_ids or ()).difference(known):
            raise Refusal("notFound", f"Review {review.id} has no finding {min(unknown)!r}.")
        if not known:
            advice = f" `waypost task accept --task {review.task_id}` accepts the work as it is."
            message = f"Review {review.id} has no finding that is a matter of judgement."
            raise Refusal("invalidState", message + (advice if review.task_id else ""))
        return await self._waive(review, finding_ids or known, whole=False)

    async def overrule(self, review: Review) -> Review:
        """A person has accepted the work that this review objected to."""
        ids = [finding.id for finding in review.findings if finding.id]
        return await self._waive(review, ids, whole=True)

    async def _waive(self, review: Review, ids: Sequence[str], *, whole: bool) -> Review:
        for finding in review.findings:
            if finding.id in ids:
                finding.blocking, finding.waived = False, BY_A_PERSON
        if whole or not any(finding.blocking for finding in review.findings):
            review.accepted_at = datetime.now(UTC)
        owner = review.task_id or review.repository
        waivers = [Record("waiver", id, Waiver(review_id=review.id), owner) for id in ids]
        event = event_of(review, "accepted", f"A person accepted findings of review {review.id}")
        event.by = "human"
        await self.store.commit([] if whole else [event], [record_of(review), *waivers])
        return review
