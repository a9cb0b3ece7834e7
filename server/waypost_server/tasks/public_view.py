"""Tasks and their events as clients get them: with a standing, and without internal fields."""

from waypost_protocol.events import Event
from waypost_protocol.tasks import Task
from waypost_server.tasks.standing import actions_of, standing_of


def public_task(task: Task, session_is_open: bool = True) -> Task:
    """Returns a plain `Task`, whatever subclass it is given. The two share their fields' values."""
    public = Task.model_construct(**{name: getattr(task, name) for name in Task.model_fields})
    if task.session_id and not session_is_open:  # then nobody works on it
        task = task.model_copy(update={"session_id": None})
    public.standing = standing_of(task)
    public.actions = actions_of(task)
    return public


def public_event(event: Event) -> Event:
    if "internal" not in event.data:
        return event
    data = {key: value for key, value in event.data.items() if key != "internal"}
    return event.model_copy(update={"data": data})
