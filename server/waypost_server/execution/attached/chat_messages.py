"""Words what an attached agent and its person are told. It follows from the task alone."""

import re
from typing import Literal

from waypost_protocol.tasks import Node, Task
from waypost_protocol.words import state_name, step_phrase
from waypost_server.execution.attached.chat_spelling import in_chat
from waypost_server.execution.step_prompt import REVIEW_NOTICE, step_prompt
from waypost_server.runtime.call_identity import digest
from waypost_server.tasks import plan_graph, proof_text
from waypost_server.tasks.commands.notes import FROM_THE_USER
from waypost_server.tasks.lifecycle import all_checks, may_work, was_read
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.standing import pause_text, standing_of
from waypost_server.text import bullets, counted, headline, lines

MAX_STEPS_LISTED = 30
MAX_OBJECTIVE_CHARS = 8000
OLD_FAILURES = "These failed on the base too"
"""How a review's finding names them."""

# A harness may put a line or two of its own, or earlier context, in front.
_CONTINUATION_HEADER = re.compile(
    r"^(?:<[^>\n]*>|\W{0,10})(?:[\w ]{0,30}: *)?\[Waypost: task (\w+) is not done\]", re.MULTILINE
)
_PREFIX = re.compile(r"\s*<hook_context>.*?</hook_context>", re.DOTALL)

Wait = Literal["toldToStop", "planMode", "question", "sideQuestion", "elsewhere"]
"""Why a turn ends with no review."""

_WAITS: dict[Wait, str] = {
    "toldToStop": "You asked to stop, so it waits for `/task resume`. `/task cancel` ends it.",
    "planMode": "Nothing is reviewed in plan mode.",
    "question": "The review waits for your answer, or for `/task resume`.",
    "sideQuestion": "Its work is not reviewed yet. `/task resume` has that done.",
    "elsewhere": "This turn changed nothing that it covers. `/task resume` sends the agent on.",
}

_PLANNING = """\
Read what you need, and change nothing yet. Write a plan as a TOML file outside the project:

[[steps]]
id = "writer"
title = "Write the audit writer"
acceptance = "Entries survive a restart"
check = "pytest tests/test_writer.py"  # optional
scope = ["src/audit/**", "tests/**"]  # optional: all that it may change

If the user wants tests written first, give that step `expect = "red"`: it only adds failing \
tests, and a later step must make them pass without editing them.

Submit it with `WAYPOST_ROLE=agent waypost task plan FILE --task {id}`, or with Waypost's plan \
tool if you have it. Then end your turn."""


def continuation(task: TaskRecord, cut_off: bool = False) -> str:
    """Returns the agent's next input. Harnesses show it to the person, as a hook's complaint."""
    why = "The work goes on."
    if cut_off:
        why = "Your last reply was cut off by the output limit. Go on from there."
    elif _objections(task).startswith(FROM_THE_USER):
        why = "The user has a note for you."
    elif _objections(task):
        why = "Waypost checked the work, and sends it back with the notes below."
    return f"[Waypost: task {task.id} is not done] {why}\n\n{_prompt(task)}"


def brief(task: TaskRecord) -> str:
    return f"[Waypost supervises task {task.id}]\n\n{_prompt(task)}"


def continued_task(text: str) -> str | None:
    """Returns the id of the task, if the text is a continuation that a harness is sending back."""
    prefix = _PREFIX.match(text)
    start = prefix.end() if prefix else 0
    found = _CONTINUATION_HEADER.search(text[start : start + 400])
    return found[1] if found else None


def verdict(task: TaskRecord) -> str:
    """Returns the latest verdicts, for an agent that is in the middle of a turn."""
    if task.state == "complete":
        unread = " No reviewer read it." * (not was_read(task))
        return lines(
            f"Task {task.id} was accepted, and is complete.{unread}", proof_text.of_task(task)
        )
    passed = [node.id for node in task.nodes if node.state == "passed"][-MAX_STEPS_LISTED:]
    parts = [f"Accepted so far: {', '.join(passed)}." if passed else ""]
    if objections := _objections(task):
        heading = f"A review of task {task.id} did not accept the work:"
        if objections.startswith(FROM_THE_USER):
            heading = f"Task {task.id} has a note for you."
        parts.append(f"{heading}\n{objections}")
    return "\n".join(filter(None, [*parts, _instruction(task)]))


def status_message(task: TaskRecord) -> str:
    """Tells the person in the chat how the task stands, and what they can do."""
    name = f"Task {task.id}"
    if task.repair:
        ways = "`/task confirm` does that; `/task dismiss` leaves it complete."
        return f"{name} has a repair to decide on. {standing_of(task).detail}\n{ways}"
    if task.state == "complete":
        return standing_of(task).detail
    if (standing := standing_of(task)).code == "replanProposed":
        ways = "`/task confirm` applies it; `/task dismiss` keeps the plan."
        return f"{name} has a replan to decide on. {standing.detail}\n{ways}"
    if task.pause:
        said = f"{name} is paused. {pause_text(task, task.pause)}\n{task.pause.next}"
        return in_chat(lines(said, how_to_tolerate(task)), task.id)
    if task.is_told_to_stop:
        return waiting(task, "toldToStop")
    if task.state == "awaitingApproval":
        steps = _steps(task) if task.planned else ""
        parts = [
            f"{name} waits for your approval.",
            steps,
            checks_and_reviewer(task),
            'Say "approve" to start.',
        ]
        return lines(*parts)
    if task.state == "active" and (objections := _objections(task)):
        if objections.startswith(FROM_THE_USER):
            return f"{name} goes on, with your note."
        first = in_chat(objections.removeprefix("- "), task.id)
        return f"{name} is not accepted yet: {headline(first, 200)}"
    passed = sum(node.state == "passed" for node in task.nodes)
    count = f", with {passed} of {counted(len(task.nodes), 'step')} accepted" if passed else ""
    return f"{name} is {state_name(task.state)}{count}."


