"""The guard as the gate and the handlers see it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from waypost_protocol.base import Role
from waypost_protocol.batches import Batch, Binding, WindowStatus
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.guard import Assessment, DecisionParams, MoveParams
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.config.keys import UserKeys
from waypost_server.config.projects import Projects
from waypost_server.guard import chat_commands, wording
from waypost_server.guard.decisions import Decisions
from waypost_server.guard.excerpts import Redact
from waypost_server.guard.handoffs import Handoffs
from waypost_server.guard.ledger import Ledger
from waypost_server.guard.screening import Screening
from waypost_server.guard.windows import Window, Windows
from waypost_server.redaction import Redactor
from waypost_server.store import Store
from waypost_server.workspace.repository import Repository


class Guard:
    def __init__(self, store: Store, projects: Projects) -> None:
        self.windows = Windows(store)
        self.ledger = Ledger(store)
        self.handoffs = Handoffs(store)
        self._decisions = Decisions(self.windows, self.ledger)
        self._projects = projects

    async def recover(self) -> None:
        """Called once, when the daemon starts. What was held stays held, and nothing is sent."""
        await self.windows.recover()
        await self.ledger.recover()
        for session_id in self.ledger.waiting_sessions():
            await self.windows.load(session_id)
        await self._sweep()

    async def opened(
        self,
        session_id: str,
        cwd: str | None = None,
        harness: str | None = None,
        parent_id: str | None = None,
        at: datetime | None = None,
    ) -> None:
        known = session_id in self.windows.loaded
        window = await self.windows.ensure(session_id)
        place = (cwd or window.cwd, harness or window.harness, parent_id or window.parent_id)
        changed = window.closed or place != (window.cwd, window.harness, window.parent_id)
        window.cwd, window.harness, window.parent_id = place
        window.wake(at)
        if changed or not known:
            self.windows.save(window)
        if not known:
            await self._sweep()

    async def closed(self, session_id: str) -> None:
        """A held batch outlives its window: it can still be moved, or allowed after a resume."""
        if window := await self.windows.load(session_id):
            window.closed = True
            self.windows.save(window)
            await self._sweep()

    async def screen(
        self, params: PromptParams, role: Role, env: Mapping[str, str], objective: str | None
    ) -> PromptResult:
        is_control = chat_commands.is_command(params.text)
        if role == "agent":
            # No person typed this. It decides nothing, joins no batch and is shown none.
            if is_control:
                return PromptResult(decision="handled", message="Only a person can use /guard.")
            return PromptResult(decision="admit")
        window = await self.windows.ensure(params.session_id)
        window.wake(params.at)
        keys = await self._configure(window)
        redact = self.windows.redactors[window.session_id] = Redactor(env)
        window.follow(objective, redact)
        if is_control:
            status = self._status(window)
            return await chat_commands.GuardCommand(
                self._decisions, self.handoffs, window, status, params, role
            ).run()
        return await Screening(self._decisions, window, keys, env).run(params)

    async def heard(
        self,
        session_id: str,
        text: str,
        objective: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """The agent's last message of a turn or, with `objective`, what a new task is for."""
        window = await self.windows.ensure(session_id)
        window.seen = window.now
        if env:
            self.windows.redactors[session_id] = Redactor(env)
        if objective:
            await self._configure(window)
            window.objective = None
            window.follow(text, self.windows.redactor(session_id))
        else:
            window.hear(text, self.windows.redactor(session_id))
        self.windows.save(window)

    def is_holding(self, session_id: str) -> bool:
        batch, window = self.ledger.pending.get(session_id), self.windows.loaded.get(session_id)
        if not batch or batch.id in self.ledger.checking:
            return False
        return not window or window.mode == "hold"

    def denial(self, session_id: str) -> str | None:
        """Why this session's tools are denied, if a hold in it or in an ancestor denies them."""
        if not self.ledger.pending:
            return None
        line: set[str] = set()
        while session_id not in line and (window := self.windows.loaded.get(session_id)):
            if window.denies_tools and self.is_holding(session_id):
                return wording.DENIAL
            line.add(session_id)
            session_id = window.parent_id or session_id
        return None

    async def assess(
        self, session_id: str, text: str, env: Mapping[str, str], objective: str | None
    ) -> Assessment:
        window = await self.windows.get(session_id)
        keys = await self._configure(window)
        window = window.model_copy()
        window.follow(objective, Redactor(env))
        verdict = await Screening(self._decisions, window, keys, env).assess(text)
        return Assessment(
            hold=keys.guard == "hold" and not verdict.admits,
            label=verdict.label,
            reason="The guard is off." if keys.guard == "off" else verdict.reason,
            belongs_to=verdict.belongs_to,
        )

    async def status(self, session_id: str | None) -> list[WindowStatus]:
        if session_id:
            windows = [await self.windows.get(session_id)]
        else:
            windows = self.windows.open()
            waiting = self.ledger.waiting_sessions() - {window.session_id for window in windows}
            windows += [await self.windows.ensure(other) for other in sorted(waiting)]
        for window in windows:
            await self._configure(window)
        return [self._status(window) for window in windows]

    async def allow(self, params: DecisionParams) -> Batch:
        async def change() -> tuple[Batch, PromptResult]:
            window, batch = await self._decisions.claim(params.session_id, params.token)
            return await self._decisions.allow(window, batch, "human")

        return (await self._decisions.in_turn(change))[0]

    async def cancel(self, params: DecisionParams) -> Batch:
        async def change() -> tuple[Batch, PromptResult]:
            _, batch = await self._decisions.claim(params.session_id, params.token)
            return await self._decisions.cancel(batch, "human")

        return (await self._decisions.in_turn(change))[0]

    async def move(self, params: MoveParams) -> Batch:
        async def change() -> tuple[Batch, PromptResult]:
            window, batch = await self._decisions.claim(params.session_id, params.token)
            return await self._decisions.move(window, batch, params.to, "human")

        return (await self._decisions.in_turn(change))[0]

    async def aim(
        self, window: Window, goal: str, env: Mapping[str, str], objective: str | None
    ) -> WindowStatus:
        redact = self.redactor(window, env)
        # Or the objective of a task that is already there would replace the goal at once.
        window.follow(objective, redact)
        await self._decisions.in_turn(lambda: self._decisions.aim(window, goal, redact))
        await self._configure(window)
        return self._status(window)

    async def bind(self, session_id: str, binding: Binding, env: Mapping[str, str]) -> WindowStatus:
        window = await self.windows.get(session_id)
        redact = self.redactor(window, env)
        await self._decisions.in_turn(lambda: self._decisions.bind(window, binding, redact))
        await self._configure(window)
        return self._status(window)

    def redactor(self, window: Window, env: Mapping[str, str]) -> Redact:
        """For the secrets of the session's environment, and of the caller's."""
        theirs, ours = self.windows.redactor(window.session_id), Redactor(env)
        return lambda text: ours(theirs(text))

    async def _configure(self, window: Window) -> UserKeys:
        """A file that is broken or untrusted must not stop a prompt: the layer below applies."""
        repository = await self._locate(window)
        keys: UserKeys | None = None
        for scope in (repository, None):
            with suppress(Refusal):
                keys = keys or await self._projects.config(scope)
        keys = keys or UserKeys()
        window.mode, window.denies_tools = keys.guard, keys.guard_denies_tools
        return keys

    async def _locate(self, window: Window) -> Repository | None:
        """Git is asked once for each folder that a session is in."""
        if not (cwd := window.cwd):
            return None
        known = self.windows.places.get(window.session_id)
        if known and known[0] == cwd:
            return known[1]
        try:
            repository = await Repository.find(Path(cwd))
        except Refusal:
            repository = None
        self.windows.places[window.session_id] = (cwd, repository)
        window.root = str(repository.root) if repository else cwd
        window.repository = str(repository.common) if repository else cwd
        window.topic = window.topic.with_folder((repository.main if repository else Path(cwd)).name)
        return repository

    async def _sweep(self) -> None:
        waiting = self.ledger.waiting_sessions()
        await self.windows.retire(
            [
                window
                for window in self.windows.loaded.values()
                if window.session_id not in waiting and not window.is_open(window.now)
            ]
        )

    def _status(self, window: Window) -> WindowStatus:
        pending = self.ledger.pending.get(window.session_id)
        return WindowStatus(
            session_id=window.session_id,
            cwd=window.cwd,
            harness=window.harness,
            about=window.about or None,
            words=list(window.topic.telling_words()),
            mode=window.mode,
            open=window.is_open(window.now),
            last_active=datetime.fromtimestamp(window.seen + window.lag, UTC),
            binding=window.binding,
            held=pending.id if pending else None,
            undelivered=[batch.id for batch in self.ledger.undelivered(window.session_id)],
        )
