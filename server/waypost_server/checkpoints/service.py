"""Takes a checkpoint before a call that discards work, and says afterwards what went.

A checkpoint is open from before its call until the call's result, or else until the turn ends or
the agent acts on a new message. It is then settled: cut down to what went, or deleted if nothing
did. None of this ever stops a call.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.session import AfterToolParams, BeforeToolParams
from waypost_protocol.tools import Tool
from waypost_server.checkpoints import messages
from waypost_server.checkpoints.authorship import Authorship
from waypost_server.checkpoints.catalogue import Catalogue
from waypost_server.checkpoints.discards import Discard, find_discards
from waypost_server.checkpoints.losses import Comparison
from waypost_server.checkpoints.records import StoredCheckpoint
from waypost_server.checkpoints.saving import Saving
from waypost_server.checkpoints.scopes import Scopes, find_scopes
from waypost_server.checkpoints.storage import Storage
from waypost_server.locks import KeyedLocks
from waypost_server.redaction import Redactor
from waypost_server.runtime.call_identity import script_of
from waypost_server.sessions import records
from waypost_server.sessions.edit_scope import changed_paths
from waypost_server.sessions.records import StoredSession
from waypost_server.sessions.session_config import SessionConfigs, project_of
from waypost_server.sessions.session_log import SessionLog
from waypost_server.store import Store
from waypost_server.tasks.environments import Env
from waypost_server.text import lines, one_line
from waypost_server.workspace.git import GitError, escape_path
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

log = logging.getLogger(__name__)

# Both are within the time that a hook gives the gate.
COPYING_SECONDS = 3
SAVING_SECONDS = 4
COMPARING_SECONDS = 20
MAX_FAMILIES = 64
MAX_COMMAND_CHARS = 60

_BACKGROUND_FIELDS = ("run_in_background", "is_background")


@dataclass(frozen=True)
class Checkpoints:
    home: Path
    store: Store
    session_log: SessionLog
    configs: SessionConfigs
    snapshots: Snapshots
    _locks: KeyedLocks = field(default_factory=KeyedLocks, init=False)
    _authors: dict[str, Authorship] = field(default_factory=dict, init=False)

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.home / "checkpoints")

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.storage)

    @cached_property
    def _open(self) -> dict[str, StoredCheckpoint]:
        """The checkpoints that are not yet settled, or not yet told of, by their calls."""
        found = reversed(self.storage.read(only_open=True))
        return {records.key(each.session_id or "", each.call_id or ""): each for each in found}

    async def before_tool(self, params: BeforeToolParams, env: Env) -> None:
        """Saves what an allowed call may discard."""
        tool = params.tool
        if tool.command is None and tool.kind != "edit":
            return
        entry = await self.session_log.view(params.session_id)
        line = [live.state for live in (entry.live, *entry.ancestors)]
        cwd = params.cwd or next(filter(None, (each.last_cwd or each.cwd for each in line)), None)
        if not cwd or (config := await self.configs.at(cwd)).watch_for(entry) == "off":
            return
        call, authorship = records.key(params.session_id, params.call_id), self._author(line[-1])
        message_id = next(reversed(line[-1].message_ids), None)
        await self._settle_abandoned(entry.state.family, message_id)
        discards = find_discards(tool, cwd, env)
        if scopes := find_scopes(discards, config.repository):
            async with self._locks.of(call):
                if call not in self._open:
                    checkpoint = StoredCheckpoint(
                        id="",
                        at=datetime.now(UTC),
                        command=_label(scopes, Redactor(env)),
                        cwd=escape_path(Path(cwd).resolve()),
                        project=escape_path(Path(project_of(cwd))),
                        session_id=params.session_id,
                        family=entry.state.family,
                        call_id=params.call_id,
                        message_id=message_id,
                        background=_runs_in_background(tool),
                        written=_written(tool, cwd, env),
                    )
                    await self._take(call, checkpoint, scopes, line[-1])
        authorship.before(call, tool, cwd, env.get("HOME"))

    async def after_tool(self, params: AfterToolParams, env: Env) -> str | None:
        """Returns, for the person, what the call discarded."""
        call = records.key(params.session_id, params.call_id)
        live = await self.session_log.find(params.session_id)
        if live and (authorship := self._authors.get(live.state.family)):
            authorship.after(call, refused=params.refused)
        if not (checkpoint := self._open.get(call)):
            return None
        if params.refused and not (checkpoint.settled_at and checkpoint.checkouts):
            await self._drop(call)
            return None
        ended = not checkpoint.background and params.status not in ("timeout", "interrupted")
        await self._settle(call, ran=ended, last_look=ended)
        # The person is not looking at a subagent, so its line waits for the end of the turn.
        return await self._tell(call, env) if checkpoint.family == params.session_id else None

    async def at_turn_end(self, session_id: str, env: Env) -> str | None:
        """Returns, for the person, what subagents and calls with no result discarded."""
        told = []
        for call, checkpoint in list(self._open.items()):
            if checkpoint.family == session_id:
                last_look = not await self._may_still_run(checkpoint)
                await self._settle(call, ran=False, last_look=last_look)
                told.append(await self._tell(call, env))
        return lines(*told) or None

    async def expire(self, before: float, *, dry_run: bool = False) -> int:
        """Deletes the checkpoints that are older than `before`, and returns how many."""
        ids = await asyncio.to_thread(self.storage.expired, before)
        if not dry_run:
            for call in [call for call, each in self._open.items() if each.id in ids]:
                del self._open[call]
            for id in ids:
                await asyncio.to_thread(self.storage.remove, id)
        return len(ids)

    def _author(self, root: StoredSession) -> Authorship:
        authorship = self._authors.pop(root.family, None) or Authorship()
        self._authors[root.family] = authorship
        if len(self._authors) > MAX_FAMILIES:
            del self._authors[next(iter(self._authors))]
        authorship.enter_turn(root.turn, root.message_ids)
        return authorship

    async def _earlier_files(self, root: StoredSession, repository: Repository) -> set[str]:
        """Returns the files that watching saw when the turn began, if it looked."""
        if watched := root.watch.checkouts.get(str(repository.root)):
            with suppress(GitError, Refusal):
                return set(await self.snapshots.of(repository).paths(watched.tree))
        return set()

    async def _take(
        self, call: str, checkpoint: StoredCheckpoint, scopes: Scopes, root: StoredSession
    ) -> None:
        why = "it took too long"
        try:
            async with asyncio.timeout(SAVING_SECONDS):
                checkpoint.id = self.storage.create()
                deadline = time.monotonic() + COPYING_SECONDS
                earlier = partial(self._earlier_files, root)
                saving = Saving(self.storage, checkpoint.id, self._author(root), earlier, deadline)
                checkpoint.checkouts = await saving.save(scopes)
            if checkpoint.checkouts:
                await asyncio.to_thread(self.storage.write, checkpoint)
                self._open[call] = checkpoint
            else:
                self.storage.remove(checkpoint.id)
            return
        except TimeoutError:
            pass
        except (GitError, OSError, Refusal) as error:
            why = str(error).rstrip(".")
        log.warning("No checkpoint was taken before %r: %s", checkpoint.command, why)
        if checkpoint.id:
            await asyncio.to_thread(self.storage.remove, checkpoint.id)
        # This is kept in memory alone, until the call has run.
        checkpoint.checkouts, checkpoint.settled_at = [], checkpoint.at
        checkpoint.untold = messages.describe_failure(checkpoint.command, why)
        self._open[call] = checkpoint

    async def _settle_abandoned(self, family: str, message_id: str | None) -> None:
        """Settles the calls that the person declined or cut short, before more is changed."""
        for call, checkpoint in list(self._open.items()):
            is_earlier = checkpoint.family == family and checkpoint.message_id != message_id
            if is_earlier and not (checkpoint.background or await self._may_still_run(checkpoint)):
                await self._settle(call, ran=False, last_look=True)

    async def _settle(self, call: str, *, ran: bool, last_look: bool) -> None:
        """Finds what went. If nothing has, the checkpoint stays open until the `last_look`."""
        async with self._locks.of(call):
            checkpoint = self._open.get(call)
            if not checkpoint or checkpoint.settled_at:
                return
            try:
                async with asyncio.timeout(COMPARING_SECONDS), self._locks.of(checkpoint.project):
                    if losses := await Comparison(self.storage, checkpoint, ran).losses():
                        checkpoint.checkouts = [loss.went for loss in losses]
                        checkpoint.untold = messages.describe_losses(checkpoint, losses)
                        checkpoint.is_news = bool(checkpoint.untold)
                        checkpoint.settled_at = datetime.now(UTC)
                        await asyncio.to_thread(self.storage.write, checkpoint)
            except (OSError, Refusal) as error:  # a timeout is one
                log.warning("Checkpoint %s was not compared: %r", checkpoint.id, error)
                checkpoint.untold = checkpoint.untold or messages.describe_doubt(checkpoint)
                checkpoint.settled_at, checkpoint.is_news = datetime.now(UTC), True
            if last_look and not checkpoint.settled_at:
                await self._drop(call)
            elif checkpoint.settled_at and not checkpoint.untold:
                self._open.pop(call, None)

    async def _tell(self, call: str, env: Env) -> str | None:
        """Returns the line of a settled checkpoint, once."""
        if not (checkpoint := self._open.get(call)) or not (line := checkpoint.untold):
            return None
        del self._open[call]
        checkpoint.untold = None
        if checkpoint.checkouts:
            with suppress(OSError):  # at worst, it is told again after a restart
                await asyncio.to_thread(self.storage.write, checkpoint)
        return Redactor(env)(line)

    async def _drop(self, call: str) -> None:
        if (checkpoint := self._open.pop(call, None)) and checkpoint.id:
            await asyncio.to_thread(self.storage.remove, checkpoint.id)

    async def _may_still_run(self, checkpoint: StoredCheckpoint) -> bool:
        """Whether its call can outlast the turn: in the background, or in a busy subagent."""
        live = await self.session_log.find(checkpoint.session_id or "")
        if not live or live.state.outcome:
            return False
        if live.state.ancestors:
            return live.state.working
        return checkpoint.background and bool(live.state.background)


def _label(scopes: Scopes, redact: Redactor) -> str:
    discards: list[Discard] = [each for reaching in scopes.values() for each in reaching]
    text = "; ".join(dict.fromkeys(each.label for each in discards))
    return messages.printable(one_line(redact(text), MAX_COMMAND_CHARS))


def _runs_in_background(tool: Tool) -> bool:
    fields = tool.input if isinstance(tool.input, dict) else {}
    return any(map(fields.get, _BACKGROUND_FIELDS)) or any(
        command.context == "background" for command in script_of(tool).commands
    )


def _written(tool: Tool, cwd: str, env: Env) -> list[str]:
    return [escape_path(Path(path)) for path in changed_paths(tool, cwd, env.get("HOME"))]
