"""One review while it runs: its record, its subject, and how it reports progress."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from waypost_protocol.event_kinds import ReviewEvent
from waypost_protocol.events import Event
from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Review
from waypost_server.reviews.brief import Brief
from waypost_server.store import Record, Store
from waypost_server.tasks.lifecycle import subject
from waypost_server.tasks.workdirs import Workdir
from waypost_server.workspace.snapshots import Change

KIND = "review"
OBJECTION = "reviewerObjects"
ADVISORY = ("planning", "progress")


class ReviewFault(Exception):
    """The review cannot reach a verdict. That is not the agent's doing, and accepts nothing."""

    def __init__(self, message: str, *, setup: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.setup = setup


@dataclass
class Job:
    review: Review
    brief: Brief
    workdir: Workdir
    store: Store
    changes: list[Change] = field(default_factory=list)
    fresh: bool = False
    """Reuse no earlier pass."""

    @property
    def tree(self) -> str:
        assert self.review.tree
        return self.review.tree

    @property
    def has_failed(self) -> bool:
        """Whether something blocks that is no matter of judgement."""
        return any(f.blocking and not f.id and f.rule != OBJECTION for f in self.review.findings)

    def block(self, rule: str, message: str, evidence: str | None = None) -> None:
        self.review.findings.append(
            Finding(rule=rule, blocking=True, message=message, evidence=evidence)
        )

    def note(self, rule: str, message: str, evidence: str | None = None) -> None:
        self.review.findings.append(
            Finding(rule=rule, blocking=False, message=message, evidence=evidence)
        )

    async def emit(
        self, kind: ReviewEvent, summary: str, wait_seconds: float | None = None
    ) -> None:
        """Say what is happening now, and for how many seconds at most."""
        review = self.review
        review.deadline = (
            datetime.now(UTC) + timedelta(seconds=wait_seconds) if wait_seconds else None
        )
        await self.store.commit([event_of(review, kind, summary)], [record_of(review)])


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
