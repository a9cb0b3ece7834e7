"""Waivers: a finding that a person has accepted does not block again."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Review
from waypost_server.locks import KeyedLocks
from waypost_server.redaction import Redactor
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence
from waypost_server.reviews.record import KIND, event_of, record_of
from waypost_server.store import Record, Store

WAIVED = {"blocking": False, "waived": "Accepted by a person."}


class Waiver(BaseModel):
    review_id: str


def with_ids(evidence: Evidence, review: Review, context: Context) -> Evidence:
    """Redacts the waivable findings, and gives those that block the id that a waiver names."""
    redact, files = Redactor(context.workdir.env), {f.path: f for f in context.change_set.files}

    def identified(finding: Finding) -> Finding:
        message = redact.keys(finding.message)  # it quotes names and settings from the change
        # Outside a task, a waiver is good for this one edit of the file.
        scope = review.task_id or (review.repository, files.get(finding.path or ""))
        what = repr((scope, finding.rule, finding.path, message)) if finding.blocking else None
        id = what and f"f-{hashlib.sha256(what.encode()).hexdigest()[:12]}"
        return finding.model_copy(update={"message": message, "id": id})

    return replace(evidence, waivable=[identified(finding) for finding in evidence.waivable])


@dataclass(frozen=True)
class Waivers:
    store: Store
    _locks: KeyedLocks = field(default_factory=KeyedLocks)

    def lock(self, task_id: str) -> asyncio.Lock:
        return self._locks.of(task_id)

    async def apply(self, evidence: Evidence, review: Review) -> Evidence:
        """Returns the evidence, with the findings that a person has accepted no longer blocking."""
        findings = []
        async with self.lock(review.task_id or review.id):
            for finding in evidence.waivable:
                waiver = finding.blocking and await self.store.get(
                    "waiver", finding.id or "", Waiver
                )
                findings.append(finding.model_copy(update=WAIVED) if waiver else finding)
        return replace(evidence, waivable=findings)

    async def raised_by(self, review_id: str | None) -> list[str]:
        """Returns the ids of that review's findings that still block."""
        review = await self.store.get(KIND, review_id, Review) if review_id else None
        return [f.id for f in review.findings if f.blocking and f.id] if review else []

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
        """Records that a person has accepted the work that this review objected to."""
        ids = [finding.id for finding in review.findings if finding.id]
        return await self._waive(review, ids, whole=True)

    async def _waive(self, review: Review, ids: Sequence[str], *, whole: bool) -> Review:
        review.findings = [
            f.model_copy(update=WAIVED) if f.id in ids else f for f in review.findings
        ]
        if whole or not any(finding.blocking for finding in review.findings):
            review.accepted_at = datetime.now(UTC)
        owner = review.task_id or review.repository
        waivers = [Record("waiver", id, Waiver(review_id=review.id), owner) for id in ids]
        event = event_of(review, "accepted", f"A person accepted findings of review {review.id}")
        event.by = "human"
        await self.store.commit([] if whole else [event], [record_of(review), *waivers])
        return review
