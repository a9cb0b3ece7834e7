"""The diff so far and the files to read first, which a fresh agent gets with its step prompt."""

import asyncio
from collections.abc import Sequence

from waypost_protocol.tasks import Node, Task
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.tasks import scope_globs
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import headline, listed

MAX_DIFF_CHARS = 12_000
MAX_FILE_CHARS = 6_000
MAX_ALL_FILES_CHARS = 18_000
MAX_REMARK_CHARS = 500
MAX_FILES = 30


async def gather(task: Task, node: Node, workdir: Workdir, tree: str) -> tuple[str, str]:
    """Returns the diff and the files, from the snapshot: nothing ignored, nothing behind a link."""
    packet = EvidencePacket(workdir.env, workdir.snapshots)
    paths = await workdir.snapshots.paths(tree) if node.files else []
    diff = await _diff(packet, task.base.tree, tree, [*node.files, *(node.scope or ())])
    return diff, await _files(packet, tree, node.files, paths)


async def _diff(packet: EvidencePacket, base: str, tree: str, globs: Sequence[str]) -> str:
    """Returns the diff, with the files that match first."""
    room = MAX_DIFF_CHARS - MAX_REMARK_CHARS
    parts, left_out = await packet.read_diff(
        base,
        tree,
        room,
        lambda paths: list(dict.fromkeys(scope_globs.matching(globs, paths) + paths)),
    )
    text = "\n".join(part.rstrip("\n") for part in parts.values())
    return text + _remark(f"left out: the diffs of {left_out}") if left_out else text


async def _files(packet: EvidencePacket, tree: str, globs: Sequence[str], paths: list[str]) -> str:
    wanted = await asyncio.to_thread(_matching_in_order, globs, paths)
    room = MAX_ALL_FILES_CHARS - 2 * MAX_REMARK_CHARS
    shown = await packet.read_files(tree, wanted[:MAX_FILES], MAX_FILE_CHARS, room)
    text = "\n".join(f"## {path}\n\n{content.rstrip()}\n" for path, content in shown.items())
    if left_out := [path for path in wanted if path not in shown]:
        text += _remark(f"left out, as too much or not text: {listed(left_out, 10)}")
    if unmatched := await asyncio.to_thread(
        lambda: [g for g in globs if not scope_globs.matching([g], wanted)]
    ):
        text += _remark(f"no file matches {listed(unmatched, 10)}")
    return text


def _matching_in_order(globs: Sequence[str], paths: Sequence[str]) -> list[str]:
    found = scope_globs.matching(globs, paths)
    return list(dict.fromkeys(p for glob in globs for p in scope_globs.matching([glob], found)))


def _remark(text: str) -> str:
    return f"\n[{headline(text, MAX_REMARK_CHARS - 3)}]"
