"""The diff so far and the files to read first, which a fresh agent gets with its step prompt."""

import asyncio
from collections.abc import Callable, Sequence

from waypost_protocol.tasks import Node, Task
from waypost_server.llm.evidence import WITHHELD, EvidencePacket, by_file, holds_credentials, shares
from waypost_server.tasks import plan_graph
from waypost_server.tasks.workdirs import Workdir
from waypost_server.text import headline, listed

DIFF = 12_000
FILE = 6_000
FILES = 18_000

DIFF_READ = 2**20
MOST_DIFFS = 20
MOST_FILES = 30
REMARK = 500
"""Room for saying what was left out of a part."""
CUT_MARK = 60

Cut = Callable[[str, int], str]


async def gather(task: Task, node: Node, workdir: Workdir, tree: str) -> tuple[str, str]:
    """Files come from the snapshot, so nothing ignored and nothing behind a link is read."""
    packet = EvidencePacket(workdir.env)
    store, cut = workdir.snapshots, packet.cut
    patch = await store.diff(task.base.tree, tree, DIFF_READ) if tree != task.base.tree else ""
    paths = await store.paths(tree) if node.files else []
    hinted = await asyncio.to_thread(_hinted, node.files, paths)
    contents = await store.read(tree, hinted[:MOST_FILES])
    diff = await asyncio.to_thread(_diff, patch, [*node.files, *(node.scope or ())], cut)
    files = await asyncio.to_thread(_files, node.files, hinted, contents, cut)
    return diff, files


def _diff(patch: str, globs: Sequence[str], cut: Cut) -> str:
    """The files that the step is about come first, and large ones are cut alike."""
    parts = {path: f"{path}: {p}" if p == WITHHELD else p for path, p in by_file(patch).items()}
    order = list(dict.fromkeys([*plan_graph.matching(globs, parts), *parts]))
    shown = [parts[path] for path in order[:MOST_DIFFS]]
    limits = shares([len(part) for part in shown], DIFF - REMARK - CUT_MARK * len(shown))
    text = "\n".join(cut(p, n).rstrip("\n") for p, n in zip(shown, limits, strict=True))
    more = " and later ones" * (len(patch) > DIFF_READ)
    if order[MOST_DIFFS:] or more:
        text += _remark(f"left out: the diffs of {listed(order[MOST_DIFFS:] or order[-1:])}{more}")
    return text


def _hinted(globs: Sequence[str], paths: Sequence[str]) -> list[str]:
    found = plan_graph.matching(globs, paths)
    return list(
        dict.fromkeys(path for glob in globs for path in plan_graph.matching([glob], found))
    )


def _files(globs: Sequence[str], hinted: list[str], contents: dict[str, bytes], cut: Cut) -> str:
    shown, left_out, room = [], [], FILES - 2 * REMARK
    for path in hinted:
        content, title = contents.get(path), f"## {path}\n\n"
        limit = min(FILE, room - len(title)) - CUT_MARK
        if content is None or b"\0" in content or limit < min(len(content), REMARK):
            left_out.append(path)
            continue
        text = WITHHELD if holds_credentials(path) else content.decode(errors="replace")
        shown.append(f"{title}{cut(text, limit).rstrip()}\n")
        room -= len(shown[-1]) + 1
    text = "\n".join(shown)
    if left_out:
        text += _remark(f"left out, as too much or not text: {listed(left_out, 10)}")
    if unmatched := [glob for glob in globs if not plan_graph.matching([glob], hinted)]:
        text += _remark(f"no file matches {listed(unmatched, 10)}")
    return text


def _remark(text: str) -> str:
    return f"\n[{headline(text, REMARK - 3)}]"
