"""The stored record of a review, and the one writer of it while the review runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from waypost_protocol.base import Usage
from waypost_protocol.event_kinds import ReviewEvent
from waypost_protocol.events import Event
from waypost_protocol.reviews import Review
from waypost_server.reviews.evidence import Evidence
from waypost_server.reviews.finding_order import folded
from waypost_server.reviews.time_budget import TimeBudget
from waypost_server.store import Record, Store
from waypost_server.tasks.lifecycle import subject

KIND = "review"


@dataclass
class ReviewProgress:
    """What a running review shows of itself. All of it outlasts a fault or a cancellation."""

    _review: Review
    _store: Store
    _budget: TimeBudget
    shown: Evidence = field(default_factory=Evidence)
    is_private: bool = False
    """Nothing is stored, since the tree has blind tests that may yet be taken out again."""

    def show(self, evidence: Evidence) -> None:
        """Puts all the evidence so far in the record, which is stored with the next event."""
        review, self.shown = self._review, evidence
        review.checks, review.criteria = list(evidence.checks), list(evidence.criteria)
        review.findings = folded([*evidence.findings, *evidence.waivable])
        review.stages, review.proof = list(evidence.reviewer_notes), evidence.proof
        review.counterexample = evidence.ruling.counterexample if evidence.ruling else None

    async def emit(
        self, kind: ReviewEvent, summary: str, wait: float = 0, records: Sequence[Record] = ()
    ) -> None:
        """Says what is happening now, and for how many seconds it may `wait` on that."""
        if self.is_private:
            return
        review = self._review
        review.deadline = self._budget.deadline(wait) if wait else None
        await self._store.commit([event_of(review, kind, summary)], [*records, record_of(review)])

    def add_usage(self, usage: Usage) -> None:
        self._review.usage = self._review.usage + usage if self._review.usage else usage

    @contextmanager
    def timing_reviewer(self, route: str) -> Iterator[None]:
        self._review.reviewer, began = route, self._budget.used
        try:
            yield
        finally:
            self._review.reviewer_seconds = round(self._budget.used - began, 3)


def event_of(review: Review, kind: ReviewEvent, summary: str) -> Event:
    return Event(
        subject=subject(review.task_id) if review.task_id else f"review:{review.id}",
        kind=f"review/{kind}",
        summary=summary,
        at=datetime.now(UTC),
        data={"reviewId": review.id},
    )


def record_of(review: Review) -> Record:
    return Record(KIND, review.id, review, review.repository, live=review.state == "running")
