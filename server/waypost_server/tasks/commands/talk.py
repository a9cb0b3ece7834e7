"""Commands by which an agent asks, and a person answers, advises or has work redone."""

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Node, Objection
from waypost_server.tasks import agent_questions, landing_status
from waypost_server.tasks.commands import controls, corrections, notes, runs, submissions
from waypost_server.tasks.commands.submissions import label
from waypost_server.tasks.lifecycle import FINISH_STEP, Draft, node_named
from waypost_server.text import headline, paragraphs


def ask(draft: Draft, node_id: str, attempt: int, question: str, fault: str | None = None) -> None:
    """Ends an attempt with its agent's question. It costs no revision, and its work stays.

    `fault` is what else the next attempt has to know of this one.
    """
    task = draft.task
    if not runs.is_running(task, node_id, attempt):
        return
    draft.begin("pause", "ask")
    node, run = node_named(task, node_id), runs.run_of(task)
    node.state, node.attempt = "pending", attempt + 1
    if text := paragraphs(fault, node.objection.text if node.objection else None):
        node.objection = Objection(text=text)  # its snapshot is no longer the last attempt
    task.internal.questions[node_id] = question
    asking = agent_questions.pause_for(task, [node_id])
    lifts_by_itself = task.pause and task.pause.reason == "reviewFault"
    if not task.pause or task.pause.reason == "user" or lifts_by_itself:
        task.pause, run.waiting_until = asking, None
    else:
        task.pause.message += f"\n\n{asking.message}"
        task.pause.next += "" if asking.next in task.pause.next else f"\n{asking.next}"
    draft.record("asked", f"{label(task, node)}The agent asks: {headline(question, 200)}")


def tell(draft: Draft, text: str, node_id: str | None = None, confirm: bool = False) -> None:
    """Does with a person's words what the task's state calls for."""
    task = draft.task
    if node_id and not task.planned and node_id != task.nodes[0].id:
        raise Refusal("notFound", f"Task {task.id} has no plan, so there is no step to name.")
    node = node_named(task, node_id) if node_id else None
    if task.state == "complete":
        _propose_repair(draft, text, node)
        if confirm:
            controls.confirm_repair(draft)
        return
    if task.state == "cancelled":
        why = f"it could not start. First correct it with `waypost task edit {task.id}`."
        raise draft.refusal("take a note", why if corrections.could_not_start(task) else None)
    if node and node.state == "passed":
        submissions.rework(draft, text, node.id)
        notes.keep(task, controls.about(task, node, text), node.id)
        draft.record("amended", "Your note goes to the agent")
        if task.pause and not task.internal.questions:
            controls.resume(draft)
    elif node and set(task.internal.questions) - {node.id}:
        draft.begin("assign", "take a note")
        controls.take_note(task, text, node)
        task.pause = agent_questions.pause_for(task, task.internal.questions)
        draft.record("amended", f"{label(task, node)}Noted: {headline(text)}")
    elif task.pause or task.is_told_to_stop:
        controls.resume(draft, text, node)
    else:
        _advise(draft, text, node)


def _advise(draft: Draft, text: str, node: Node | None) -> None:
    draft.begin("edit", "take a note")
    task = draft.task
    draft.targets = draft.targets | {task.state}
    if task.state == "awaitingApproval" and task.planned and _agent_wrote_plan(task.nodes):
        task.plan_passed, task.plan_submissions = False, 0
        task.objection = Objection(text=f"{notes.FROM_THE_USER}{text}")
        notes.keep(task, text)
        draft.record("amended", f"The plan goes back: {headline(text)}")
        return
    controls.take_note(task, text, node)
    draft.record("amended", f"Noted: {headline(text)}")


def _agent_wrote_plan(steps: list[Node]) -> bool:
    return not any(step.from_person for step in steps)


def _propose_repair(draft: Draft, text: str, node: Node | None) -> None:
    """Adds to the person's own proposal, and replaces an agent's, which they may not have seen.

    A conducted plan gets one more step, unless one is named.
    """
    task, roots = draft.task, [node.id] if node else []
    if landing_status.is_under_way(task):
        raise draft.refusal("take a note", "it is being landed. Say it again once that has ended.")
    if (earlier := task.repair) and task.internal.repair_is_persons:
        said = f"\n\n{text}\n\n" in f"\n\n{earlier.reason}\n\n"
        kept = [id for id in earlier.roots if not (node and id == FINISH_STEP)]
        text = earlier.reason if said else f"{earlier.reason}\n\n{text}"
        roots = list(dict.fromkeys([*kept, *roots]))
    if task.run and task.planned and roots in ([], [FINISH_STEP]):
        controls.propose_further_step(draft, text)
    else:
        submissions.propose_repair(draft, text, roots)
