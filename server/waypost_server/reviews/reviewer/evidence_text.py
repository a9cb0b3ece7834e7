"""Check results, the proof and the plan, in plain words for a model. Pure."""

from waypost_protocol.checks import CheckResult
from waypost_protocol.proofs import Proof, ProofLevel
from waypost_protocol.tasks import Task
from waypost_protocol.words import state_name, step_name
from waypost_server.reviews.check_results import describe_result, failing_tests
from waypost_server.tasks import proof_text
from waypost_server.tasks.red_steps import is_red
from waypost_server.text import bullets, counted, lines, one_line

MAX_FAILURES_NAMED = 100
MAX_PROOF_ITEMS = 12
MAX_ITEM_CHARS = 200

_SAYS_NOTHING = "So passing checks say nothing for the change."
_MEANINGS: dict[ProofLevel, str] = {
    "proven": "So a test depends on the change. It may still ask for less than the user did.",
    "exercised": "That shows only that changed code ran.",
    "unexercised": _SAYS_NOTHING,
    "noCode": _SAYS_NOTHING,
    "unknown": "So it is not known what passing checks say for the change.",
}


def of_check(result: CheckResult) -> str:
    """Returns how it ended, and the names of the failing tests that did not stop the work."""
    head = f"`{result.check.run}` {describe_result(result)}"
    if result.tolerated:
        head += ". It fails only where it did before the change, and the user tolerates that"
    names = sorted(result.expected_failures or failing_tests(result))
    if not names:
        return head
    shown = [one_line(name, MAX_ITEM_CHARS) for name in names[:MAX_FAILURES_NAMED]]
    shown += [f"and {len(names) - len(shown)} more"] if names[len(shown) :] else []
    return f"{head}. The failing tests:\n{bullets(shown)}"


def of_proof(proof: Proof) -> list[str]:
    """Returns its parts: what it shows, and then each list."""
    reason = proof.reason if proof.reason and proof.reason not in proof.summary else None
    total, tried = counted(proof.statements, "changed statement"), proof.mutants_tried
    head = lines(
        f"{proof.summary}. {_MEANINGS[proof.level]}",
        reason and f"No more could be shown: {reason}.",
        None if proof.statements_run is None else f"Run: {proof.statements_run} of {total}.",
        f"Waypost tried {counted(tried, 'mutant')}: faults put into changed lines on purpose."
        if tried
        else None,
    )
    lists = proof_text.details(proof, MAX_PROOF_ITEMS)
    return [head, *(f"{name}:\n{bullets(items)}" for name, items in lists.items())]


def of_plan(task: Task) -> str:
    criteria = {criterion.id: criterion for criterion in task.criteria}
    found = []
    for node in task.nodes:
        attempt = f", attempt {node.attempt}" if node.attempt else ""
        after = f", after {', '.join(node.depends_on)}" if node.depends_on else ""
        found.append(
            f"{step_name(node.id)} ({state_name(node.state)}{attempt}{after}): {node.title}"
        )
        found += ["    [It only adds failing tests, which later steps make pass]"] * is_red(node)
        for criterion in (criteria[id] for id in node.criteria):
            check = f" [check: {criterion.check.run}]" if criterion.check else ""
            found.append(f"    {criterion.text}{check}")
    return "\n".join(found) or "There is none yet."
