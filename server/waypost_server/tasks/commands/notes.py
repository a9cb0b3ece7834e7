"""Keeps a person's notes, and sees to it that an agent hears each before the task completes.

A note joins the task's later words, which every prompt and the reviewer get. It is also *unheard*
until an agent that was shown it hands in work. Where no attempt is left that would be shown it,
`make_way` opens one, and that costs no revision.
"""

from collections.abc import Sequence

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Node, Objection, PendingReview, Task
from waypost_server.tasks import plan_graph
from waypost_server.tasks.commands import later_words
from waypost_server.tasks.commands.finishing_step import open_finishing_step
from waypost_server.tasks.commands.requirements import void_completion
from waypost_server.tasks.commands.submissions import reopen
from waypost_server.tasks.lifecycle import FINISH_STEP, Draft
from waypost_server.tasks.record import Note, TaskRecord

MAX_UNHEARD_CHARS = 115_000
"""The longest note, with the question that it answers."""
FROM_THE_USER = "The user says: "
STEP_TITLE = "Follow the user's note"
CAME_LATE = "The user wrote after the last attempt had begun. Follow what they said."


def keep(task: TaskRecord, text: str, step: str | None = None) -> None:
    unheard, note = task.internal.unheard, Note(text=text, step=step)
    if note not in unheard:
        unheard.append(note)
    if unheard[1:] and sum(len(each.text) for each in unheard) > MAX_UNHEARD_CHARS:
        raise Refusal(
            "limit",
            f"Task {task.id} has more notes waiting than fit in a prompt. "
            "Put this one in a file, and name that.",
        )
    later_words.keep(task, text)


def put_beside_objections(task: Task, text: str, steps: Sequence[Node]) -> None:
    """Adds a note to what the next attempt has to put right. A session is told of it that way."""
    running = [node for node in task.nodes if node.state in ("running", "reviewing")]
    ready = sorted(plan_graph.ready(task.nodes), key=lambda node: node.state != "needsRevision")
    is_for_plan = task.planned and not task.plan_passed
    is_for_whole = task.objection or is_for_plan
    targets: Sequence[Node | Task] = [] if is_for_whole else steps or running or ready[:1]
    for target in targets or [task]:
        if target.objection or is_for_plan or not task.run:
            earlier = target.objection or Objection(text="")
            both = f"{earlier.text}\n\n{FROM_THE_USER}{text}".strip()
            target.objection = earlier.model_copy(update={"text": both})


def unheard(task: Task) -> list[Note]:
    return task.internal.unheard if isinstance(task, TaskRecord) else []


def mark_heard(draft: Draft, shown: Sequence[Note], step: str | None = None) -> None:
    """Notes that an agent was `shown` these. One for another step waits for that step's agent.

    It is recorded with the submission that follows it.
    """
    task = draft.task
    takes_all = step in (None, FINISH_STEP) or not task.planned
    heard = [note for note in shown if takes_all or note.step in (None, step)]
    task.internal.unheard = [note for note in task.internal.unheard if note not in heard]


def holds_up(task: TaskRecord, pending: PendingReview) -> bool:
    """Whether the work under this review lacks a note that no later step would make up for."""
    has_agent = task.run or (task.session_id and not task.internal.submitted_by_person)
    if not has_agent or pending.kind == "plan":
        return False
    is_last = pending.kind == "completion" or pending.node_id == FINISH_STEP
    return any(is_last or note.step == pending.node_id for note in task.internal.unheard)


def make_way(task: TaskRecord) -> bool:
    """Opens an attempt for the unheard notes, unless one is to come. Returns whether it did."""
    if not task.internal.unheard or not (task.run or task.session_id):
        return False
    taken_back = [pending for pending in task.pending_reviews if holds_up(task, pending)]
    task.pending_reviews = [each for each in task.pending_reviews if each not in taken_back]
    for node in task.nodes:
        if any(pending.node_id == node.id for pending in taken_back):
            node.state, node.worker = "pending", None
            node.attempt += 1
    all_passed = task.nodes and all(node.state == "passed" for node in task.nodes)
    if not all_passed or task.pending_reviews or (task.planned and not task.plan_passed):
        return bool(taken_back)
    if not task.planned:
        reopen(task, [task.nodes[0].id], CAME_LATE)
    elif task.run:
        # What a review objects to has to be mended. A note may need no change.
        objection = task.objection
        step = open_finishing_step(task, STEP_TITLE, objection.text if objection else CAME_LATE)
        step.recheck = not objection
    else:
        objection = task.objection
        void_completion(task)
        task.objection = objection or Objection(text=CAME_LATE)
    return True


def hand_on(draft: Draft) -> None:
    """Sends work that was handed in to the next attempt, if a note came too late for it."""
    task = draft.task
    if not make_way(task):
        return
    if not task.run:  # a session that submits by itself learns of them from the verdict
        objections = [task.objection, *(node.objection for node in task.nodes)]
        for note in task.internal.unheard:
            if not any(each and note.text in each.text for each in objections):
                put_beside_objections(task, note.text, [])
        task.internal.unheard = []
    draft.targets = draft.targets | {"active"}
    draft.record("amended", "The agent goes on, with your note")
