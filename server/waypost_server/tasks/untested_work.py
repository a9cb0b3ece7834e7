"""What an agent says of work that has no test, and whether it is asked for one. Pure."""

import re
from datetime import datetime

from waypost_protocol.budgets import Spent
from waypost_protocol.proofs import Proof, RequiredLevel
from waypost_protocol.tasks import Task
from waypost_server.tasks import budgets
from waypost_server.tasks.lifecycle import FINISH_STEP
from waypost_server.tasks.marked_lines import Reply
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import one_line

REQUEST_RULE = "testWanted"
"""The finding that asks for a test. It sends work back once in a task, and costs no revision."""
REQUIRED_RULE = "proofRequired"
MAX_REASON_CHARS = 300

# Wherever a prompt quotes the marker, these words follow it. That tells an echo from an answer.
_AFTER_MARKER = "and gives the reason"
OR_SAY_WHY = f"end your reply with a line that starts with `NO TEST:` {_AFTER_MARKER}"
WAYS_OUT = {
    REQUEST_RULE: f"If no test fits, {OR_SAY_WHY}. This is asked once.",
    REQUIRED_RULE: f"If no test can, {OR_SAY_WHY}: then a person decides.",
}
"""What only the agent is told about a finding, by its rule."""

_PLACEHOLDER = re.compile(r"<[^>]*>|\W*(?:the )?reason\W*|\W*", re.IGNORECASE)
_RANKS = {"unexercised": 0, "exercised": 1, "proven": 2}


def reason_in(report: str | None, given: str = "") -> str | None:
    """Returns the reason on the report's last `NO TEST:` line, unless the agent was `given` it.

    It counts in any case of letters, and in code too: a reason stops nothing.
    """
    reply = Reply(report, given)
    for at, mark in reversed(reply.marked("noTest")):
        below = reply.below(at)
        reason = (mark.rest or (reply.lines[below] if below else "")).strip().rstrip("*_").strip()
        reason = reason.removesuffix("`") if reason.count("`") % 2 else reason
        is_echo = _AFTER_MARKER.startswith(reason[: len(_AFTER_MARKER)])
        if mark.separator and not is_echo and not _PLACEHOLDER.fullmatch(reason):
            return one_line(reason, MAX_REASON_CHARS)
    return None


def stated_reason(task: Task) -> str | None:
    """Returns why the agent says that the work as a whole has no test.

    One step's reason does not speak for another step that changed code.
    """
    if reason := reason_in(task.report, task.objective):
        return reason
    reasons = [reason_in(node.report, task.objective) for node in task.nodes]
    for node, reason in zip(task.nodes, reasons, strict=True):
        if reason and node.id == FINISH_STEP:
            return reason
    silent = (node for node, reason in zip(task.nodes, reasons, strict=True) if not reason)
    if any(not node.proof or node.proof.level != "noCode" for node in silent):
        return None
    return next(filter(None, reversed(reasons)), None)


def falls_short(proof: Proof | None, required: RequiredLevel | None) -> bool:
    """Whether code changed, and was measured, and less was shown than is required."""
    if not proof or not required or proof.level not in _RANKS:
        return False
    return _RANKS[proof.level] < _RANKS[required]


def may_ask(task: Task, today: Spent, now: datetime) -> bool:
    """Whether an agent is there to ask, has not been asked, and no limit would stop its answer."""
    if not isinstance(task, TaskRecord) or task.internal.test_request:
        return False
    out_of_steps = task.planned and task.run and task.run.steps >= task.run.max_steps
    out_of_budget = budgets.spending_limit_reached(task, today, now)
    return not (task.internal.submitted_by_person or out_of_steps or out_of_budget)


def awaits_answer(task: Task) -> bool:
    """Whether the work passed but for the request for a test, so that no change is an answer."""
    return isinstance(task, TaskRecord) and task.internal.test_request == "open"


def is_answered_by(task: Task, reply: str | None) -> bool:
    """Whether the reply is to be reviewed though it changes no file, or ends in a question.

    Any reply answers the request for a test. Only a `NO TEST:` line answers a required level.
    """
    objections = [task.objection, *(node.objection for node in task.nodes)]
    is_short = any(falls_short(each.proof, task.require) for each in objections if each)
    return awaits_answer(task) or (is_short and bool(reason_in(reply, task.objective)))
