"""Writes the commit message for accepted work."""

from waypost_protocol.tasks import Task
from waypost_server.execution.step_prompt import accepted_at
from waypost_server.tasks import proof_text
from waypost_server.text import headline, one_line

MAX_PROOF_CHARS = 300


def commit_message(task: Task) -> str:
    accepted = [n for n in task.nodes if n.acceptance and n.acceptance.tree == task.accepted_tree]
    node = max(accepted, key=accepted_at) if accepted and task.planned else None
    title = node.title if node else task.objective
    acceptance = node.acceptance if node else task.acceptance
    paragraphs = [headline(title)]
    if (detail := (node and node.objective) or title) != paragraphs[0]:
        paragraphs.append(detail.removeprefix(f"{paragraphs[0]}\n\n"))
    trailers = [f"Waypost-Task: {task.id}"]
    if acceptance:
        overruled = " (overruled by a person)" if acceptance.by == "human" else ""
        trailers.append(f"Waypost-Review: {acceptance.review_id}{overruled}")
        if proof := proof_text.of_accepted(task, node or task):
            trailers.append(f"Waypost-Proof: {one_line(proof, MAX_PROOF_CHARS)}")
    return "\n\n".join([*paragraphs, "\n".join(trailers)]).replace("\0", "") + "\n"
