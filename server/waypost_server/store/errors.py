"""Turns SQLite's errors into what has happened to the file and what a person can do about it."""

import sqlite3
from pathlib import Path

from waypost_protocol.errors import Refusal

_DAMAGED = (
    "It is damaged. After `waypost daemon stop`, restore it from a backup, or move it aside to "
    "start afresh. Branches and worktrees stay."
)
_UNWRITABLE = "Make it and its folder writable, then try again."
_ADVICE = {
    sqlite3.SQLITE_FULL: "Free some space on that disk, then try again.",
    sqlite3.SQLITE_IOERR: "Its disk is full, over a quota or failing. Mend that, then try again.",
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_BUSY: "Close the other program that has it open, then try again.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


def to_refusal(action: str, path: Path, error: Exception, outcome: str = "") -> Refusal:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    advice = _ADVICE.get(code, "Try again after `waypost daemon stop`.")
    cause = f"Cannot {action} {path}: {str(error) or type(error).__name__}."
    return Refusal("unavailable", " ".join(filter(None, (cause, outcome, advice))))
