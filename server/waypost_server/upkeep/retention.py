"""What is deleted with age. A kind of record that is not named here is kept for good."""

import asyncio
import json
import logging
import time
from pathlib import Path

from pydantic import BaseModel

from waypost_protocol.methods.daemon import Collected, CollectParams
from waypost_server.services import Services
from waypost_server.store import Record
from waypost_server.upkeep import objects

log = logging.getLogger(__name__)

DAY = 86_400
FIRST_LOOK = 300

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
_RECORDS = f"""{_KEPT}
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
_EVENTS = f"""{_KEPT}
SELECT seq FROM events WHERE written < :before AND subject NOT IN (
    SELECT 'task:' || id FROM task
    UNION SELECT 'review:' || id FROM review
    UNION SELECT 'session:' || id FROM session
)
"""
_FINISHED = """
SELECT id, json_extract(body, '$.run.worktree') FROM records
WHERE kind = 'task' AND NOT live AND written < :before
"""
_TREES = """
SELECT DISTINCT json_extract(body, '$.repository'), tree.atom FROM records, json_tree(body) AS tree
WHERE kind IN ('task', 'review') AND tree.type = 'text'
    AND tree.key IN ('tree', 'base', 'acceptedTree')
"""


class LastRun(BaseModel):
    at: float


async def collect(services: Services, params: CollectParams) -> Collected:
    store = services.store
    days = services.projects.user().retention_days if params.days is None else params.days
    before = int(time.time() - days * DAY) + 1
    async with services.tasks.lock("retention"):
        finished = await store.select(_FINISHED, {"before": before}) if params.tasks else []
        # A worktree that is still there may hold unsaved work, and only its task leads to it.
        forgotten = [id for id, worktree in finished if not (worktree and Path(worktree).exists())]
        values = {"before": before, "forgotten": json.dumps(forgotten)}
        records = [row for (row,) in await store.select(_RECORDS, values)]
        events = [row for (row,) in await store.select(_EVENTS, values)]
        if not params.dry_run:
            await store.discard("records", records, before)
            await store.discard("events", events, before)
            cited = [(Path(common), tree) for common, tree in await store.select(_TREES, {})]
            await objects.prune(
                services.snapshots.folder, cited, min(before, int(time.time()) - DAY)
            )
    return Collected(days=days, tasks=len(forgotten), events=len(events), records=len(records))


async def daily(services: Services) -> None:
    while True:
        await asyncio.sleep(FIRST_LOOK)
        try:
            last = await services.store.get("upkeep", "retention", LastRun)
            # A clock that has jumped ahead would make everything old, so it first has to hold.
            waited = time.time() - last.at if last else None
            if services.busy or (waited is not None and 0 <= waited < DAY):
                continue
            await services.store.commit(
                records=[Record("upkeep", "retention", LastRun(at=time.time()))]
            )
            if waited is not None and 0 <= waited < services.projects.user().retention_days * DAY:
                await collect(services, CollectParams())
        except Exception:
            log.exception("Old records could not be deleted")