def waiting(task: Task, why: Wait) -> str:
    return f"Task {task.id} is still open. {_WAITS[why]}"


def how_to_tolerate(task: Task) -> str | None:
    if task.tolerate_failing or OLD_FAILURES not in _objections(task):
        return None
    return (
        "If the old failures are not this task's business, `/task tolerate` lets them stay "
        "(for new tasks: `tolerate_failing = true`)."
    )


def checks_and_reviewer(task: Task) -> str:
    hidden = [f"{task.hidden_check_count} hidden"] if task.hidden_check_count else []
    checks = "; ".join([*dict.fromkeys(check.run for check in all_checks(task)), *hidden]) or "none"
    blind = "Blind tests: a second agent writes them" if task.blind_tests else None
    return lines(f"Checks: {checks}", f"Reviewer: {task.reviewer or 'none, checks only'}", blind)


def requirements_digest(task: Task) -> str:
    """Returns a digest that changes when the agent needs the brief again."""
    return digest(task.requirements_version, task.plan_version, may_work(task), bool(task.pause))


def verdicts_digest(task: Task) -> str | None:
    """Returns a digest that changes when a review, or a person in its place, says something new."""
    targets: list[Task | Node] = [task, *task.nodes]
    said: list[object] = [t.objection.text for t in targets if t.objection]
    said += [t.objection.review_id for t in targets if t.objection]
    said += [t.acceptance.review_id for t in targets if t.acceptance]
    if task.state == "awaitingApproval" and task.planned:
        said.append(task.plan_version)
    return digest(said) if said else None


def current_step(task: Task) -> Node | None:
    """Returns the step that the session's own agent is on, or takes next."""
    running = [node for node in task.nodes if node.state == "running" and not node.worker]
    ready = sorted(plan_graph.ready(task.nodes), key=lambda node: node.state != "needsRevision")
    return next(iter(running or ready), None)


def _prompt(task: TaskRecord) -> str:
    """Returns the step prompt, with the whole plan and every objection that is still open."""
    node = current_step(task) if task.plan_passed or not task.planned else None
    own = {
        "plan": _steps(task) if task.planned else "",
        "objections": _objections(task),
        "next": _instruction(task),
    }
    if len(task.objective) > MAX_OBJECTIVE_CHARS:
        rest = f"[cut: `waypost status {task.id}` has it all]"
        own["objective"] = f"{task.objective[:MAX_OBJECTIVE_CHARS]}\n{rest}"
    if node and (attempt := node.attempt + (node.state == "needsRevision")) > 1:
        own["earlier_work"] = f"This is attempt {attempt}."
    return step_prompt(task, node, own).rstrip()


def _instruction(task: TaskRecord) -> str:
    if task.is_told_to_stop:
        return "The user asked you to stop. Do no more on the task until they ask for it."
    if task.pause:
        return f"The task is paused until the user resumes it. {headline(task.pause.message, 200)}"
    if task.state == "planning":
        return _PLANNING.format(id=task.id)
    if task.state == "awaitingApproval":
        return "The user has yet to approve the task. Change nothing, and end your turn."
    if task.state == "reviewing":
        return "A review is running. End your turn to get its verdict."
    node = current_step(task)
    if not node and any(each.state == "running" for each in task.nodes):
        return "Submit each delegated step once its worker has reported."
    step = step_phrase(node.id if node else None, task.planned)
    work = f"Not accepted yet. Put {step} right" if (node or task).objection else f"Do {step}"
    return f"{work}, then end your turn. {REVIEW_NOTICE}"


def _steps(task: Task) -> str:
    nodes = task.nodes
    first = next((i for i, node in enumerate(nodes) if node.state != "passed"), len(nodes))
    start = max(0, min(first - 5, len(nodes) - MAX_STEPS_LISTED))
    items = [f"({counted(start, 'earlier step')} passed)"] if start else []
    for node in nodes[start : start + MAX_STEPS_LISTED]:
        state = "done" if node.state == "passed" else state_name(node.state)
        after = f", after {', '.join(node.depends_on[:10])}" if node.depends_on else ""
        items.append(f"{node.id} ({state}{after}): {headline(node.title)}")
    if (more := len(nodes) - start - MAX_STEPS_LISTED) > 0:
        items.append(f"({more} more: `waypost status {task.id}`)")
    return bullets(items)


def _objections(task: Task) -> str:
    waiting = [node for node in task.nodes if node.objection and node.state != "passed"]
    targets: list[Task | Node] = [task, *waiting[:3]]
    return "\n\n".join(dict.fromkeys(t.objection.text for t in targets if t.objection))
