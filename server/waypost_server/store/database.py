"""The store: its reads, and the one writer.

A commit returns once it is on disk. Commits that arrive while another is being written share the
next transaction. Reads have a connection of their own, so they never see what is not yet durable.
"""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ValidationError

from waypost_protocol.errors import Refusal
from waypost_protocol.event_kinds import StoreEvent
from waypost_protocol.events import Event
from waypost_server.store import errors, schema
from waypost_server.store.connection import Connection

log = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)
R = TypeVar("R")
Row = tuple[Any, ...]

# A page of results ends early at this size, so that it always fits in one message.
MAX_PAGE_BYTES = 2 * 2**20
# More would only pile up in memory, since one thread reads them all.
MAX_CONCURRENT_PAGES = 4
DELETE_BATCH_ROWS = 200

# A choice that has been added, or a bound that has been raised, needs no migration.
_LATER_VERSION_ERRORS = {"literal_error", "too_long", "string_too_long", "less_than_equal"}

_NOT_UTF8 = "A name that is not UTF-8 cannot be stored. Rename that file or folder."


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
class _PendingCommit:
    events: list[tuple[str, str]]
    records: dict[tuple[str, str], tuple[str | None, bool, str] | None]
    done: asyncio.Future[None]


class Store:
    def __init__(self, path: Path, writer: Connection, reader: Connection) -> None:
        self.head = 0
        """The `seq` of the last durable event."""
        self.on_fault: Callable[[Refusal], None] = lambda _: None
        """Called when the file cannot be read or written."""
        self.rebuilders: dict[str, Callable[[str], Awaitable[BaseModel | None]]] = {}
        """By kind: rebuilds a damaged record from its id, if it can."""
        self._path = path
        self._writer = writer
        self._reader = reader
        self._pending: list[_PendingCommit] = []
        self._flushing: asyncio.Task[None] | None = None
        self._closed = False
        self._written = asyncio.Event()
        self._paging = asyncio.Semaphore(MAX_CONCURRENT_PAGES)
        self._notices: list[Event] = []

    @classmethod
    async def open(cls, path: Path) -> Self:
        try:
            writer = await asyncio.to_thread(schema.connect, path)
            reader = await asyncio.to_thread(sqlite3.connect, path, check_same_thread=False)
        except sqlite3.Error as error:
            raise errors.to_refusal("open", path, error) from error
        # So that a body which is no longer UTF-8 spoils its own row, and not the whole query.
        reader.text_factory = bytes
        store = cls(path, Connection(writer), Connection(reader))
        try:
            ((store.head,),) = await store._rows(
                "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'"
            )
        except Refusal:
            await store.close()
            raise
        return store

    async def close(self) -> None:
        while self._flushing:
            await self._flushing
        self._closed = True
        await self._reader.close()
        await self._writer.close()

    def commit(
        self, events: Sequence[Event] = (), records: Sequence[Record] = ()
    ) -> asyncio.Future[None]:
        """Writes all of it or none. It is queued at once, and cancelling undoes nothing."""
        write = _PendingCommit(
            [(e.subject, e.model_dump_json(exclude={"seq"}, exclude_none=True)) for e in events],
            {
                (r.kind, r.id): None
                if r.value is None
                else (r.owner, r.live, r.value.model_dump_json(exclude_none=True))
                for r in records
            },
            asyncio.get_running_loop().create_future(),
        )
        if self._closed:
            write.done.set_exception(Refusal("unavailable", "The daemon is stopping. Try again."))
            return write.done
        try:
            # Found only in the transaction, this would fail the writes that share it.
            "".join([*(e.subject for e in events), *(f"{r.id}{r.owner}" for r in records)]).encode()
        except UnicodeError:
            write.done.set_exception(Refusal("setup", _NOT_UTF8))
            return write.done
        self._pending.append(write)
        if not self._flushing:
            self._flushing = asyncio.create_task(self._flush())
        return write.done

    async def get(self, kind: str, id: str, model: type[M]) -> M | None:
        """Returns a record, or None. A damaged one is refused once, and from then on is absent."""
        rows = await self._rows(
            "SELECT position, body, id FROM records WHERE kind = ? AND id = ?", kind, id
        )
        return await self._parse_record(kind, rows[0], model) if rows else None

    async def live_records(self, kind: str, model: type[M]) -> list[M]:
        rows = await self._rows(
            "SELECT position, body, id FROM records INDEXED BY live_records"
            " WHERE kind = ? AND live",
            kind,
        )
        return await self._parse_records(kind, rows, model)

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
        """Returns records, newest first, and the cursor of the next page if there is one."""
        rows, next_cursor = await self._page(
            limit,
            "SELECT position, body, id FROM records WHERE kind = ? AND position < ?"
            f"{'' if owner is None else ' AND owner = ?'}{' AND live' if live else ''}"
            " ORDER BY position DESC LIMIT ?",
            kind,
            2**63 - 1 if cursor is None else cursor,
            *([] if owner is None else [owner]),
        )
        return await self._parse_records(kind, rows, model), next_cursor

    async def events(
        self, subject: str | None = None, since: int = 0, limit: int = 100
    ) -> tuple[list[Event], int | None]:
        """Returns events after `since`, oldest first, and the cursor of the next page, if any."""
        rows, next_cursor = await self._page(
            limit,
            "SELECT seq, body, subject FROM events WHERE seq > ?"
            f"{'' if subject is None else ' AND subject = ?'} ORDER BY seq LIMIT ?",
            since,
            *([] if subject is None else [subject]),
        )
        return [_parse_event(row) for row in rows], next_cursor

    async def whole_log(self, subject: str) -> list[Event]:
        events, cursor = await self.events(subject, 0, 1000)
        while cursor:
            more, cursor = await self.events(subject, cursor, 1000)
            events += more
        return events

    async def latest_events(self, subject: str, limit: int) -> list[Event]:
        """Returns the end of one subject's log, oldest first."""
        rows = await self._rows(
            "SELECT seq, body, subject FROM events WHERE subject = ? ORDER BY seq DESC LIMIT ?",
            subject,
            limit,
        )
        return [_parse_event(row) for row in reversed(rows)]

    async def follow(self, subject: str | None, since: int) -> AsyncIterator[Event]:
        """Yields every event after `since`, for ever. A slow reader costs no memory."""
        notices_seen = 0
        while True:
            written, head = self._written, self.head
            try:
                events, next_cursor = await self.events(subject, since)
            except Refusal as refusal:
                since, next_cursor = max(since, head), None
                events = [_transient_event(subject or "daemon", "damaged", refusal.message, since)]
            # A read can see a commit before its writer has resumed and brought memory up to date.
            durable = [event for event in events if event.seq <= head]
            for event in durable:
                since = event.seq
                yield event
            if next_cursor is None or len(durable) < len(events):
                notices, notices_seen = self._notices[notices_seen:], len(self._notices)
                for event in notices:
                    if subject in (None, event.subject):
                        yield event
                await written.wait()

    def notify_followers(self, subjects: Sequence[str], summary: str) -> None:
        """Tells those who follow these subjects why their logs break off, without a write."""
        self._notices += [_transient_event(s, "failed", summary, self.head) for s in subjects]
        self._wake_followers()

    async def select(self, query: str, values: Mapping[str, object]) -> list[Row]:
        """Runs a maintenance query on a connection of its own, so that no request waits for it."""

        def scan() -> list[Row]:
            with closing(sqlite3.connect(self._path)) as connection:
                return connection.execute(query, values).fetchall()

        try:
            return await asyncio.to_thread(scan)
        except sqlite3.Error as error:
            raise errors.to_refusal("read", self._path, error) from error

    async def delete_rows(
        self, table: Literal["events", "records"], rows: Sequence[int], before: int
    ) -> None:
        """Deletes rows that nobody has written since `before`, a few at a time between commits."""
        statement = f"DELETE FROM {table} WHERE rowid = ? AND written < {int(before)}"
        for start in range(0, len(rows), DELETE_BATCH_ROWS):
            batch = [(row,) for row in rows[start : start + DELETE_BATCH_ROWS]]
            try:
                await self._write({statement: batch})
                await self._writer.run(lambda db: db.executescript("PRAGMA incremental_vacuum"))
            except sqlite3.Error as error:
                raise errors.to_refusal("delete from", self._path, error) from error

    async def _parse_records(self, kind: str, rows: list[Row], model: type[M]) -> list[M]:
        """Skips damaged rows, which must not hide the others or keep a daemon from starting."""
        found = []
        for row in rows:
            with suppress(Refusal):
                found.append(await self._parse_record(kind, row, model))
        return found

    async def _parse_record(self, kind: str, row: Row, model: type[M]) -> M:
        position, body, name = row
        try:
            return model.model_validate_json(body)
        except ValidationError as error:
            error_types = {fault["type"] for fault in error.errors()}
        id = name.decode(errors="replace")
        rebuilt = await self.rebuilders[kind](id) if kind in self.rebuilders else None
        if isinstance(rebuilt, model):
            log.warning("The record of %s %s was damaged, and is made anew from its log", kind, id)
            text = rebuilt.model_dump_json(exclude_none=True)
            with suppress(Refusal):
                await self._repair(position, body, "body = ?", text)
            return rebuilt
        if error_types <= _LATER_VERSION_ERRORS:
            message = f"The record of {kind} {id} in {self._path} has a value of a later version."
            log.warning("%s", message)
            raise Refusal("setup", f"{message} It is left as it is. Upgrade Waypost.")
        message = f"The record of {kind} {id} in {self._path} is damaged, and has been set aside."
        log.warning("%s", message)
        await self._repair(position, body, "kind = 'damaged', id = kind || ' ' || id, live = 0")
        raise Refusal("unavailable", f"{message} Try again: Waypost goes on without it.")

    async def _repair(self, position: int, body: bytes, change: str, *values: object) -> None:
        """Applies `change` to a record, unless a commit has replaced that body meanwhile."""
        where = "position = ? AND CAST(body AS BLOB) = CAST(? AS BLOB)"
        statement = f"UPDATE OR REPLACE records SET {change} WHERE {where}"
        try:
            await self._write({statement: [(*values, position, body)]})
        except sqlite3.Error as error:
            raise self._report_fault("write to", error) from error

    async def _write(self, statements: Mapping[str, Sequence[Row]]) -> None:
        """Runs each statement for each of its rows, all in one transaction."""

        def write(connection: sqlite3.Connection) -> None:
            with connection:
                for statement, rows in statements.items():
                    if rows:
                        connection.executemany(statement, rows)

        await self._writer.run(write)

    async def _read(self, function: Callable[[sqlite3.Connection], R]) -> R:
        try:
            return await self._reader.run(function)
        except UnicodeError:
            raise Refusal("setup", _NOT_UTF8) from None
        except sqlite3.Error as error:
            raise self._report_fault("read", error) from error

    async def _rows(self, query: str, *values: object) -> list[Row]:
        return await self._read(lambda connection: connection.execute(query, values).fetchall())

    async def _page(self, limit: int, query: str, *values: object) -> tuple[list[Row], int | None]:
        def read(connection: sqlite3.Connection) -> tuple[list[Row], int | None]:
            rows: list[Row] = []
            size = 0
            with closing(connection.execute(query, (*values, limit + 1))) as cursor:
                for position, body, name in cursor:
                    size += len(body) + len(name)
                    if rows and (len(rows) == limit or size > MAX_PAGE_BYTES):
                        return rows, rows[-1][0]
                    rows.append((position, body, name))
            return rows, None

        async with self._paging:
            return await self._read(read)

    def _report_fault(self, action: str, error: Exception, outcome: str = "") -> Refusal:
        self.on_fault(refusal := errors.to_refusal(action, self._path, error, outcome))
        return refusal

    async def _flush(self) -> None:
        while self._pending:
            group, self._pending = self._pending, []
            fault = None
            try:
                await self._transact(group)
            except (sqlite3.Error, MemoryError) as error:
                fault = self._report_fault("write to", error, "Nothing was changed.").message
            for write in group:
                if write.done.cancelled():
                    continue
                if fault:
                    write.done.set_exception(Refusal("unavailable", fault))
                else:
                    write.done.set_result(None)
        self._flushing = None

    async def _transact(self, group: list[_PendingCommit]) -> None:
        events = [event for write in group for event in write.events]
        records = {key: row for write in group for key, row in write.records.items()}
        statements: dict[str, Sequence[Row]] = {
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
            self._wake_followers()

    def _wake_followers(self) -> None:
        written, self._written = self._written, asyncio.Event()
        written.set()


def _parse_event(row: Row) -> Event:
    seq, body, subject = row
    try:
        event = Event.model_validate_json(body)
    except ValidationError:
        summary = "This event is damaged, and cannot be shown."
        return _transient_event(subject.decode(errors="replace"), "damaged", summary, seq)
    event.seq = seq
    return event


def _transient_event(subject: str, kind: StoreEvent, summary: str, seq: int) -> Event:
    now = datetime.now(UTC)
    return Event(seq=seq, subject=subject, kind=f"store/{kind}", summary=summary, at=now)
