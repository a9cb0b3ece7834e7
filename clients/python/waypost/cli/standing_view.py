"""Shows the standing and the actions that the daemon gives a task or a session."""

from collections.abc import Iterable, Iterator

from waypost.cli import proof_view
from waypost.cli.terminal import Line, indented
from waypost.client import Json

COLOURS = {"good": "green", "bad": "red", "waiting": "yellow", "busy": "cyan"}


def standing_of(owner: Json) -> Json:
    """Returns the standing. A busy daemon of an older version gives none, only the state."""
    pause = owner.get("pause", {})
    return owner.get("standing") or {
        "code": pause.get("reason", owner["state"]),
        "label": owner["state"],
        "tone": "quiet",
        "needsPerson": False,
        "detail": pause.get("message", ""),
    }


def actions_of(owner: Json, *ids: str) -> list[Json]:
    """Returns the actions with these ids or, with none given, the primary ones."""
    actions = owner.get("actions", [])
    return [action for action in actions if (action["id"] in ids if ids else action["primary"])]


def colour(owner: Json) -> str | None:
    return COLOURS.get(standing_of(owner)["tone"])


def proof_of(task: Json) -> Json | None:
    """Returns the proof of a complete task, if its standing tells of it."""
    proof: Json | None = task.get("proof") if task["state"] == "complete" else None
    return proof if proof and proof["summary"] in standing_of(task)["detail"] else None


def summary(owner: Json) -> Iterator[Line]:
    """Yields the standing's detail. That of an ended task is a sentence that needs no label."""
    standing = standing_of(owner)
    if standing["code"] in ("complete", "landed", "pullRequest", "cancelled"):
        first, *more = standing["detail"].split("\n")
        yield Line(first, colour(owner))
        proof = proof_of(owner)
        for text in more:
            yield proof_view.line(proof) if proof and text == proof["summary"] else Line(text)
    elif detail := indented(standing["detail"], 2).lstrip():
        yield Line(f"{standing['label']}: ", colour(owner)).add(detail)


def commands(actions: Iterable[Json]) -> Iterator[Line]:
    for action in actions:
        if "command" in action:
            yield Line(f"  {action['title']}: ", "dim").add(f"`{action['command']}`")
