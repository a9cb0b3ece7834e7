"""A clock that jumps. Retention is given a clock of its own; `tests/e2e` moves a daemon's."""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from waypost_protocol.events import Event
from waypost_protocol.home import Home
from waypost_server.maintenance import retention
from waypost_server.maintenance.retention import DAY
from waypost_server.services import Services


class Calendar:
    def __init__(self, services):
        self.services, self.now = services, time.time()

    async def log(self, summary):
        event = Event(subject="session:s", kind="test/said", summary=summary, at=datetime.now(UTC))
        await self.services.store.commit([event])
        with closing(sqlite3.connect(self.services.home.database)) as database, database:
            stamp = "UPDATE events SET written = ? WHERE seq = ?"
            database.execute(stamp, (int(self.now), self.services.store.head))

    async def after(self, *gaps):
        """What is left after a look at the end of each of these numbers of days."""
        for days in gaps:
            self.now += days * DAY
            await retention.run_if_due(self.services)
        return [event.summary for event in (await self.services.store.events())[0]]


@pytest.fixture
async def calendar(tmp_path, monkeypatch):
    home = Home(tmp_path)
    home.config.write_text("retention_days = 30")
    calendar = Calendar(await Services.start(home))
    monkeypatch.setattr(retention, "time", SimpleNamespace(time=lambda: calendar.now))
    yield calendar
    await calendar.services.close()


async def test_with_a_steady_clock_the_old_goes_and_the_young_stays(calendar):
    await calendar.log("old")
    await calendar.after(*[1] * 10)
    await calendar.log("young")
    assert await calendar.after(*[1] * 19) == ["old", "young"]
    assert await calendar.after(1, 1) == ["young"]


@pytest.mark.parametrize("jump", [29, 400, -400])
async def test_a_jump_makes_nothing_old_however_long_it_holds(calendar, jump):
    await calendar.log("before")
    await calendar.after(1, jump)
    await calendar.log("during")
    assert await calendar.after(1, 1, 1) == ["before", "during"]
    assert await calendar.after(-jump, 1, 1, 1) == ["before", "during"]


async def test_what_was_written_while_the_clock_was_briefly_far_behind_stays(calendar):
    await calendar.after(*[5] * 8)
    calendar.now -= 9000 * DAY
    await calendar.log("young")
    calendar.now += 9000 * DAY
    assert await calendar.after(1, 1) == ["young"]


async def test_deleting_goes_on_after_a_jump(calendar):
    await calendar.log("old")
    assert await calendar.after(1, 400, *[5] * 5) == []
