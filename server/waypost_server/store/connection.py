"""A SQLite connection that is used from the event loop without blocking it."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

R = TypeVar("R")


class Connection:
    """Runs functions of a connection on one thread of its own, in the order they are given."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="store")

    def run(self, function: Callable[[sqlite3.Connection], R]) -> asyncio.Future[R]:
        """Costs one round trip to the thread, however many statements `function` runs."""
        return asyncio.wrap_future(self._thread.submit(function, self._connection))

    async def close(self) -> None:
        closed = self.run(sqlite3.Connection.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(closed)
