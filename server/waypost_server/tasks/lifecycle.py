"""The table of transitions, and the one function that decides.

A command edits a draft of the task and records what it did. The task's state is never assigned:
it follows from the other fields (`state_of`), and the table is checked at both ends of every
command. An event holds the fields that changed, so replaying a log needs none of these rules.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, Literal

from waypost_protocol import words
from waypost_protocol.base import Actor
from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_protocol.event_kinds import TaskEvent
from waypost_protocol.events import Event
from waypost_protocol.tasks import Node, Task, TaskState
from waypost_server.tasks.combination import Combination
from waypost_server.tasks.record import TaskRecord

Trigger = Literal[
    "submitPlan",
    "approve",
    "start",
    "submit",
    "requestCompletion",
    "verdict",
    "accept",
    "commit",
    "rework",
    "stop",
    "edit",
    "editSteps",
    "pause",
    "resume",
    "cancel",
    "proposeRepair",
    "repair",
    "combine",
    "assign",
]
Moves = dict[TaskState, set[TaskState]]

UNFINISHED: tuple[TaskState, ...] = (
    "planning",
    "awaitingApproval",
    "active",
    "reviewing",
    "paused",
)
AGENT_STATES: tuple[TaskState, ...] = ("planning", "active")
"""The states in which the next move is an agent's."""

FINISH_STEP = words.FINISH_STEP

TRANSITIONS: dict[Trigger, Moves] = {
    "submitPlan": {
        "planning": {"reviewing", "active", "paused"},
        "awaitingApproval": {"reviewing", "active", "paused"},
        "active": {"reviewing", "active", "paused"},
        "paused": {"paused"},
    },
    "approve": {
        "awaitingApproval": {"active"},
        "planning": {"planning"},
        "reviewing": {"reviewing"},
        "paused": {"paused"},
    },
    "start": {"active": {"active"}, "reviewing": {"reviewing"}},
    "submit": {"active": {"reviewing"}, "reviewing": {"reviewing"}, "paused": {"paused"}},
    "requestCompletion": {"active": {"reviewing"}},
    "verdict": {
        "reviewing": {"planning", "awaitingApproval", "active", "reviewing", "paused", "complete"}
    },
    "accept": {
        "planning": {"awaitingApproval", "active"},
        "active": {"active", "complete"},
        "reviewing": {"reviewing"},
        "paused": {"awaitingApproval", "active", "reviewing", "paused", "complete"},
    },
    "commit": {"active": {"active", "complete"}, "paused": {"paused", "complete"}},
    "rework": {"active": {"active"}, "reviewing": {"active", "reviewing"}, "paused": {"paused"}},
    "stop": {state: {state} for state in UNFINISHED} | {"reviewing": {"active", "reviewing"}},
    "edit": {
        "planning": {"planning"},
        "awaitingApproval": {"planning", "awaitingApproval", "active"},
        "active": {"planning", "awaitingApproval", "active"},
        "reviewing": {"planning", "awaitingApproval", "active"},
        "paused": {"paused"},
    },
    "editSteps": {
        "awaitingApproval": {"awaitingApproval", "active"},
        "active": {"active"},
        "reviewing": {"reviewing", "active"},
        "paused": {"paused"},
    },
    "pause": {state: {"paused"} for state in UNFINISHED},
    "resume": {"paused": {"planning", "awaitingApproval", "active", "reviewing"}},
    "cancel": {state: {"cancelled"} for state in UNFINISHED},
    "proposeRepair": {"complete": {"complete"}},
    "repair": {"complete": {"active"}},
    "combine": {
        "complete": {"active"},
        "active": {"active"},
        "paused": {"paused"},
    },
    "assign": {state: {state} for state in UNFINISHED},
}

MAX_COUNTED_GAP_SECONDS = 900
"""Seconds. Between two changes of an attached task, work cannot be told from a lunch break."""

NEXT_STEP: dict[TaskState, str] = {
    "planning": "It needs a plan first.",
    "awaitingApproval": "A person has to approve it first: `waypost approve {id}`.",
    "active": "`waypost status {id}` shows what is left to do.",
    "reviewing": "Wait for the verdict.",
    "paused": "A person can continue it with `waypost resume {id}`.",
    "complete": 'A person can reopen it with `waypost tell "..." --task {id}`.',
    "cancelled": "Create a new task.",
}


class Draft:
    """A task in the middle of one decision."""

    def __init__(self, task: Task, by: Actor, now: datetime) -> None:
        self._recorded = task.model_dump(mode="json")
        self.task = TaskRecord.model_validate(self._recorded)
        self.by = by
        self.now = now
        self.events: list[Event] = []
        self.targets: set[TaskState] = {task.state}
        self.uncounted = uncounted_seconds(task, now)
        """Time at work since the last change. The next record adds it to what was spent."""

    def begin(self, trigger: Trigger, doing: str) -> None:
        moves = TRANSITIONS[trigger]
        if self.task.state not in moves:
            raise self.refusal(doing)
        self.targets = moves[self.task.state]

    def refusal(self, doing: str, why: str | None = None) -> Refusal:
        task = self.task
        why = (
            why
            or f"it is {words.state_name(task.state)}. {NEXT_STEP[task.state].format(id=task.id)}"
        )
        return Refusal("invalidState", f"Cannot {doing} in task {task.id}: {why}")

    def record(self, kind: TaskEvent, summary: str, review_id: str | None = None) -> None:
        """Turns all that was edited since the last record into an event."""
        task = self.task
        task.state = state_of(task)
        if task.state not in UNFINISHED:
            task.pause = task.queued = None
            task.set_warning("unbounded", None)
            task.set_warning("backgroundWork", None)
            task.set_warning("toldToStop", None)
        elif task.landing and task.landing.state != "pending":
            # It was about the earlier work.
            task.landing, task.internal.combinations, task.internal.was_overruled = None, 0, False
        if not task.pause:
            task.internal.pause = None
        task.revision += 1
        task.updated_at = self.now
        task.spent.seconds, self.uncounted = round(task.spent.seconds + self.uncounted, 3), 0
        current = task.model_dump(mode="json")
        data = _difference(self._recorded if task.revision > 1 else {}, current)
        self._recorded = current
        self.events.append(
            Event(
                subject=subject(task.id),
                kind=f"task/{kind}",
                summary=summary,
                at=self.now,
                by=self.by,
                data=data | ({"reviewId": review_id} if review_id else {}),
            )
        )


