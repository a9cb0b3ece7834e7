"""What waits for a person, as a message and its buttons."""

from dataclasses import dataclass

from waypost_protocol.batches import Batch
from waypost_protocol.tasks import PauseReason, Task
from waypost_server.guard.excerpts import headline
from waypost_server.tasks.lifecycle import all_checks
from waypost_server.text import counted, listed

OPEN = "Open"
# Editors cut a message at about a thousand characters, and nobody approves commands unseen.
LONGEST_COMMANDS = 600

# Absent: the person paused it, or carrying on takes more than a click.
RESUMING: dict[PauseReason, str] = {
    "reviewFault": "Retry",
    "setup": "Retry",
    "stepFailed": "Retry",
    "fault": "Retry",
    "restart": "Resume",
    "stalled": "Resume",
    "escalated": "Resume",
}


@dataclass(frozen=True)
class Question:
    text: str
    choices: dict[str, str]
    """A button's title, and the method that it calls."""
    about: object = None
    """Whatever else an answer is bound to. An answer counts while the question is the same."""


def of_task(task: Task) -> Question | None:
    name = f"“{headline(task.objective, 60)}”"
    if repair := task.repair:
        text = (
            f"Reopen {name}? {headline(repair.reason, 300)} "
            f"This redoes {counted(len(repair.affected), 'step')}: {listed(repair.affected)}."
        )
        choices = {"Confirm repair": "task/confirmRepair", "Dismiss": "task/dismissRepair"}
        return Question(text, choices, repair)
    if task.state == "awaitingApproval":
        return _approval(task, name)
    pause = task.pause
    if not pause or pause.reason == "user":
        return None
    said = headline(pause.message, 500)
    if pause.reason == "escalated" and (replan := task.replan) and replan.state == "proposed":
        is_safe = not any(step.check for step in replan.steps)
        apply = {"Apply": "task/confirmReplan"} if is_safe else {}
        text = f"Change the steps of {name}? {headline(replan.summary, 300)} {said}"
        return Question(text, {**apply, "Keep the plan": "task/resume"}, replan)
    raised = (task.objection, *(node.objection for node in task.nodes))
    objections = [objection for objection in raised if objection and objection.review_id]
    if pause.reason == "decision" and objections:
        choices = {"Accept as it is": "task/accept", "Send back": "task/resume"}
        return Question(f"{name} needs your decision. {said}", choices, objections)
    choices = {RESUMING[pause.reason]: "task/resume"} if pause.reason in RESUMING else {}
    return Question(f"{name} has stopped. {said}", choices, objections)


def _approval(task: Task, name: str) -> Question:
    steps = listed([headline(node.title, 40) for node in task.nodes], 4)
    what = f"the plan for {name}? {counted(len(task.nodes), 'step')}: {steps}."
    commands = ", ".join(
        f"`{check.run}`".replace("\n", "⏎") + (f" in {check.cwd}" if check.cwd else "")
        for check in all_checks(task)
    )
    choices = {"Approve": "task/approve"}
    if len(commands) > LONGEST_COMMANDS:
        runs, choices = f"`waypost status {task.id}` shows the commands that it would run.", {}
    else:
        runs = f"Waypost will run {commands}." if commands else "It has no checks."
    text = f"Approve {what if task.planned else f'{name}?'} {runs}"
    return Question(text, choices, (task.requirements_version, task.plan_version))


def of_batch(batch: Batch, here: str, there: str | None) -> Question:
    """`here` and `there` name its own window, and the one that it seems to be meant for."""
    more = f" and {len(batch.messages) - 1} more" if batch.messages[1:] else ""
    fits = f" It fits {there}." if there else ""
    text = (
        f"A message to {here} is held: “{headline(batch.messages[0].text, 160)}”{more}. "
        f"{headline(batch.reason, 300)}{fits}"
    )
    move = {"Move there": "guard/move"} if there else {}
    return Question(text, {**move, "Allow": "guard/allow", "Cancel": "guard/cancel"})
