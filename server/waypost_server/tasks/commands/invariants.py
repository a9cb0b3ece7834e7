"""Adds to a task's invariants: the decisions that every later step has to keep to."""

from collections.abc import Sequence

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import LONGEST_INVARIANT, MOST_INVARIANTS
from waypost_server.tasks.lifecycle import Draft
from waypost_server.text import headline

FULL = f"The task is at its limit of {MOST_INVARIANTS} invariants"


def add(draft: Draft, texts: Sequence[str]) -> None:
    """Adds invariants. When the list is full a person is refused, and a model's is left out."""
    draft.begin("assign", "add an invariant")
    task = draft.task
    for given in texts:
        text = headline(" ".join(given.split()), LONGEST_INVARIANT)
        if not text or _key(text) in map(_key, task.invariants):
            continue
        if len(task.invariants) < MOST_INVARIANTS:
            task.invariants.append(text)
            draft.record("invariantAdded", f"Invariant: {text}")
        elif draft.by == "human":
            raise Refusal("limit", f"{FULL}. Put this into the steps that it concerns.")
        else:
            if (warning := f"{FULL}; `waypost history` shows those left out.") not in task.warnings:
                task.warnings.append(warning)
            draft.record("invariantLeftOut", f"{FULL}, so this is left out: {text}")


def _key(text: str) -> str:
    return text.casefold().rstrip(".!。 ")
