"""The guard as the gate sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from waypost_protocol.base import Role
from waypost_protocol.methods.session import PromptParams, PromptResult
from waypost_server.config.projects import Projects
from waypost_server.guard.classifier import Topic, Window, assess
from waypost_server.store import Store


@dataclass
class Guard:
    store: Store
    projects: Projects
    _windows: dict[str, Window] = field(default_factory=dict)
    _held: dict[str, str] = field(default_factory=dict)

    async def recover(self) -> None:
        """Called once, when the daemon starts."""

    async def opened(
        self,
        session_id: str,
        cwd: str | None = None,
        harness: str | None = None,
        parent_id: str | None = None,
        at: datetime | None = None,
    ) -> None:
        topic = Topic().with_folder(Path(cwd or "").name)
        self._windows.setdefault(session_id, Window(session_id, cwd or session_id, topic))

    async def closed(self, session_id: str) -> None:
        self._windows.pop(session_id, None)

    async def screen(
        self, params: PromptParams, role: Role, env: Mapping[str, str], objective: str | None
    ) -> PromptResult:
        await self.opened(params.session_id)
        window = self._windows[params.session_id]
        if not assess(params.text, window, self._windows.values()).admits:
            return PromptResult(decision="admit", message="Was that meant for another window?")
        topic = window.topic.with_message(params.text)
        self._windows[params.session_id] = replace(window, topic=topic)
        return PromptResult(decision="admit")

    async def heard(self, session_id: str, text: str, objective: bool = False) -> None:
        await self.opened(session_id)
        window = self._windows[session_id]
        topic = window.topic.with_objective(text) if objective else window.topic.with_reply(text)
        self._windows[session_id] = replace(window, topic=topic)

    def is_holding(self, session_id: str) -> bool:
        return session_id in self._held

    def denial(self, session_id: str) -> str | None:
        return self._held.get(session_id)
