"""The settings and contracts in effect in a folder, found without starting a process.

They are kept until one of their files changes, so that the gate pays only for a few `stat`s.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.base import Model
from waypost_protocol.contracts import Contract
from waypost_protocol.errors import Refusal
from waypost_server.config.keys import MAX_CONTRACTS, SessionKeys, SharedKeys
from waypost_server.config.loader import FILE_NAME, ConfigLoader
from waypost_server.runtime import modes
from waypost_server.runtime.contracts import CompiledContract, compile_contract
from waypost_server.sessions import records
from waypost_server.sessions.session_log import Entry
from waypost_server.store import Record, Store
from waypost_server.workspace.repository import Repository

ADDED, TRUSTED = "contract", "trustedKeys"
MAX_CACHED = 1024


class AddedContracts(Model):
    project: str
    contract: Contract


@dataclass(frozen=True)
class SessionConfig:
    repository: Repository | None
    keys: SharedKeys
    setting: modes.ModeSetting
    compiled: list[CompiledContract]
    warning: str | None
    watched: list[str]
    stamps: list[object] | None
    """How those files were. None if the rules can change while the files do not."""

    def for_session(self, entry: Entry) -> tuple[modes.ModeSetting, list[CompiledContract]]:
        """Returns the mode with the session's own switches, and the contracts that are on."""
        line = (*reversed(entry.ancestors), entry.live)
        layers = [layer for live in line for layer in live.state.modes]
        setting = modes.resolve(layers, self.setting) if layers else self.setting
        on = setting.switches
        return setting, [t for t in self.compiled if modes.SWITCH_OF[t.contract.kind] in on]

    def watch_for(self, entry: Entry) -> str:
        """Returns the key `watch` as it applies to this session."""
        return "off" if self.for_session(entry)[0].mode == "off" else self.keys.watch


class SessionConfigs:
    def __init__(self, store: Store, projects: ConfigLoader) -> None:
        self._store = store
        self._projects = projects
        self._added: dict[str, dict[str, Contract]] = {}
        self._cached: dict[str | None, SessionConfig] = {}

    async def recover(self) -> None:
        for added in await self._store.live_records(ADDED, AddedContracts):
            self._added.setdefault(added.project, {})[added.contract.id] = added.contract

    async def at(self, cwd: str | None, afresh: bool = False) -> SessionConfig:
        """Returns a folder's configuration. A bad file gives a warning, and stops no work."""
        rules = self._cached.get(cwd)
        if not rules or afresh or rules.stamps != _stamps(rules.watched):
            if len(self._cached) > MAX_CACHED:
                self._cached = {}
            # An addition meanwhile replaces the cache, and so drops what is read here.
            cached = self._cached
            rules = cached[cwd] = await self._read(cwd)
        return rules

    async def add(self, cwd: str, contract: Contract) -> Contract:
        compile_contract(contract)
        project = project_of(cwd)
        if len({*self._added.get(project, ()), contract.id}) > MAX_CONTRACTS:
            raise Refusal("limit", f"A project has at most {MAX_CONTRACTS} added contracts.")
        added = AddedContracts(project=project, contract=contract)
        record = Record(ADDED, records.key(project, contract.id), added, live=True)
        await self._store.commit(records=[record])
        self._added.setdefault(project, {})[contract.id] = contract
        self._cached = {}
        return contract

    async def remove(self, cwd: str, contract_id: str) -> Contract:
        project = project_of(cwd)
        if not (contract := self._added.get(project, {}).get(contract_id)):
            raise Refusal(
                "notFound",
                f"No contract {contract_id!r} was added here. One in a file is removed there.",
            )
        await self._store.commit(records=[Record(ADDED, records.key(project, contract_id), None)])
        self._added[project].pop(contract_id, None)
        self._cached = {}
        return contract

    async def _read(self, cwd: str | None) -> SessionConfig:
        repository = find_repository(cwd) if cwd else None
        roots = {repository.root, repository.main} if repository else set()
        watched = [str(self._projects.user_file), *(str(root / FILE_NAME) for root in roots)]
        stamps = _stamps(watched)
        own, keys, warning = await self._layers(repository)
        if cwd and not repository:
            stray = Path(cwd, FILE_NAME)
            if not warning and _stamps([str(stray)]) != [None]:
                warning = f"{stray} is not in effect, because it is in no git repository."
        contracts = {c.id: c for c in (*own.contracts, *keys.contracts)}
        folder = Path(os.path.realpath(cwd)) if cwd else None
        projects = [*reversed(folder.parents), folder] if folder else []
        for project in (*projects, *([repository.common] if repository else [])):
            contracts |= self._added.get(str(project), {})
        compiled = []
        for contract in contracts.values():
            try:
                compiled.append(compile_contract(contract))
            except Refusal as refusal:
                warning = f"The contract {contract.id!r} is not in effect. {refusal.message}"
        setting = modes.resolve([own, _project_overrides(own, keys)])
        # Trusting a file does not touch it.
        return SessionConfig(
            repository, keys, setting, compiled, warning, watched, None if warning else stamps
        )

    async def _layers(
        self, repository: Repository | None
    ) -> tuple[SharedKeys, SharedKeys, str | None]:
        """Returns the user's keys, those in effect, and why those are not the files' own."""
        own = SharedKeys()
        root = str(repository.root) if repository else ""
        last = await self._store.get(TRUSTED, root, SharedKeys)
        try:
            own = self._projects.user()
            config = await self._projects.config(repository)
        except Refusal as refusal:
            # Otherwise, spoiling the file would be a way to switch its contracts off.
            return own, last or own, refusal.message
        keys = SharedKeys(**{name: getattr(config, name) for name in SharedKeys.model_fields})
        if keys.model_dump() != (last or SharedKeys()).model_dump():
            await self._store.commit(records=[Record(TRUSTED, root, keys)])
        return own, keys, None


def find_repository(cwd: str) -> Repository | None:
    """Does what `Repository.find` does, from git's files alone."""
    with suppress(OSError, ValueError):
        start = Path(os.path.realpath(cwd))
        for root in (start, *start.parents):
            folder = root / ".git"
            if folder.is_file():
                folder = root / folder.read_text().removeprefix("gitdir:").strip()
            if not (folder / "HEAD").is_file():
                continue
            if (pointer := folder / "commondir").is_file():
                folder /= pointer.read_text().strip()
            common = folder.resolve()
            return Repository(root, common, common.parent if common.name == ".git" else root)
    return None


def project_of(cwd: str) -> str:
    repository = find_repository(cwd)
    return str(repository.common) if repository else os.path.realpath(cwd)


def _project_overrides(own: SessionKeys, keys: SessionKeys) -> SessionKeys:
    """Returns what the project's file changed, so that its preset outranks the user's mode."""
    if (own.preset, own.switches) == (keys.preset, keys.switches) or own.mode != keys.mode:
        return keys
    return keys.model_copy(update={"mode": None})


def _stamps(paths: list[str]) -> list[object]:
    found: list[object] = []
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path costs more than the call)
            found.append((status.st_ctime_ns, status.st_size, status.st_ino))
        except (OSError, ValueError):
            found.append(None)
    return found
