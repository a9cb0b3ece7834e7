"""Waivers: a finding that a person has accepted does not block again.

After `verify`, a waiver holds in that repository for that one edit, which the finding's id stands
for. In a task it holds to the task's end, while later steps go on editing the file.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.events import Event
from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Review
from waypost_protocol.words import state_name
from waypost_server.locks import KeyedLocks
from waypost_server.redaction import Redactor
from waypost_server.reviews.change_set import UNREAD, paths_of
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence
from waypost_server.reviews.finding_ids import place_of, with_ids
from waypost_server.reviews.integrity import FileChange
from waypost_server.reviews.old_waivers import old_id
from waypost_server.reviews.record import KIND, event_of, record_of
from waypost_server.store import Record, Store

BY_A_PERSON = "Accepted by a person."
"""Stored reviews are read by these words, so they must stay."""
WAIVED = {"blocking": False, "waived": BY_A_PERSON}

# Quoted code, or a word that prose does not have: a number, a path, a test's name.
_NAME = re.compile(r"`[^`]*`|\w+(?:[.:/]+\w+)+|\w*[\d_]\w*")


class Waiver(BaseModel):
    review_id: str


async def identified(evidence: Evidence, context: Context) -> Evidence:
    """Redacts the waivable findings, and gives those that block the id that a waiver names."""
    redact = Redactor(context.workdir.env)  # a message quotes names and settings from the change
    findings = [f.model_copy(update={"message": redact.keys(f.message)}) for f in evidence.waivable]
    if any(finding.blocking for finding in findings):
        unread = await _unread_digests(context)
        findings = await asyncio.to_thread(with_ids, findings, context.change_set.files, unread)
    return replace(evidence, waivable=findings)


@dataclass(frozen=True)
class Waivers:
    store: Store
    _locks: KeyedLocks = field(default_factory=KeyedLocks)

    def lock(self, task_id: str) -> asyncio.Lock:
        return self._locks.of(task_id)

    async def apply(self, evidence: Evidence, review: Review, context: Context) -> Evidence:
        """Returns the evidence, with the findings that a person has accepted no longer blocking."""
        blocking = [finding for finding in evidence.waivable if finding.blocking]
        if named := [f.id for f in blocking if f.id and f.id in context.spec.options.accept]:
            await self.store.commit([_accepted_event(review)], _records(review, named))
        files, waived = {file.path: file for file in context.change_set.files}, set()
        async with self.lock(review.task_id or review.id):
            earlier = await self._accepted_before(review) if blocking else []
            for finding in blocking:
                file = files.get(finding.path or "")
                is_covered = any(_covers(each, finding, review, file) for each in earlier)
                if is_covered or await self._is_waived(finding, review, file):
                    waived.add(finding.id)
        findings = [f.model_copy(update=WAIVED) if f.id in waived else f for f in evidence.waivable]
        return replace(evidence, waivable=findings)

    async def raised_by(self, review_id: str | None, evidence: Evidence) -> list[str]:
        """Returns the ids of the findings in the evidence that blocked in that review too."""
        review = await self.store.get(KIND, review_id, Review) if review_id else None
        earlier = [f for f in review.findings if f.blocking and f.id] if review else []
        return [
            finding.id
            for finding in evidence.waivable
            if finding.id and any(_says_the_same(each, finding) for each in earlier)
        ]

    async def accept(self, review: Review, finding_ids: Sequence[str] | None) -> Review:
        if review.state != "done":
            raise Refusal(
                "invalidState",
                f"Review {review.id} has no verdict: it is {state_name(review.state)}.",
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
        events = [] if whole else [_accepted_event(review)]
        await self.store.commit(events, [record_of(review), *_records(review, ids)])
        return review

    async def _is_waived(self, finding: Finding, review: Review, file: FileChange | None) -> bool:
        keys = (_key(review, finding.id or ""), old_id(finding, review, file))
        return any([await self.store.get("waiver", key, Waiver) for key in keys])

    async def _accepted_before(self, review: Review) -> list[Finding]:
        """Returns what people accepted in this task, or with no task in this repository."""
        review_ids, cursor = set[str](), None
        while True:
            waivers, cursor = await self.store.page(
                "waiver", Waiver, owner=_owner(review), cursor=cursor
            )
            review_ids.update(waiver.review_id for waiver in waivers)
            if cursor is None:
                break
        reviews = [await self.store.get(KIND, id, Review) for id in review_ids]
        return [f for each in reviews if each for f in each.findings if f.waived == BY_A_PERSON]


def _owner(review: Review) -> str:
    return review.task_id or review.repository


def _key(review: Review, finding_id: str) -> str:
    return f"{finding_id} {_owner(review)}"


def _records(review: Review, ids: Sequence[str]) -> list[Record]:
    waiver = Waiver(review_id=review.id)
    return [Record("waiver", _key(review, id), waiver, _owner(review)) for id in ids]


def _accepted_event(review: Review) -> Event:
    event = event_of(review, "accepted", f"A person accepted findings of review {review.id}")
    event.by = "human"
    return event


def _covers(accepted: Finding, finding: Finding, review: Review, file: FileChange | None) -> bool:
    """Whether accepting one finding holds for another, though their ids differ."""
    if (accepted.rule, accepted.path) != (finding.rule, finding.path):
        return False
    # An old id is worked out from the message as it was stored, so today's wording plays no part.
    has_old_id = accepted.id == old_id(accepted, review, file)
    if review.task_id:
        in_place = has_old_id or place_of(accepted.id) == place_of(finding.id)
        return in_place and _says_the_same(accepted, finding)
    if file:  # The id vouches for every byte of it.
        return has_old_id and accepted.line == finding.line
    return has_old_id and _says_the_same(accepted, finding)


def _says_the_same(one: Finding, other: Finding) -> bool:
    """Whether two findings are about the same thing, however each is worded."""
    if (one.rule, one.path) != (other.rule, other.path):
        return False
    # Outside backticks, a test's name may be plain words, which `_NAME` passes over.
    is_pinned = "`" in one.message or one.line == other.line
    return one.message == other.message or (is_pinned and _names(one) == _names(other))


def _names(finding: Finding) -> set[str]:
    return {name.strip("`") for name in _NAME.findall(finding.message)}


async def _unread_digests(context: Context) -> dict[str, str]:
    """Returns a digest of both versions of each changed file that was not read."""
    unread = [file for file in context.change_set.files if UNREAD in (file.before, file.after)]
    if not unread:
        return {}
    snapshots = context.workdir.snapshots
    old, new = [
        await snapshots.object_ids(tree, paths_of(unread))
        for tree in (context.spec.base, context.tree)
    ]
    return {f.path: f"{old.get(f.old_path or f.path)} {new.get(f.path)}" for f in unread}
