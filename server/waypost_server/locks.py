"""Locks by name, which exist only while someone holds or awaits them."""

import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary


class KeyedLocks(WeakValueDictionary[Hashable, asyncio.Lock]):
    def of(self, key: Hashable) -> asyncio.Lock:
        return self.setdefault(key, asyncio.Lock())
