"""The guard's entry point, for hooks, the pre-tool gate and the RPC handlers."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from waypost_protocol.base import Role
from waypost_protocol.batches import Batch, Binding, WindowStatus
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.guard import Assessment, DecisionParams, MoveParams
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.config.keys import UserKeys
from waypost_server.config.loader import ConfigLoader
from waypost_server.guard import chat_commands, chat_text, input_box
from waypost_server.guard.actions import Decide, GuardActions
from waypost_server.guard.batch_store import BatchStore
from waypost_server.guard.handoffs.handoff_store import HandoffStore
from waypost_server.guard.hold_or_admit import IncomingMessage
from waypost_server.guard.safe_text import Redact
from waypost_server.guard.windows import GuardWindow, WindowStore
from waypost_server.redaction import Redactor
from waypost_server.store import Store
from waypost_server.text import paragraphs
from waypost_server.workspace.repository import Repository

MAX_DELIVERED_AT_ONCE = 20


class Guard:
    def __init__(self, store: Store, projects: ConfigLoader) -> None:
        self.windows = WindowStore(store)
        self.batch_store = BatchStore(store)
        self.handoffs = HandoffStore(store)
        self._actions = GuardActions(self.windows, self.batch_store)
        self._projects = projects

    async def recover(self) -> None:
        """Loads windows and batches as the daemon starts. What was held stays held and unsent."""
        await self.windows.recover()
        await self.batch_store.recover()
        for session_id in self.batch_store.waiting_sessions():
            await self.windows.load(session_id)
        await self._unload_inactive()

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
        details = (cwd or window.cwd, harness or window.harness, parent_id or window.parent_id)
        changed = window.closed or details != (window.cwd, window.harness, window.parent_id)
        window.cwd, window.harness, window.parent_id = details
        window.mark_active(at)
        if changed or not known:
            self.windows.save(window)
        if not known:
            await self._unload_inactive()

    async def closed(self, session_id: str) -> None:
        """Marks a window closed. Its held batch can still be moved, or allowed after a resume."""
        if window := await self.windows.load(session_id):
            window.closed = True
            self.windows.save(window)
            await self._unload_inactive()

    async def screen(
        self, params: PromptParams, role: Role, env: Mapping[str, str], objective: str | None
    ) -> PromptResult:
        """Answers a prompt: runs it if it is a `/guard` command, or else holds or admits it."""
        is_command = chat_commands.begins_with_command(params.text)
        if role == "agent":
            # No person typed this. It decides nothing, joins no batch and is shown none.
            if is_command:
                return PromptResult(decision="handled", message="Only a person can use /guard.")
            return PromptResult(decision="admit")
        window = await self.windows.ensure(params.session_id)
        window.mark_active(params.at)
        keys = await self._load_config(window)
        redact = self.windows.redactors[window.session_id] = Redactor(env)
        window.adopt_objective(objective, redact)
        joined = None
        if "/guard" in params.text:
            text = redact.keys(params.text)
            if pending := self.batch_store.pending.get(window.session_id):
                joined = input_box.joined_command(pending, text)
            elif not is_command and await self._is_left_over(window, text):
                stored = await self.batch_store.stored_answer(params)
                return stored or PromptResult(decision="handled", message=chat_text.LEFT_OVER)
        if is_command or joined:
            status = self._status(window)
            return await chat_commands.GuardCommand(
                self._actions, self.handoffs, window, status, params, role, redact, joined
            ).run()
        return await IncomingMessage(self._actions, window, keys, env).hold_or_admit(params)

    async def _is_left_over(self, window: GuardWindow, text: str) -> bool:
        latest, _ = await self.batch_store.history(window.session_id, None, 1)
        return any(input_box.is_left_over(batch, text) for batch in latest)

    async def add_to_topic(
        self,
        session_id: str,
        text: str,
        objective: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Adds the agent's last message to the topic or, with `objective`, a task's objective."""
        window = await self.windows.ensure(session_id)
        window.seen = window.now
        if env:
            self.windows.redactors[session_id] = Redactor(env)
        if objective:
            await self._load_config(window)
            window.objective = None
            window.adopt_objective(text, self.windows.redactor(session_id))
        else:
            window.add_reply(text, self.windows.redactor(session_id))
        self.windows.save(window)

    async def text_delivered_with(self, params: PromptParams) -> str | None:
        """Returns what the person wrote earlier that goes to the agent with this prompt."""
        latest, _ = await self.batch_store.history(params.session_id, None, MAX_DELIVERED_AT_ONCE)
        due = [b for b in reversed(latest) if b.delivered_with == params.message_id]
        return paragraphs(*dict.fromkeys(each.text for batch in due for each in batch.messages))

    def is_holding(self, session_id: str) -> bool:
        batch, window = (
            self.batch_store.pending.get(session_id),
            self.windows.loaded.get(session_id),
        )
        if not batch or batch.id in self.batch_store.checking:
            return False
        return not window or window.mode == "hold"

    def denial(self, session_id: str) -> str | None:
        """Returns why tools are denied, if a hold in the session or in an ancestor denies them."""
        if not self.batch_store.pending:
            return None
        visited: set[str] = set()
        while session_id not in visited and (window := self.windows.loaded.get(session_id)):
            if window.denies_tools and self.is_holding(session_id):
                return chat_text.TOOL_DENIAL
            visited.add(session_id)
            session_id = window.parent_id or session_id
        return None

    async def assess(
        self, session_id: str, text: str, env: Mapping[str, str], objective: str | None
    ) -> Assessment:
        window = await self.windows.get(session_id)
        keys = await self._load_config(window)
        window = window.model_copy()
        window.adopt_objective(objective, Redactor(env))
        result = await IncomingMessage(self._actions, window, keys, env).classify(text)
        return Assessment(
            hold=keys.guard == "hold" and not result.admits,
            label=result.label,
            reason="The guard is off." if keys.guard == "off" else result.reason,
            belongs_to=result.belongs_to,
        )

    async def status(self, session_id: str | None) -> list[WindowStatus]:
        if session_id:
            windows = [await self.windows.get(session_id)]
        else:
            windows = self.windows.open()
            waiting = self.batch_store.waiting_sessions() - {
                window.session_id for window in windows
            }
            windows += [await self.windows.ensure(other) for other in sorted(waiting)]
        for window in windows:
            await self._load_config(window)
        return [self._status(window) for window in windows]

    async def allow(self, params: DecisionParams) -> Batch:
        return await self._decide(params, self._actions.allow)

    async def cancel(self, params: DecisionParams) -> Batch:
        return await self._decide(params, self._actions.cancel)

    async def move(self, params: MoveParams) -> Batch:
        return await self._decide(params, partial(self._actions.move, to=params.to))

    async def _decide(self, params: DecisionParams, decide: Decide) -> Batch:
        async def change() -> Batch:
            batch = await self._actions.find_by_token(params.session_id, params.token)
            return (await decide(batch, "human", None))[0]

        return await self._actions.run_locked(change)

    async def set_subject(
        self, window: GuardWindow, goal: str, env: Mapping[str, str], objective: str | None
    ) -> WindowStatus:
        """Sets what a window is about, as `/guard task` does."""
        redact = self.redactor(window, env)
        # Adopted first, or the objective of a task that is already there would replace the goal.
        window.adopt_objective(objective, redact)
        await self._actions.run_locked(lambda: self._actions.set_subject(window, goal, redact))
        await self._load_config(window)
        return self._status(window)

    async def bind(self, session_id: str, binding: Binding, env: Mapping[str, str]) -> WindowStatus:
        window = await self.windows.get(session_id)
        redact = self.redactor(window, env)
        await self._actions.run_locked(lambda: self._actions.bind(window, binding, redact))
        await self._load_config(window)
        return self._status(window)

    def redactor(self, window: GuardWindow, env: Mapping[str, str]) -> Redact:
        """Returns a redactor for the secrets in the session's environment and in the caller's."""
        for_session, for_caller = self.windows.redactor(window.session_id), Redactor(env)
        return lambda text: for_caller(for_session(text))

    async def _load_config(self, window: GuardWindow) -> UserKeys:
        """Applies the settings. A broken or untrusted file gives way to the layer below it."""
        repository = await self._find_repository(window)
        keys: UserKeys | None = None
        for scope in (repository, None):
            with suppress(Refusal):
                keys = keys or await self._projects.config(scope)
        keys = keys or UserKeys()
        window.mode, window.denies_tools = keys.guard, keys.guard_denies_tools
        return keys

    async def _find_repository(self, window: GuardWindow) -> Repository | None:
        """Finds and notes the window's repository, asking git once for each folder it is in."""
        if not (cwd := window.cwd):
            return None
        known = self.windows.repositories.get(window.session_id)
        if known and known[0] == cwd:
            return known[1]
        try:
            repository = await Repository.find(Path(cwd))
        except Refusal:
            repository = None
        self.windows.repositories[window.session_id] = (cwd, repository)
        window.root = str(repository.root) if repository else cwd
        window.repository = str(repository.common) if repository else cwd
        window.topic = window.topic.with_folder((repository.main if repository else Path(cwd)).name)
        return repository

    async def _unload_inactive(self) -> None:
        waiting = self.batch_store.waiting_sessions()
        others = [w for w in self.windows.loaded.values() if w.session_id not in waiting]
        await self.windows.unload([window for window in others if not window.is_open(window.now)])

    def _status(self, window: GuardWindow) -> WindowStatus:
        pending = self.batch_store.pending.get(window.session_id)
        return WindowStatus(
            session_id=window.session_id,
            cwd=window.cwd,
            harness=window.harness,
            about=window.about or None,
            words=list(window.topic.keywords()),
            mode=window.mode,
            open=window.is_open(window.now),
            last_active=datetime.fromtimestamp(window.seen + window.lag, UTC),
            binding=window.binding,
            held=pending.id if pending else None,
            undelivered=[batch.id for batch in self.batch_store.undelivered(window.session_id)],
        )
