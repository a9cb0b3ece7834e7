"""The schema, as the migrations that lead to it. A released migration is never edited."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

import aiosqlite

from waypost_protocol.errors import Refusal
from waypost_server.store import faults

APPLICATION_ID = 0x57505354  # "WPST"

MIGRATIONS = (
    """
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        subject TEXT NOT NULL,
        written INTEGER NOT NULL DEFAULT (strftime('%s')),
        body TEXT NOT NULL
    );
    CREATE INDEX events_by_subject ON events (subject);

    CREATE TABLE records (
        position INTEGER PRIMARY KEY,
        kind TEXT NOT NULL,
        id TEXT NOT NULL,
        owner TEXT,
        live INTEGER NOT NULL,
        written INTEGER NOT NULL DEFAULT (strftime('%s')),
        body TEXT NOT NULL,
        UNIQUE (kind, id)
    );
    CREATE INDEX records_by_owner ON records (kind, owner);
    CREATE INDEX live_records ON records (kind) WHERE live;
    """,
)


async def connect(path: Path, migrations: Sequence[str] = MIGRATIONS) -> aiosqlite.Connection:
    """Open the file for writing, at the newest schema. One that is not ours is left untouched."""
    connection = None
    try:
        connection = await aiosqlite.connect(path)
        version = await _version(connection, path, len(migrations))
        await connection.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL;PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        )
        for number, script in enumerate(migrations[version:], version + 1):
            await connection.executescript(
                f"BEGIN; {script}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {number}; COMMIT;"
            )
    except BaseException as error:
        if connection:
            await connection.close()
        if isinstance(error, sqlite3.Error):
            raise faults.refusal("open", path, error) from error
        raise
    return connection


async def _version(connection: aiosqlite.Connection, path: Path, newest: int) -> int:
    ((version, application, tables),) = await connection.execute_fetchall(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    )
    if tables and application != APPLICATION_ID:
        raise Refusal("unavailable", f"{path} is not Waypost's database. Move it aside.")
    if version > newest:
        raise Refusal(
            "unavailable",
            f"{path} was written by a newer Waypost (schema {version}; this one knows {newest}). "
            "Upgrade Waypost.",
        )
    return int(version)
