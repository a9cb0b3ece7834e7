"""What a fresh agent is told, and what the commit of its work says.

Each part that could grow with the task has a bound, in characters, and says what it left out.
"""

import asyncio
from collections.abc import Callable, Sequence

from waypost_protocol.tasks import Node, Task
from waypost_server.reviews.job import listed
from waypost_server.reviews.judgement.evidence import (
    WITHHELD,
    Dossier,
    by_file,
    holds_credentials,
    shares,
)
from waypost_server.tasks import graph
from waypost_server.tasks.lifecycle import distinct
from waypost_server.tasks.requirements import headline
from waypost_server.tasks.sites import Site

LEDGER = 1_400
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


async def gather(task: Task, node: Node, site: Site, tree: str) -> str:
    """Files come from the snapshot, so nothing ignored and nothing behind a link is read."""
    dossier = Dossier(site.env)
    store, cut = site.snapshots, dossier.cut
    patch = await store.diff(task.base.tree, tree, DIFF_READ) if tree != task.base.tree else ""
    paths = await store.paths(tree) if node.files else []
    hinted = await asyncio.to_thread(_hinted, node.files, paths)
    contents = await store.read(tree, hinted[:MOST_FILES])
    diff = await asyncio.to_thread(_diff, patch, [*node.files, *(node.scope or ())], cut)
    files = await asyncio.to_thread(_files, node.files, hinted, contents, cut)
    return dossier.redact.keys(prompt(task, node, diff, files, has_work=tree != node.base))


def prompt(task: Task, node: Node, diff: str, files: str, has_work: bool) -> str:
    criteria = [c for c in task.criteria if c.id in node.criteria]
    own = [c.check for c in criteria if c.check]
    sections = {"Objective": task.objective}
    sections["Invariants: every step keeps to these"] = _bullets(task.invariants)
    sections["Steps already done"] = ledger(task) if task.planned else ""
    sections["The change so far"] = diff
    sections["Files to read first"] = files
    if task.planned:
        detail = node.objective or ""
        step = detail if detail.startswith(node.title) else f"{node.title}\n\n{detail}"
        sections["Your step: do only this"] = step
    stated = (task.objective, node.title, node.objective)
    sections["It is done when"] = _bullets([c.text for c in criteria if c.text not in stated])
    sections["You may change only"] = _bullets(node.scope or [])
    sections["Checks"] = _bullets(
        [f"{c.run}{f' (in {c.cwd})' if c.cwd else ''}" for c in distinct([*own, *task.checks])]
    )
    feedback = [target.objection.text for target in (node, task) if target.objection]
    sections["Why the last attempt was not accepted"] = "\n\n".join(feedback)
    if node.attempt > 1 and has_work:
        sections["Earlier work"] = "The changes of the last attempt are still here."
    elif node.saved_ref:
        sections["Earlier work"] = f"It was set aside as {node.saved_ref}: you start clean."
    sections["How this works"] = (
        "Make the change in this folder, then stop. Do not commit. Waypost will run the checks "
        "itself and review what changed, so do not skip, weaken or remove a test to make it pass."
    )
    return "\n".join(f"# {name}\n\n{text.strip()}\n" for name, text in sections.items() if text)


def ledger(task: Task) -> str:
    """The oldest outcomes shrink to their titles first, and then to a count."""
    done = sorted((n for n in task.nodes if n.acceptance), key=_accepted_at)
    short = [f"- {headline(node.title)}" for node in done]
    lines = [
        f"{title}: {headline(' '.join(node.report.split())[-400:], 160)}" if node.report else title
        for title, node in zip(short, done, strict=True)
    ]
    size, room = sum(len(line) + 1 for line in lines), LEDGER - CUT_MARK
    for index in range(len(lines) - 3):
        if size > room:
            size -= len(lines[index]) - len(short[index])
            lines[index] = short[index]
    folded = 0
    while size > room:
        size -= len(lines[folded]) + 1
        folded += 1
    return "\n".join([f"- [{folded} earlier steps: see `git log`]"] * bool(folded) + lines[folded:])


def commit_message(task: Task) -> str:
    accepted = [n for n in task.nodes if n.acceptance and n.acceptance.tree == task.accepted_tree]
    node = max(accepted, key=_accepted_at) if accepted and task.planned else None
    title = node.title if node else task.objective
    acceptance = node.acceptance if node else task.acceptance
    paragraphs = [headline(title)]
    if (detail := (node and node.objective) or title) != paragraphs[0]:
        paragraphs.append(detail.removeprefix(f"{paragraphs[0]}\n\n"))
    trailers = [f"Waypost-Task: {task.id}"]
    if acceptance:
        overruled = " (overruled by a person)" if acceptance.by == "human" else ""
        trailers.append(f"Waypost-Review: {acceptance.review_id}{overruled}")
    return "\n\n".join([*paragraphs, "\n".join(trailers)]).replace("\0", "") + "\n"


def _diff(patch: str, globs: Sequence[str], cut: Cut) -> str:
    """The files that the step is about come first, and large ones are cut alike."""
    parts = {path: f"{path}: {p}" if p == WITHHELD else p for path, p in by_file(patch).items()}
    order = list(dict.fromkeys([*graph.matching(globs, parts), *parts]))
    shown = [parts[path] for path in order[:MOST_DIFFS]]
    limits = shares([len(part) for part in shown], DIFF - REMARK - CUT_MARK * len(shown))
    text = "\n".join(cut(p, n).rstrip("\n") for p, n in zip(shown, limits, strict=True))
    more = " and later ones" * (len(patch) > DIFF_READ)
    if order[MOST_DIFFS:] or more:
        text += _remark(f"left out: the diffs of {listed(order[MOST_DIFFS:] or order[-1:])}{more}")
    return text


def _hinted(globs: Sequence[str], paths: Sequence[str]) -> list[str]:
    found = graph.matching(globs, paths)
    return list(dict.fromkeys(path for glob in globs for path in graph.matching([glob], found)))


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
    if unmatched := [glob for glob in globs if not graph.matching([glob], hinted)]:
        text += _remark(f"no file matches {listed(unmatched, 10)}")
    return text


def _remark(text: str) -> str:
    return f"\n[{headline(text, REMARK - 3)}]"


def _accepted_at(node: Node) -> float:
    return node.acceptance.at.timestamp() if node.acceptance else 0


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
