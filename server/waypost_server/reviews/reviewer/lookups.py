"""Serves what a model asks to see. It reads the snapshot, never the disk."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self

from waypost_protocol.tasks import Task
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.reviews.reviewer.answers import Request, RequestKind
from waypost_server.reviews.reviewer.packet_contents import may_be_shown
from waypost_server.store import Store
from waypost_server.tasks.public_view import public_event
from waypost_server.tasks.workdir import Workdir

MAX_LOOKUP_CHARS = 8_000


@dataclass
class Lookups:
    packet: EvidencePacket
    store: Store
    tree: str
    task: Task | None = None
    """Whose log may be read. None holds it back."""
    cutoff: int | None = None
    run_command: Callable[[str], Awaitable[str]] | None = None
    """Runs a command in the sandbox."""

    @classmethod
    async def open(cls, workdir: Workdir, tree: str, task: Task | None) -> Self:
        """Starts with an empty packet, which knows the credentials files that the task renamed."""
        packet = EvidencePacket(workdir.env, workdir.snapshots)
        await packet.withhold_renamed(task.base.tree if task else tree, tree)
        return cls(packet, workdir.store, tree, task)

    @property
    def kinds(self) -> list[RequestKind]:
        """The kinds of request that it can serve now."""
        kinds: list[RequestKind] = ["file", "search"]
        if self.task:
            kinds.append("log")
        if self.run_command:
            kinds.append("command")
        return kinds

    async def serve(self, request: Request) -> None:
        packet, target, limit = self.packet, request.target, MAX_LOOKUP_CHARS
        if request.kind == "file":
            await packet.add_file(self.tree, target, request.line, limit)
        elif request.kind == "search":
            await packet.add_search(self.tree, target, limit)
        elif request.kind == "log":
            packet.add("log", f"Log entry {target}", await self._entry(target.lstrip("#")), limit)
        elif self.run_command:
            packet.add("command", f"$ {target}", await self.run_command(target), limit)
        else:
            packet.add("command", f"$ {target}", "Not run: commands are not available now.", limit)

    async def _entry(self, number: str) -> str:
        if self.task and number.isascii() and number.isdigit() and len(number) < 18:
            events, _ = await self.store.events(None, int(number) - 1, 1)
            for event in events:
                if event.seq == int(number) and may_be_shown(event, self.task, self.cutoff):
                    return public_event(event).model_dump_json(include={"kind", "summary", "data"})
        return "There is no such entry in what you may read."
