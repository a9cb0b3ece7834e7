"""The tools that an agent is offered. Every word here is in its context all the time."""

from dataclasses import dataclass, field
from typing import Literal

from waypost.client import Json

# How long a tool waits for a verdict. Codex gives a tool a minute.
REVIEW_WAIT_MS = 45_000


@dataclass(frozen=True)
class Tool:
    description: str
    about: Literal["task", "session", "newTask"]
    """What it is given besides its arguments."""
    method: str | None = None
    """Absent: that of its `action`, if it has one."""
    arguments: Json = field(default_factory=dict)
    required: tuple[str, ...] = ()
    reads: bool = False

    @property
    def schema(self) -> Json:
        needed = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": self.arguments, **needed}


def _text(description: str = "") -> Json:
    return {"type": "string", "description": description} if description else {"type": "string"}


def _texts(description: str = "") -> Json:
    return _text(description) | {"type": "array", "items": _text()}


NODE_METHODS = {
    "start": "task/startNode",
    "delegate": "task/startNode",
    "submit": "task/submitNode",
    "rework": "task/reworkNode",
}
ACCOUNT = ("summary", "actions", "artifacts", "verification", "externalEffects", "remainingWork")
_STEP = {
    "id": _text(),
    "title": _text(),
    "acceptance": _text("When it is done"),
    "check": _text("A command that must pass"),
    "expect": _text("red: only adds failing tests") | {"enum": ["red", "green"]},
    "scope": _texts("Globs of all it may change"),
    "dependsOn": _texts("Default: the step before"),
}

TOOLS = {
    "status": Tool("This session's Waypost task, and what to do next.", "task", reads=True),
    "create_task": Tool(
        "Start a supervised task. Only when the user asks for one.",
        "newTask",
        "task/create",
        {
            "objective": _text("In the user's words"),
            "planned": {"type": "boolean", "description": "Plan first, for the user's approval"},
            "checks": _texts("Commands besides the project's; the user approves them"),
        },
        ("objective",),
    ),
    "submit_plan": Tool(
        "Have the task's plan reviewed. Only the user can approve it.",
        "task",
        "task/submitPlan",
        {
            "steps": {
                "type": "array",
                "items": {"type": "object", "properties": _STEP, "required": ["title"]},
            }
        },
        ("steps",),
    ),
    "node": Tool(
        "Start a step of the plan, delegate it, submit it for review, or rework a passed one.",
        "task",
        arguments={
            "action": {"type": "string", "enum": list(NODE_METHODS)},
            "nodeId": _text(),
            "worker": _text("To delegate: a name"),
            "report": _text("To submit: what was done"),
            "reason": _text("To rework: why"),
        },
        required=("action",),
    ),
    "request_completion": Tool(
        "Have the whole task reviewed.", "task", "task/requestCompletion", {"report": _text()}
    ),
    "propose_repair": Tool(
        "Ask the user to reopen the completed task.",
        "task",
        "task/proposeRepair",
        {"reason": _text(), "nodeIds": _texts("The steps at fault")},
        ("reason",),
    ),
    "handoff": Tool(
        "Write a note on work that was done here and belongs in another session.",
        "session",
        "guard/handoff",
        {"containing": _text("Words of the request; default: the latest")}
        | {name: _text() for name in ACCOUNT},
    ),
    "evidence": Tool(
        "Read the index of a handoff's evidence, or one entry.",
        "session",
        "guard/evidence",
        {"handoffId": _text(), "entry": {"type": "integer"}, "cursor": {"type": "integer"}},
        ("handoffId",),
        reads=True,
    ),
    "facts": Tool("The facts known in this session.", "session", "runtime/listFacts", reads=True),
    "settle": Tool(
        "Allow the repeat of a call whose outcome was lost, after looking whether it took effect.",
        "session",
        "runtime/settle",
        {"effectId": _text(), "saw": _text("The command that looked, as it was run")},
        ("effectId", "saw"),
    ),
}
