"""What a person says during a task. It voids no approval and no verdict."""

from waypost_protocol.tasks import Task
from waypost_server.tasks import red_steps
from waypost_server.tasks.lifecycle import Draft
from waypost_server.tasks.record import TaskRecord
from waypost_server.text import bullets, counted

MAX_CHARS = 60_000
MAX_MESSAGES = 200
TOLD_TO_STOP = "The user asked the agent to stop. Nothing is reviewed until they ask for more."


def add(draft: Draft, text: str) -> None:
    draft.begin("assign", "add to the objective")
    if keep(draft.task, text):
        draft.record("amended", "The user wrote to the agent")


def keep(task: TaskRecord, text: str) -> bool:
    """Keeps a message, unless it repeats the last. The oldest make room, once they were heard."""
    words, unheard = task.internal.later_words, {note.text for note in task.internal.unheard}
    red_steps.note_persons_words(task)
    if words[-1:] == [text]:
        return False
    words.append(text)
    for old in [each for each in words[:-1] if each not in unheard]:
        if len(words) > MAX_MESSAGES or sum(map(len, words)) > MAX_CHARS:
            words.remove(old)
            task.internal.words_left_out += 1
    return True


def stop(draft: Draft) -> None:
    """Has the task wait for the person, and takes back work that is in review."""
    draft.begin("stop", "stop")
    task = draft.task
    if task.state == "reviewing":
        task.pending_reviews = [each for each in task.pending_reviews if each.kind == "plan"]
        for node in task.nodes:
            node.state = "running" if node.state == "reviewing" else node.state
    if task.set_warning("toldToStop", TOLD_TO_STOP) or task.state == "reviewing":
        draft.record("waiting", TOLD_TO_STOP)


def go_on(draft: Draft) -> None:
    set_waiting(draft, False)
    if draft.task.set_warning("toldToStop", None):
        draft.record("resumed", "The user asked for more")


def set_waiting(draft: Draft, waits: bool) -> None:
    """Notes whether the task waits for the person's next message."""
    if waits != draft.task.internal.waits_in_chat:
        draft.begin("assign", "wait for the user")
        draft.task.internal.waits_in_chat = waits
        draft.record("waiting", "Waiting for the user" if waits else "No longer waiting")


def count(task: Task) -> int:
    """Returns how many messages there have been."""
    if not isinstance(task, TaskRecord):
        return 0
    return len(task.internal.later_words) + task.internal.words_left_out


def as_text(task: Task, limit: int | None = None) -> str:
    """Lists the messages, oldest first: as many of the latest as fit, and at least its start."""
    if not isinstance(task, TaskRecord):
        return ""
    words, shown = task.internal.later_words, list[str]()
    room = limit = limit or sum(map(len, words))
    for text in reversed(words):
        if (room := room - len(text)) < 0 and shown:
            break
        shown.insert(0, text if room >= 0 else f"{text[:limit]}\n[cut]")
    if left_out := task.internal.words_left_out + len(words) - len(shown):
        shown.insert(0, f"[{counted(left_out, 'earlier message')} left out]")
    return bullets(text.replace("\n", "\n  ") for text in shown)
