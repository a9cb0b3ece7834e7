"""Keeps the environment variables that a task's commands run with: the client's who asked.

Only what locates programs is stored. Everything else, keys above all, stays in memory.
"""

import os
from collections.abc import Mapping

from pydantic import BaseModel

from waypost_server.store import Record, Store
from waypost_server.workspace.sandbox import TOOLCHAIN_VARIABLES

Env = Mapping[str, str]


class StoredEnvironment(BaseModel):
    variables: dict[str, str]


class Environments:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Env] = {}
        self._borrowed: set[str] = set()

    def record(self, task_id: str, env: Env) -> Record:
        variables = {name: env[name] for name in TOOLCHAIN_VARIABLES if name in env}
        return Record("environment", task_id, StoredEnvironment(variables=variables))

    def remember(self, task_id: str, env: Env) -> None:
        self._known[task_id] = env
        self._borrowed.discard(task_id)

    def is_known(self, task_id: str) -> bool:
        """Whether a client has given its own since the daemon started."""
        return task_id in self._known and task_id not in self._borrowed

    def in_use(self) -> list[Env]:
        return list(self._known.values())

    def forget(self, task_id: str) -> None:
        self._known.pop(task_id, None)

    async def of(self, task_id: str) -> Env:
        if not self._known.get(task_id):
            await self.renew(task_id, os.environ)
            self._borrowed.add(task_id)
        return self._known[task_id]

    async def renew(self, task_id: str, env: Env) -> Env:
        """Takes a later client's variables, but finds programs where the task always has."""
        stored = await self._store.get("environment", task_id, StoredEnvironment)
        merged = {**env, **(stored.variables if stored else {})}
        folders = f"{merged.get('PATH', '')}{os.pathsep}{env.get('PATH', '')}".split(os.pathsep)
        merged["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders))) or os.defpath
        self.remember(task_id, merged)
        return merged
