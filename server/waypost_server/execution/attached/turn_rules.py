"""Pure rules for the end of a turn: how it stopped, and whether it is a submission."""

import re
from typing import Literal

from waypost_protocol.tasks import Task
from waypost_server.execution.attached import chat_messages, question_detection
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions.records import Attachment
from waypost_server.tasks import agent_questions, blind_tests, untested_work
from waypost_server.tasks.commands import submissions
from waypost_server.tasks.lifecycle import Draft
from waypost_server.tasks.record import TaskRecord

Stop = Literal["ordinary", "interrupted", "cutOff"]

MAX_UNSUBMITTED = 20
"""Continuations with no submission, however much they change."""

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(
        ("interrupted", "interrupt", "cancelled", "canceled", "aborted", "error", "refusal"),
        "interrupted",
    ),
    **dict.fromkeys(
        ("maxtokens", "maxoutputtokens", "length", "outputlimit", "truncated"), "cutOff"
    ),
}


def stop_kind(reason: str | None) -> Stop:
    return _STOPS.get(re.sub(r"[\W_]", "", (reason or "")[:100]).lower(), "ordinary")


def progress_digest(task: Task, tree: str) -> str:
    """Returns a digest that changes with progress. A new attempt at the same thing is none."""
    passed = [node.id for node in task.nodes if node.state == "passed"]
    return digest(tree, task.requirements_version, task.plan_version, task.plan_passed, passed)


def asks_the_person(task: Task, said: str, tree: str, unchanged: bool) -> bool:
    """Whether the agent's last words are for the person to answer before any review.

    An offer of more work is so only if there is nothing new to review.
    """
    if agent_questions.question_in(said, task.objective, has_worked=not unchanged):
        return True
    if blind_tests.disputes(task, said):
        return False
    closing = question_detection.closing_of(said)
    if untested_work.is_answered_by(task, said):
        return closing == "question" and not untested_work.reason_in(said, task.objective)
    nothing_new = unchanged and not is_unreviewed(task, tree)
    return closing == "question" or (closing == "offer" and nothing_new)


def answers_a_review(task: Task, said: str) -> bool:
    """Whether the reply is to be reviewed even if it changes no file."""
    return untested_work.is_answered_by(task, said) or bool(blind_tests.disputes(task, said))


def is_unreviewed(task: Task, tree: str) -> bool:
    return tree not in (task.base.tree, task.accepted_tree) and not was_judged(task, tree)


def is_submission(task: Task, counters: Attachment, tree: str) -> bool:
    """Whether the turn hands in work. A planned task needs something new for its current step."""
    if task.state != "active":
        return False
    node = chat_messages.current_step(task)
    if not node:
        return all(each.state == "passed" for each in task.nodes)
    if not task.planned:
        return True
    # One piece of work may have done several steps.
    sent = counters.sent_to == node.id
    return tree != task.base.tree and (sent or tree != task.accepted_tree)


def was_judged(task: Task, tree: str) -> bool:
    """Whether the open objection is to these very files."""
    objection = (chat_messages.current_step(task) or task).objection
    return objection is not None and objection.tree == tree


def submit_current(draft: Draft, review_id: str, report: str | None) -> None:
    if node := chat_messages.current_step(draft.task):
        submissions.submit(draft, review_id, node.id, report=report)
    else:
        submissions.request_completion(draft, review_id, report)


def wait_for_jobs(draft: Draft, jobs: list[str]) -> None:
    """Names the background jobs among the task's warnings, to show why nothing is happening."""
    draft.begin("assign", "wait for background work")
    text = f"Waiting for background work: {', '.join(jobs[:10])}" if jobs else None
    if draft.task.set_warning("backgroundWork", text):
        draft.record("waiting", text or "No longer waiting for background work")


def lift_silence_pause(draft: Draft) -> None:
    """Lifts the pause for silent background work. No person has looked, so no bound is reset."""
    if draft.task.internal.pause == "silentBackgroundWork":
        draft.begin("resume", "resume")
        draft.task.pause = None
        draft.record("resumed", "Resumed: the agent is at work again")


def waits_for_jobs(task: TaskRecord) -> bool:
    return "backgroundWork" in task.internal.warnings
