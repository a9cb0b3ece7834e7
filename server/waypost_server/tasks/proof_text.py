"""Says when an outcome shows its proof, and lists what lies behind the proof's line. Pure."""

from waypost_protocol.proofs import LineRange, Proof
from waypost_protocol.reviews import Review
from waypost_protocol.tasks import Node, Task
from waypost_server.text import one_line, place

MAX_RANGES_IN_A_FILE = 20
MAX_REASON_CHARS = 200


def of_review(review: Review) -> str | None:
    """Returns the line to show beside the verdict, unless it would add nothing to that."""
    proof, said = review.proof, [review.summary or "", *(f.message for f in review.findings)]
    if not proof or review.state != "done" or any(_tells(text, proof) for text in said):
        return None
    return None if proof.level == "unknown" and review.verdict == "revise" else proof.summary


def of_task(task: Task) -> str | None:
    """Returns the line for a task that is complete, or whose work waits for a decision."""
    if task.state == "complete":
        return of_accepted(task, task)
    if not task.pause or task.pause.reason != "decision":
        return None
    waiting = [node.objection for node in task.nodes if node.state == "awaitingUser"]
    proof = next((each.proof for each in (*waiting, task.objection) if each), None)
    return proof.summary if proof and not _tells(task.pause.message, proof) else None


def of_accepted(task: Task, work: Task | Node) -> str | None:
    """Returns the line for the whole or a step, once it is accepted."""
    if not (proof := work.proof) or not work.acceptance:
        return None
    # What a person let through has mostly failed its checks, unless a level was asked of it.
    is_noise = proof.level == "unknown" and work.acceptance.by == "human" and not task.require
    return None if is_noise else proof.summary


def no_test_reason(task: Task) -> str | None:
    """Returns the agent's own account of why there is no test, marked as that."""
    if not task.no_test_reason or (task.proof and task.proof.level == "proven"):
        return None
    return f"No test, the agent says: {one_line(task.no_test_reason, MAX_REASON_CHARS)}"


def details(proof: Proof, most: int) -> dict[str, list[str]]:
    """Returns the lists that are not empty, by their titles, each cut to `most` items."""
    by_file: dict[str, list[LineRange]] = {}
    for lines in proof.unrun:
        by_file.setdefault(lines.path, []).append(lines)
    lists = {
        "Tests that fail without the change": proof.tests,
        "Changed lines that nothing ran": [
            f"{path}:{', '.join(_cut([_span(each) for each in ranges], MAX_RANGES_IN_A_FILE))}"
            for path, ranges in by_file.items()
        ],
        "Mutants that no test noticed": [
            f"{place(mutant.path, mutant.line)}: {mutant.description}" for mutant in proof.survivors
        ],
    }
    return {title: _cut(items, most) for title, items in lists.items() if items}


def _tells(text: str, proof: Proof) -> bool:
    """Whether the text has the proof's line already, or why there is no proof."""
    why_not = proof.reason if proof.level == "unknown" else None
    return (why_not or proof.summary) in text


def _span(lines: LineRange) -> str:
    return f"{lines.line}-{lines.end_line}" if lines.end_line > lines.line else str(lines.line)


def _cut(items: list[str], most: int) -> list[str]:
    return [*items[:most], f"and {len(items) - most} more"] if items[most:] else items
