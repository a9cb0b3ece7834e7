import asyncio
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import pytest
from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.events import Event
from waypost_server.store import Record, Store, schema
from waypost_server.store.database import MAX_PAGE_BYTES


class Note(BaseModel):
    text: str


def event(summary, subject="test"):
    return Event(subject=subject, kind="test/said", summary=summary, at=datetime.now(UTC))


@pytest.fixture
async def store(tmp_path):
    opened = await Store.open(tmp_path / "db")
    yield opened
    await opened.close()


async def test_writes_that_arrive_together_share_a_transaction(store):
    statements = []
    await store._writer.run(lambda db: db.set_trace_callback(statements.append))
    await asyncio.gather(*(store.commit([event(str(n))]) for n in range(50)))
    assert statements.count("COMMIT") == 1
    assert [e.summary for e in (await store.events())[0]] == [str(n) for n in range(50)]


async def test_a_write_whose_caller_left_is_still_made(store):
    store.commit([event("kept")]).cancel()
    await store.commit([event("later")])
    assert [e.summary for e in (await store.events())[0]] == ["kept", "later"]


async def test_text_stays_text(store):
    hostile = "'); DROP TABLE records; --"
    await store.commit(records=[Record(hostile, hostile, Note(text=hostile), hostile)])
    assert await store.page(hostile, Note, owner=hostile) == ([Note(text=hostile)], None)


async def test_pages_reach_every_record_once(store):
    await store.commit(records=[Record("n", str(n), Note(text=str(n))) for n in range(5)])
    first, cursor = await store.page("n", Note, limit=3)
    second, end = await store.page("n", Note, limit=3, cursor=cursor)
    assert ([note.text for note in first + second], end) == (list("43210"), None)


async def test_a_page_ends_early_at_its_size_and_holds_at_least_one_record(store):
    sizes = [MAX_PAGE_BYTES // 3] * 3 + [MAX_PAGE_BYTES * 2]
    notes = [Record("n", str(n), Note(text="x" * size)) for n, size in enumerate(sizes)]
    await store.commit(records=notes)
    lengths, cursor = [], None
    while cursor or not lengths:
        page, cursor = await store.page("n", Note, cursor=cursor)
        lengths.append(len(page))
    assert lengths == [1, 2, 1]


async def test_a_follower_gets_the_past_and_then_the_future(store):
    await store.commit([event("old"), event("other", "elsewhere"), event("missed")])
    following = store.follow("test", since=1)
    assert (await anext(following)).summary == "missed"
    waiting = asyncio.ensure_future(anext(following))
    await store.commit([event("new")])
    assert (await waiting).summary == "new"


async def test_a_full_disk_refuses_the_write_and_spoils_nothing(store):
    await store._writer.run(lambda db: db.execute("PRAGMA max_page_count = 20").fetchall())
    with pytest.raises(Refusal, match="Nothing was changed"):
        await store.commit([event("small")], [Record("n", "big", Note(text="x" * 10**6))])
    await store.commit([event("after")])
    events, _ = await store.events()
    assert [(e.seq, e.summary) for e in events] == [(store.head, "after")]


async def test_a_migration_keeps_the_data_or_is_undone(tmp_path, monkeypatch):
    path = tmp_path / "db"
    first = await Store.open(path)
    await first.commit([event("old")])
    await first.close()
    with monkeypatch.context() as patch:
        broken = [*schema.MIGRATIONS, "DELETE FROM events; NONSENSE"]
        patch.setattr(schema, "connect", partial(schema.connect, migrations=broken))
        with pytest.raises(Refusal, match="Cannot open"):
            await Store.open(path)
    newer = schema.connect(path, [*schema.MIGRATIONS, "ALTER TABLE events ADD more"])
    assert newer.execute("SELECT seq, more FROM events").fetchall() == [(1, None)]
    newer.close()
    written = path.read_bytes()
    with pytest.raises(Refusal, match="newer Waypost"):
        await Store.open(path)
    assert path.read_bytes() == written


async def test_a_file_that_is_not_ours_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE theirs (x)")
    (tmp_path / "damaged").write_bytes(b"not a database" * 100)
    for name in ("other", "damaged"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(Refusal, match=r"(?i)move it aside"):
            await Store.open(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


async def test_a_follower_hears_of_a_write_only_after_its_writer(store):
    row = [("test", event("early").model_dump_json())]
    await store._write({"INSERT INTO events (subject, body) VALUES (?, ?)": row})
    waiting = asyncio.ensure_future(anext(store.follow("test", since=0)))
    await store.events()
    await store.events()
    assert not waiting.done()
    await store.commit([event("next")])
    assert (await waiting).summary == "early"


async def test_a_commit_after_closing_is_refused(tmp_path):
    store = await Store.open(tmp_path / "db")
    await store.close()
    with pytest.raises(Refusal, match="stopping"):
        await store.commit([event("late")])
