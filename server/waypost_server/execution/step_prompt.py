"""What a fresh agent is told, and what the commit of its work says.

Each part that could grow with the task has a bound, in characters, and says what it left out.
"""

from waypost_protocol.tasks import Node, Task
from waypost_server.tasks.lifecycle import distinct
from waypost_server.text import bullets, headline

LEDGER = 1_400
CUT_MARK = 60


def prompt(task: Task, node: Node, diff: str, files: str, has_work: bool) -> str:
    criteria = [c for c in task.criteria if c.id in node.criteria]
    own = [c.check for c in criteria if c.check]
    sections = {"Objective": task.objective}
    sections["Invariants: every step keeps to these"] = bullets(task.invariants)
    sections["Steps already done"] = finished_steps(task) if task.planned else ""
    sections["The change so far"] = diff
    sections["Files to read first"] = files
    if task.planned:
        detail = node.objective or ""
        step = detail if detail.startswith(node.title) else f"{node.title}\n\n{detail}"
        sections["Your step: do only this"] = step
    stated = (task.objective, node.title, node.objective)
    sections["It is done when"] = bullets([c.text for c in criteria if c.text not in stated])
    sections["You may change only"] = bullets(node.scope or [])
    sections["Checks"] = bullets(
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


def finished_steps(task: Task) -> str:
    """The oldest outcomes shrink to their titles first, and then to a count."""
    done = sorted((n for n in task.nodes if n.acceptance), key=accepted_at)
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


def accepted_at(node: Node) -> float:
    return node.acceptance.at.timestamp() if node.acceptance else 0
