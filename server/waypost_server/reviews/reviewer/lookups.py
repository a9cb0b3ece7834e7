"""Serves what a model asks to see. It reads the snapshot, never the disk."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self

from waypost_protocol.tasks import Task
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.reviews.reviewer.answers import Request, RequestKind
from waypost_server.reviews.reviewer.task_log import TaskLog
from waypost_server.store import Store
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
        tree = packet.base if request.base else self.tree
        if request.kind == "command":
            run = self.run_command
            text = await run(target) if run else "Not run: commands are not available now."
            packet.add("command", f"$ {target}", text, limit)
        elif request.kind == "log" and self.task:
            await TaskLog(self.store, self.task, self.cutoff).look_up(packet, target, limit)
        elif request.kind == "log":
            packet.add("log", "The log", "There is no log that you may read now.", limit)
        elif not tree:
            packet.add("files", target, "There is no earlier version to read.", limit)
        elif request.kind == "file":
            last_line = request.end_line if request.end_line >= request.line else None
            await packet.add_file(tree, target, request.line, limit, last_line)
        else:
            await packet.add_search(tree, target, limit, request.path, request.context)
