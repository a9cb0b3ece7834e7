"""What a fresh agent is told, and what the commit of its work says."""

from waypost_protocol.tasks import Node, Task
from waypost_server.tasks.lifecycle import distinct
from waypost_server.tasks.requirements import headline

MOST_STEPS_RECALLED = 15


def prompt(task: Task, node: Node) -> str:
    criteria = [c for c in task.criteria if c.id in node.criteria]
    own = [c.check for c in criteria if c.check]
    done = [other.title for other in task.nodes if other.state == "passed"]
    sections = {"Objective": task.objective}
    if task.planned:
        sections["Steps already done"] = _bullets(
            [headline(t) for t in done[-MOST_STEPS_RECALLED:]]
        )
        sections["Your step: do only this"] = f"{node.title}\n\n{node.objective or ''}"
    stated = (task.objective, node.title, node.objective)
    sections["It is done when"] = _bullets([c.text for c in criteria if c.text not in stated])
    sections["Files to read first"] = _bullets(node.files)
    sections["You may change only"] = _bullets(node.scope or [])
    sections["Checks"] = _bullets(
        [f"{c.run}{f' (in {c.cwd})' if c.cwd else ''}" for c in distinct([*own, *task.checks])]
    )
    feedback = [target.objection.text for target in (node, task) if target.objection]
    if feedback:
        sections["Why the last attempt was not accepted"] = "\n\n".join(feedback)
    elif node.attempt > 1:
        sections["Earlier work"] = "An earlier attempt was cut off. Its changes may still be there."
    sections["How this works"] = (
        "Make the change in this folder, then stop. Do not commit. Waypost will run the checks "
        "itself and review what changed, so do not skip, weaken or remove a test to make it pass."
    )
    return "\n".join(f"# {name}\n\n{text.strip()}\n" for name, text in sections.items() if text)


def commit_message(task: Task) -> str:
    accepted = [n for n in task.nodes if n.acceptance and n.acceptance.tree == task.accepted_tree]
    node = accepted[-1] if accepted and task.planned else None
    title = node.title if node else task.objective
    acceptance = node.acceptance if node else task.acceptance
    paragraphs = [headline(title)]
    if (detail := (node and node.objective) or title) != paragraphs[0]:
        paragraphs.append(detail)
    trailers = [f"Waypost-Task: {task.id}"]
    if acceptance:
        overruled = " (overruled by a person)" if acceptance.by == "human" else ""
        trailers.append(f"Waypost-Review: {acceptance.review_id}{overruled}")
    return "\n\n".join([*paragraphs, "\n".join(trailers)]).replace("\0", "") + "\n"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