Command = Callable[[Draft], object]


def decide(
    task: Task, commands: Iterable[Command], by: Actor, now: datetime
) -> tuple[TaskRecord, list[Event]]:
    """Applies all of the commands to a copy of the task or, by raising a Refusal, none."""
    draft = Draft(task, by, now)
    for command in commands:
        before = draft.task.state
        draft.targets = {before}
        command(draft)
        if draft.task.state not in draft.targets:
            raise AssertionError(f"{before} -> {draft.task.state} is not in the table")
    return draft.task, draft.events


def replay(events: Iterable[Event]) -> TaskRecord:
    state: dict[str, Any] = {}
    for event in events:
        if event.kind.startswith("task/"):
            state |= event.data["task"]
            if "internal" in event.data:
                state["internal"] = event.data["internal"]
            changed = event.data.get("nodes", {})
            state["nodes"] = [node | changed.get(node["id"], {}) for node in state["nodes"]]
    return TaskRecord.model_validate(state)


def subject(task_id: str) -> str:
    return f"task:{task_id}"


def state_of(task: Task) -> TaskState:
    if task.cancelled_by:
        return "cancelled"
    if task.acceptance and not awaits_commit(task):
        return "complete"
    if task.pause:
        return "paused"
    if task.pending_reviews:
        return "reviewing"
    if task.planned and not task.plan_passed:
        return "planning"
    return "active" if is_approved(task) else "awaitingApproval"


def awaits_commit(task: Task) -> bool:
    tip = task.run.tip if task.run else None
    if task.acceptance and combination_of(task):
        return True
    return tip is not None and task.accepted_tree not in (None, tip.tree)


def combination_of(task: Task) -> Combination | None:
    return task.internal.combination if isinstance(task, TaskRecord) else None


def step_base(task: Task) -> str:
    """Returns the tree that the changes of a step which starts now are counted from."""
    if not task.planned:
        return task.base.tree
    if combination := combination_of(task):
        return task.base.tree if combination.conflicts else combination.tree
    return task.accepted_tree or task.base.tree


def is_approved(task: Task) -> bool:
    if not task.planned and not task.checks_from_agent:
        return True
    if not task.approval:
        return False
    present = _keys(all_checks(task))
    return _keys(task.approval.required) <= present <= _keys(task.approval.checks)


def may_work(task: Task) -> bool:
    """Whether its plan, if it needs one, has passed review, and it is approved."""
    return (task.plan_passed or not task.planned) and is_approved(task)


def is_conducted(task: Task) -> bool:
    return task.run is not None and task.run.active


def is_replanning(task: Task) -> bool:
    return task.replan is not None and task.replan.state == "running"


def uncounted_seconds(task: Task, now: datetime) -> float:
    passed = max((now - task.updated_at).total_seconds(), 0)
    if is_conducted(task):
        return passed
    at_work = task.session_id and task.state in ("planning", "active", "reviewing")
    return min(passed, MAX_COUNTED_GAP_SECONDS) if at_work else 0


def was_read(task: Task) -> bool:
    """Whether a model read the work of a task that is complete."""
    is_unread = isinstance(task, TaskRecord) and task.internal.completion_unread
    return bool(task.reviewer) and not is_unread


def all_checks(task: Task) -> list[Check]:
    return distinct([*task.checks, *(c.check for c in task.criteria if c.check)])


def distinct(checks: Iterable[Check]) -> list[Check]:
    return list({check.model_dump_json(): check for check in checks}.values())


def node_named(task: Task, node_id: str) -> Node:
    for node in task.nodes:
        if node.id == node_id:
            return node
    if not task.planned:
        raise Refusal("notFound", f"Task {task.id} has no plan, so it has no step {node_id!r}.")
    known = ", ".join(node.id for node in task.nodes[:30] if node.id != FINISH_STEP) or "none yet"
    raise Refusal("notFound", f"Task {task.id} has no step {node_id!r}. Its steps: {known}.")


def _keys(checks: Iterable[Check]) -> set[str]:
    return {check.model_dump_json() for check in checks}


def _difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Returns an event's data. Clients get it without its `internal` key."""
    task = _changed(old, new)
    data = {"task": task} | ({"internal": task.pop("internal")} if "internal" in task else {})
    if "nodes" in old and [n["id"] for n in old["nodes"]] == [n["id"] for n in new["nodes"]]:
        task.pop("nodes", None)
        pairs = zip(old["nodes"], new["nodes"], strict=True)
        data["nodes"] = {b["id"]: _changed(a, b) for a, b in pairs if a != b}
    return data


def _changed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in new.items() if old.get(key) != value}
