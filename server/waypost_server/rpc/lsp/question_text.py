"""Words what waits for the person as an editor's message, with a button for each action."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from waypost_protocol.batches import Batch
from waypost_protocol.standing import Action
from waypost_protocol.tasks import Task
from waypost_server.guard.safe_text import safe_line
from waypost_server.tasks.lifecycle import all_checks
from waypost_server.tasks.standing import actions_of, standing_of
from waypost_server.text import counted, listed

# Editors cut a message at about a thousand characters, and nobody approves commands unseen.
MAX_COMMANDS_CHARACTERS = 600


@dataclass(frozen=True)
class Question:
    """A message and its buttons. An answer counts only while the question is still equal."""

    text: str
    buttons: dict[str, Action] = field(compare=False)
    subject: object = None
    """Whatever else an answer is bound to."""


def for_task(task: Task) -> Question | None:
    """Returns the question that the task puts to the person, if it needs them."""
    standing = standing_of(task)
    if not standing.needs_person:
        return None
    name = f"“{safe_line(task.objective, 60)}”"
    text = f"{name}: {standing.label.lower()}. {safe_line(standing.detail, 500)}"
    actions = actions_of(task)
    if standing.code == "awaitingApproval":
        text, shows_commands = _approval_text(task, name)
        actions = actions if shows_commands else []
    if task.replan and any(step.check for step in task.replan.steps):
        actions = [action for action in actions if action.id != "confirmReplan"]
    buttons = _buttons(actions)
    objections = [task.objection, *(node.objection for node in task.nodes if node.objection)]
    proposal = task.repair or (task.replan.diff if task.replan else "")
    versions = (task.requirements_version, task.plan_version)
    return Question(text, buttons, (list(buttons), objections, proposal, versions))


def for_batch(batch: Batch, actions: list[Action], here: str, there: str | None) -> Question:
    """Returns the question about held messages. `there` names the session that they seem to fit."""
    more = f" and {len(batch.messages) - 1} more" if batch.messages[1:] else ""
    fits = f" It fits {there}." if there else ""
    text = (
        f"A message to {here} is held: “{safe_line(batch.messages[0].text, 160)}”{more}. "
        f"{safe_line(batch.reason, 300)}{fits}"
    )
    return Question(text, _buttons(actions))


def _buttons(actions: Iterable[Action]) -> dict[str, Action]:
    """Returns the ways on that take one click, by their titles."""
    return {a.title: a for a in actions if a.primary and not (a.input_param or a.node_ids)}


def _approval_text(task: Task, name: str) -> tuple[str, bool]:
    """Returns the request for approval, and whether it has room for the commands."""
    steps = listed([safe_line(node.title, 40) for node in task.nodes], 4)
    plan = f"the plan for {name}? {counted(len(task.nodes), 'step')}: {steps}."
    request = f"Approve {plan if task.planned else f'{name}?'}"
    commands = ", ".join(
        f"`{check.run}`".replace("\n", "⏎") + (f" in {check.cwd}" if check.cwd else "")
        for check in all_checks(task)
    )
    if len(commands) > MAX_COMMANDS_CHARACTERS:
        return f"{request} `waypost status {task.id}` shows the commands that it would run.", False
    return f"{request} {f'Waypost will run {commands}.' if commands else 'It has no checks.'}", True
