"""Keeps the environment that a task's commands run with: the client's who asked.

Only what locates programs, and a few settings that hold no secret, are stored. Everything else,
keys above all, stays in memory.
"""

import os
from collections.abc import Mapping

from pydantic import BaseModel

from waypost_server.store import Record, Store
from waypost_server.workspace.caller import PROCESS_VARIABLES
from waypost_server.workspace.sandbox import TOOLCHAIN_VARIABLES

Env = Mapping[str, str]

_SETTINGS = (
    *PROCESS_VARIABLES,
    *("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
    *("GIT_ATTR_NOSYSTEM", "GIT_EXEC_PATH", "GNUPGHOME", "EMAIL"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
)


class StoredEnvironment(BaseModel):
    variables: dict[str, str]
    """What locates programs. No later client replaces these."""
    settings: dict[str, str] | None = None
    """The umask, the limits, and git's configuration and identity, as last given by a client."""


class Environments:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Env] = {}
        self._borrowed: set[str] = set()

    def record(self, task_id: str, env: Env) -> Record:
        variables, settings = _only(env, TOOLCHAIN_VARIABLES), _only(env, _SETTINGS)
        return Record(
            "environment", task_id, StoredEnvironment(variables=variables, settings=settings)
        )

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
            env = _merged(await self.after_restart(task_id), await self._stored(task_id))
            # A client may have given its own meanwhile.
            if not self._known.get(task_id):
                self._known[task_id] = env
                self._borrowed.add(task_id)
        return self._known[task_id]

    async def after_restart(self, task_id: str) -> Env:
        """Returns the daemon's variables, without those for which the task has a stored answer.

        That the task's client had no such variable is an answer too.
        """
        stored = await self._stored(task_id)
        if stored.settings is None:
            return dict(os.environ)
        answered = {*TOOLCHAIN_VARIABLES, *_SETTINGS, "GIT_CONFIG_COUNT"} - {"PATH"}
        rest = {name: value for name, value in os.environ.items() if name not in answered}
        return {**stored.variables, **stored.settings, **rest}

    async def renew(self, task_id: str, env: Env) -> Env:
        """Takes a later client's variables, but finds programs where the task always has."""
        stored = await self._stored(task_id)
        merged = _merged(env, stored)
        if (settings := _only(merged, _SETTINGS)) != stored.settings and stored.variables:
            stored.settings = settings
            await self._store.commit(records=[Record("environment", task_id, stored)])
        self.remember(task_id, merged)
        return merged

    async def _stored(self, task_id: str) -> StoredEnvironment:
        stored = await self._store.get("environment", task_id, StoredEnvironment)
        return stored or StoredEnvironment(variables={})


def _only(env: Env, names: tuple[str, ...]) -> dict[str, str]:
    return {name: env[name] for name in names if name in env}


def _merged(env: Env, stored: StoredEnvironment) -> Env:
    merged = {**(stored.settings or {}), **env, **stored.variables}
    folders = f"{merged.get('PATH', '')}{os.pathsep}{env.get('PATH', '')}".split(os.pathsep)
    merged["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders))) or os.defpath
    return merged
