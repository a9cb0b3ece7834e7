"""Reads, and the one writer.

A commit returns once it is on disk. Commits that arrive while another is being written share the
next transaction. Reads have a connection of their own, so they never see what is not yet durable.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeVar

import aiosqlite
from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.events import Event
from waypost_server.store import schema

M = TypeVar("M", bound=BaseModel)

# A page of results ends early at this size, so that it always fits in one message.
PAGE_CHARACTERS = 2 * 2**20
DISCARDED_AT_ONCE = 200


@dataclass(frozen=True)
class Record:
    """The current state of one thing."""

    kind: str
    id: str
    value: BaseModel | None
    """None deletes it."""
    owner: str | None = None
    """What it is listed under."""
    live: bool = False
    """Whether a starting daemon needs to see it."""


@dataclass(frozen=True)
class _Write:
    events: list[tuple[str, str]]
    records: dict[tuple[str, str], tuple[str | None, bool, str] | None]
    done: asyncio.Future[None]


class Store:
    def __init__(
        self, path: Path, writer: aiosqlite.Connection, reader: aiosqlite.Connection, head: int
    ) -> None:
        self.head = head
        """The `seq` of the last durable event."""
        self._path = path
        self._writer = writer
        self._reader = reader
        self._waiting: list[_Write] = []
        self._flushing: asyncio.Task[None] | None = None
        self._written = asyncio.Event()

    @classmethod
    async def open(cls, path: Path) -> Self:
        writer = await schema.connect(path)
        reader = await aiosqlite.connect(path)
        ((head,),) = await reader.execute_fetchall(
            "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'"
        )
        return cls(path, writer, reader, head)

    async def close(self) -> None:
        if self._flushing:
            await self._flushing
        await self._reader.close()
        await self._writer.close()

    def commit(
        self, events: Sequence[Event] = (), records: Sequence[Record] = ()
    ) -> asyncio.Future[None]:
        """Write all of it or none. It is queued at once, and cancelling the wait undoes nothing."""
        write = _Write(
            [(e.subject, e.model_dump_json(exclude={"seq"}, exclude_none=True)) for e in events],
            {
                (r.kind, r.id): None
                if r.value is None
                else (r.owner, r.live, r.value.model_dump_json(exclude_none=True))
                for r in records
            },
            asyncio.get_running_loop().create_future(),
        )
        self._waiting.append(write)
        if not self._flushing:
            self._flushing = asyncio.create_task(self._flush())
        return write.done

    async def get(self, kind: str, id: str, model: type[M]) -> M | None:
        rows = await self._read("SELECT body FROM records WHERE kind = ? AND id = ?", kind, id)
        return model.model_validate_json(rows[0][0]) if rows else None

    async def live(self, kind: str, model: type[M]) -> list[M]:
        rows = await self._read(
            "SELECT body FROM records INDEXED BY live_records WHERE kind = ? AND live", kind
        )
        return [model.model_validate_json(body) for (body,) in rows]

    async def page(
        self,
        kind: str,
        model: type[M],
        *,
        owner: str | None = None,
        live: bool = False,
        cursor: int | None = None,
        limit: int = 100,
    ) -> tuple[list[M], int | None]:
        """Records, newest first, and the cursor of the next page if there is one."""
        rows = await self._read(
            "SELECT position, body FROM records WHERE kind = ? AND position < ?"
            f"{'' if owner is None else ' AND owner = ?'}{' AND live' if live else ''}"
            " ORDER BY position DESC LIMIT ?",
            kind,
            2**63 - 1 if cursor is None else cursor,
            *([] if owner is None else [owner]),
            limit + 1,
        )
        rows, following = _cut(rows, limit)
        return [model.model_validate_json(body) for _, body in rows], following

    async def events(
        self, subject: str | None = None, since: int = 0, limit: int = 100
    ) -> tuple[list[Event], int | None]:
        """Events after `since`, oldest first, and the cursor of the next page if there is one."""
        rows = await self._read(
            "SELECT seq, body FROM events WHERE seq > ?"
            f"{'' if subject is None else ' AND subject = ?'} ORDER BY seq LIMIT ?",
            since,
            *([] if subject is None else [subject]),
            limit + 1,
        )
        rows, following = _cut(rows, limit)
        return [_event(row) for row in rows], following

    async def latest_events(self, subject: str, limit: int) -> list[Event]:
        """The end of one subject's log, oldest first."""
        rows = await self._read(
            "SELECT seq, body FROM events WHERE subject = ? ORDER BY seq DESC LIMIT ?",
            subject,
            limit,
        )
        return [_event(row) for row in reversed(rows)]

    async def follow(self, subject: str | None, since: int) -> AsyncIterator[Event]:
        """Every event after `since`, for ever. A slow reader costs no memory: the log waits."""
        while True:
            written, head = self._written, self.head
            events, following = await self.events(subject, since)
            # A read can see a commit before its writer has resumed and brought memory up to date.
            settled = [event for event in events if event.seq <= head]
            for event in settled:
                since = event.seq
                yield event
            if following is None or len(settled) < len(events):
                await written.wait()

    async def select(self, query: str, values: Mapping[str, object]) -> list[sqlite3.Row]:
        """For upkeep. A long scan has its own connection, so that no request waits behind it."""
        async with aiosqlite.connect(self._path) as scanner:
            return list(await scanner.execute_fetchall(query, values))

    async def discard(
        self, table: Literal["events", "records"], rows: Sequence[int], before: int
    ) -> None:
        """Delete rows that nobody has written since `before`, a few at a time between commits."""
        statement = f"DELETE FROM {table} WHERE rowid = ? AND written < {int(before)}"
        for start in range(0, len(rows), DISCARDED_AT_ONCE):
            some = [(row,) for row in rows[start : start + DISCARDED_AT_ONCE]]
            await self._write({statement: some})
            await self._writer.executescript("PRAGMA incremental_vacuum")

    async def _write(self, statements: Mapping[str, Sequence[tuple[object, ...]]]) -> None:
        connection = self._writer._conn

        def write() -> None:
            with connection:
                for statement, rows in statements.items():
                    if rows:
                        connection.executemany(statement, rows)

        # aiosqlite's public calls cost a round trip to its thread each, on every tool call's path.
        await self._writer._execute(write)  # type: ignore[no-untyped-call]

    async def _read(self, query: str, *values: object) -> list[sqlite3.Row]:
        try:
            return list(await self._reader.execute_fetchall(query, values))
        except sqlite3.Error as error:
            raise Refusal("unavailable", f"Cannot read {self._path}: {error}.") from error

    async def _flush(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            fault = None
            try:
                await self._transact(group)
            except (sqlite3.Error, UnicodeError) as error:
                fault = f"Cannot write to {self._path}: {error}. Nothing was changed."
            for write in group:
                if write.done.cancelled():
                    continue
                if fault:
                    write.done.set_exception(Refusal("unavailable", fault))
                else:
                    write.done.set_result(None)
        self._flushing = None

    async def _transact(self, group: list[_Write]) -> None:
        events = [event for write in group for event in write.events]
        records = {key: row for write in group for key, row in write.records.items()}
        statements: dict[str, Sequence[tuple[object, ...]]] = {
            "INSERT INTO events (subject, body) VALUES (?, ?)": events,
            "INSERT INTO records (kind, id, owner, live, body) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (kind, id) DO UPDATE"
            " SET owner = excluded.owner, live = excluded.live, written = excluded.written,"
            " body = excluded.body": [(*key, *row) for key, row in records.items() if row],
            "DELETE FROM records WHERE kind = ? AND id = ?": [
                key for key, row in records.items() if not row
            ],
        }
        await self._write(statements)
        if events:
            self.head += len(events)
            written, self._written = self._written, asyncio.Event()
            written.set()


def _event(row: sqlite3.Row) -> Event:
    event = Event.model_validate_json(row[1])
    event.seq = row[0]
    return event


def _cut(rows: list[sqlite3.Row], limit: int) -> tuple[list[sqlite3.Row], int | None]:
    size = 0
    for count, (_, body) in enumerate(rows):
        size += len(body)
        if count == limit or (count and size > PAGE_CHARACTERS):
            return rows[:count], rows[count - 1][0]
    return rows, None
