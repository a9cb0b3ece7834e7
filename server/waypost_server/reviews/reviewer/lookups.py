"""What a model may ask to see. It reads the snapshot, never the disk."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from waypost_protocol.tasks import Task
from waypost_server.llm.evidence import WITHHELD, EvidencePacket, holds_credentials
from waypost_server.reviews.reviewer import review_evidence
from waypost_server.reviews.reviewer.answers import Request
from waypost_server.tasks.workdirs import Workdir

LONGEST_ANSWER = 8_000
MOST_HITS = 40


@dataclass
class Lookups:
    workdir: Workdir
    tree: str
    task: Task | None = None
    """Whose log may be read. None holds it back."""
    cutoff: int | None = None
    run: Callable[[str], Awaitable[str]] | None = None
    """Runs a command in the sandbox."""

    async def serve(self, request: Request, packet: EvidencePacket) -> None:
        target = request.target
        if request.kind == "file":
            title, text = f"{target}, from line {request.line}", await self._file(request, packet)
        elif request.kind == "search":
            title, text = f"Lines that hold {target!r}", await self._search(target)
        elif request.kind == "log":
            title, text = f"Log entry {target}", await self._entry(target.lstrip("#"))
        elif self.run:
            title, text = f"$ {target}", await self.run(target)
        else:
            title, text = f"$ {target}", "Not run: commands are not available now."
        packet.add(request.kind, title, text, LONGEST_ANSWER)

    async def _file(self, request: Request, packet: EvidencePacket) -> str:
        path = request.target.removeprefix("./")
        if holds_credentials(path):
            return WITHHELD
        content = (await self.workdir.snapshots.read(self.tree, [path])).get(path)
        if content is None or b"\0" in content:
            return "The snapshot has no such text file under 1 MiB."
        # As a whole, since a key that spans lines is not known by its middle.
        lines = packet.redact(content.decode(errors="replace")).splitlines()
        return "\n".join(f"{n}: {line}" for n, line in enumerate(lines, 1) if n >= request.line)

    async def _search(self, text: str) -> str:
        hits = await self.workdir.snapshots.search(self.tree, text, MOST_HITS + 1)
        lines = [
            f"{path}:{number}: {WITHHELD if holds_credentials(path) else line}"
            for path, number, line in hits[:MOST_HITS]
        ]
        more = ["[more lines were left out]"] if len(hits) > MOST_HITS else []
        return "\n".join(lines + more) or "No line of the snapshot holds that text."

    async def _entry(self, number: str) -> str:
        if self.task and number.isascii() and number.isdigit() and len(number) < 18:
            events, _ = await self.workdir.store.events(None, int(number) - 1, 1)
            for event in events:
                if event.seq == int(number) and review_evidence.is_citable(
                    event, self.task, self.cutoff
                ):
                    return event.model_dump_json(include={"kind", "summary", "data"})
        return "There is no such entry in what you may read."
