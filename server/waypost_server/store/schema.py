"""The schema, as the migrations that lead to it. A released migration is never edited."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from waypost_protocol.errors import Refusal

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


def connect(path: Path, migrations: Sequence[str] = MIGRATIONS) -> sqlite3.Connection:
    """Opens the file for writing, at the newest schema. One that is not ours is left untouched."""
    with ExitStack() as on_failure:
        connection = sqlite3.connect(path, check_same_thread=False)
        on_failure.callback(connection.close)
        version = _version(connection, path, len(migrations))
        connection.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL;PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        )
        for number, script in enumerate(migrations[version:], version + 1):
            connection.executescript(
                f"BEGIN; {script}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {number}; COMMIT;"
            )
        on_failure.pop_all()
    return connection


def _version(connection: sqlite3.Connection, path: Path, newest: int) -> int:
    ((version, application, tables),) = connection.execute(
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
