"""What the protocol's codes and reserved ids are called in text for people and agents."""

from collections.abc import Iterable

FINISH_STEP = "waypost.finish"
"""The step that a conducted plan gets for work that belongs to none of its own."""

UNCONFINED = "no sandbox confines its agent"
"""In the warning of a run that no limit binds, by which a client knows not to repeat it."""

# Each follows "it is". A state that is not here is an ordinary word already.
_STATES = {
    "awaitingApproval": "waiting for approval",
    "awaitingUser": "waiting for a decision",
    "needsRevision": "sent back",
    "reviewing": "in review",
    "fault": "broken off",
    "stale": "superseded",
    "notNeeded": "not needed",
    "cannotStart": "could not start",
    "timedOut": "timed out",
}
_REVIEW_KINDS = {"node": "step"}


def state_name(state: str) -> str:
    """Returns the state of a task, a step, a review or a check in words."""
    return _STATES.get(state, state)


def review_name(kind: str) -> str:
    return f"{_REVIEW_KINDS.get(kind, kind)} review"


def step_name(step_id: str) -> str:
    """Returns what a step of a plan goes by. The one step of a task with no plan has no name."""
    return "final step" if step_id == FINISH_STEP else step_id


def step_names(step_ids: Iterable[str]) -> str:
    return ", ".join(map(step_name, step_ids))


def step_phrase(step_id: str | None, planned: bool = True) -> str:
    """Returns how a sentence refers to a step."""
    if not planned or not step_id:
        return "the work"
    return "the final step" if step_id == FINISH_STEP else f"step {step_id}"
