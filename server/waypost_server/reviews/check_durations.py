"""Remembers how long each check of a repository last took, so that watching can skip slow ones."""

import hashlib
import time

from pydantic import BaseModel

from waypost_protocol.checks import Check, CheckResult
from waypost_server.store import Record
from waypost_server.tasks.workdir import Workdir

KEEP_SECONDS = 7 * 86_400


class _Duration(BaseModel):
    seconds: float
    until: float


def record_of(workdir: Workdir, result: CheckResult, keep: float = KEEP_SECONDS) -> Record:
    duration = _Duration(seconds=result.seconds, until=time.time() + keep)
    return Record("result", _key(workdir, result.check), duration)


async def record(workdir: Workdir, result: CheckResult, keep: float = KEEP_SECONDS) -> None:
    await workdir.store.commit(records=[record_of(workdir, result, keep)])


async def last_seconds(workdir: Workdir, check: Check) -> float | None:
    """Returns None after a while, so that a check which has become quicker is tried again."""
    known = await workdir.store.get("result", _key(workdir, check), _Duration)
    return known.seconds if known and 0 < known.until - time.time() <= KEEP_SECONDS else None


def _key(workdir: Workdir, check: Check) -> str:
    identity = repr((workdir.snapshots.repository.common, check.run, check.cwd))
    return f"duration {hashlib.sha256(identity.encode()).hexdigest()}"
