"""One SQLite file: the event log, and beside it the current state of everything."""

from waypost_server.store.database import Record, Store

__all__ = ["Record", "Store"]
