"""Deletes old records and events. A kind of record that is not named here is kept for good."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.daemon import Collected, CollectParams
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Task
from waypost_server.maintenance import snapshot_pruning
from waypost_server.services import Services
from waypost_server.store import Record

log = logging.getLogger(__name__)

DAY = 86_400
POLL_SECONDS = 300
MAX_GAP_SECONDS = 7 * DAY
"""More than this between two runs may be a clock that jumped, and does not count towards age."""

# What stays: `task` and `review` hold the ids, `session` those that a task or a handoff cites.
_KEPT = """
WITH task AS (
    SELECT id, json_extract(body, '$.sessionId') AS session FROM records
    WHERE kind = 'task' AND id NOT IN (SELECT value FROM json_each(:forgotten))
), review AS (
    SELECT id, body FROM records
    WHERE kind = 'review'
        AND (live OR written >= :before OR json_extract(body, '$.taskId') IN (SELECT id FROM task))
), session AS (
    SELECT session AS id FROM task WHERE session IS NOT NULL
    UNION SELECT owner FROM records WHERE kind = 'manifest'
)
"""
_EXPIRED_RECORDS = f"""{_KEPT}
SELECT position FROM records WHERE written < :before AND NOT live AND CASE
    WHEN kind IN ('task', 'environment') THEN id NOT IN (SELECT id FROM task)
    WHEN kind IN ('review', 'evidence') THEN id NOT IN (SELECT id FROM review)
    WHEN kind = 'output' THEN id NOT IN (
        SELECT coalesce(json_extract(value, '$.outputId'), '')
        FROM review, json_each(review.body, '$.checks')
    )
    WHEN kind IN ('exchange', 'waiver') THEN owner NOT IN (SELECT id FROM task)
    WHEN kind IN ('result', 'passed', 'request') THEN 1
    WHEN kind IN ('sessionCall', 'sessionPrompt', 'sessionTurn', 'guardAnswer', 'batch')
        THEN owner NOT IN (SELECT id FROM session)
    WHEN kind IN ('session', 'sessionCircuit', 'sessionFacts', 'window')
        THEN id NOT IN (SELECT id FROM session) AND id NOT IN (
            SELECT id FROM records WHERE kind = 'session' AND (live OR written >= :before)
        )
END
"""
_EXPIRED_EVENTS = f"""{_KEPT}
SELECT seq FROM events WHERE written < :before AND subject NOT IN (
    SELECT 'task:' || id FROM task
    UNION SELECT 'review:' || id FROM review
    UNION SELECT 'session:' || id FROM session
)
"""
_FINISHED_TASKS = """
SELECT id, json_extract(body, '$.run.worktree') FROM records
WHERE kind = 'task' AND NOT live AND written < :before
"""
# By their shape, so that no field which holds a snapshot can be overlooked.
_CITED_OBJECTS = """
SELECT DISTINCT field.atom FROM records, json_tree(body) AS field
WHERE kind IN ('task', 'review') AND field.type = 'text'
    AND length(field.atom) IN (40, 64) AND field.atom NOT GLOB '*[^0-9a-f]*'
"""
_DAMAGED_RECORDS = "SELECT id FROM records WHERE kind = :kind AND NOT json_valid(body)"
_EARLIEST = "SELECT coalesce(min(written), :at) FROM events WHERE seq > :head"


class RetentionRun(BaseModel):
    at: float
    head: int
    """The last event at that run. What came later is younger, whatever time it bears."""
    age: float = 0
    """Seconds since, as far as they can be believed."""


class RetentionHistory(BaseModel):
    """The daily runs, oldest first."""

    looks: list[RetentionRun] = []


async def collect(
    services: Services, params: CollectParams, at_latest: float = float("inf"), clients: int = 0
) -> Collected:
    """Deletes what has expired. `clients` is how many of those that are connected asked for it."""
    store = services.store
    days = services.projects.user().retention_days if params.days is None else params.days
    before = int(min(time.time() - days * DAY + 1, at_latest))
    async with services.retention_lock:
        # The queries look inside these. Reading a damaged one mends it, or sets it aside.
        for kind, model in (("task", Task), ("review", Review)):
            for (id,) in await store.select(_DAMAGED_RECORDS, {"kind": kind}):
                with suppress(Refusal):
                    await store.get(kind, id, model)
        finished = await store.select(_FINISHED_TASKS, {"before": before}) if params.tasks else []
        # A worktree that is still there may hold unsaved work, and only its task leads to it.
        forgotten = [id for id, worktree in finished if not (worktree and Path(worktree).exists())]
        values = {"before": before, "forgotten": json.dumps(forgotten)}
        records = [row for (row,) in await store.select(_EXPIRED_RECORDS, values)]
        events = [row for (row,) in await store.select(_EXPIRED_EVENTS, values)]
        if not params.dry_run:
            await store.delete_rows("records", records, before)
            await store.delete_rows("events", events, before)
            await _prune_snapshots(services, before, clients)
        checkpoints = await services.checkpoints.expire(before, dry_run=params.dry_run)
    return Collected(
        days=days, tasks=len(forgotten), events=len(events), records=len(records) + checkpoints
    )


async def _prune_snapshots(services: Services, before: int, clients: int) -> None:
    in_use_since = time.time() - (DAY if services.jobs.busy else 0)
    connections, alone = services.connections, services.clients <= clients

    def is_undisturbed() -> bool:
        return alone and services.connections == connections and not services.busy

    cited = {name.encode() for (name,) in await services.store.select(_CITED_OBJECTS, {})}
    cited |= await asyncio.to_thread(services.workdirs.noted_objects)
    keep = snapshot_pruning.Keep(cited, before, in_use_since, is_undisturbed)
    await snapshot_pruning.prune(services.snapshots.folder, keep)


async def run_daily(services: Services) -> None:
    while True:
        await asyncio.sleep(POLL_SECONDS)
        try:
            if not services.busy:
                await run_if_due(services)
        except Refusal as refusal:
            log.warning("Old records could not be deleted. %s", refusal.message)
        except Exception:
            log.exception("Old records could not be deleted")


async def run_if_due(services: Services) -> None:
    """Once a day, deletes what was there at a run that is old enough by the gaps since."""
    store, now = services.store, time.time()
    looks = (await store.get("upkeep", "retention", RetentionHistory) or RetentionHistory()).looks
    if looks and 0 <= now - looks[-1].at < DAY:
        return
    for earlier in looks:
        earlier.age += min(max(now - looks[-1].at, 0), MAX_GAP_SECONDS)
    keep = services.projects.user().retention_days * DAY
    old = [earlier for earlier in looks if earlier.age >= keep]
    looks = [*old[-1:], *looks[len(old) :], RetentionRun(at=now, head=store.head)]
    await store.commit(records=[Record("upkeep", "retention", RetentionHistory(looks=looks))])
    if old:
        ((earliest,),) = await store.select(_EARLIEST, old[-1].model_dump())
        await collect(services, CollectParams(), min(old[-1].at, earliest))
