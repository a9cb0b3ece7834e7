"""Turns what a handler returns into what a client gets.

Tasks and sessions gain their standing and actions here, and only here. Tasks and events lose
their internal fields.
"""

from typing import Any

from waypost_protocol.base import Role
from waypost_protocol.events import Event
from waypost_protocol.methods.table import R
from waypost_protocol.sessions import Session
from waypost_protocol.tasks import Task
from waypost_server.guard.service import Guard
from waypost_server.sessions import standing as session_standing
from waypost_server.tasks.public_view import public_event, public_task

CONVERTED = (Task, Session, Event)


def to_public(result: R, guard: Guard, role: Role) -> R:
    """Converts a result that is a task or a session, or has them or events in a field."""

    def convert(value: Any) -> Any:
        match value:
            case Task():
                window = guard.windows.loaded.get(value.session_id) if value.session_id else None
                return public_task(value, session_is_open=bool(window and not window.closed))
            case Session():
                return public_session(value, guard, role)
            case Event():
                return public_event(value)
            case [first, *_] if isinstance(first, CONVERTED):
                return [convert(item) for item in value]
        return value

    if not isinstance(result, CONVERTED):
        fields = {name: new for name, old in result if (new := convert(old)) is not old}
        return result.model_copy(update=fields) if fields else result
    converted: R = convert(result)
    return converted


def public_session(session: Session, guard: Guard, role: Role) -> Session:
    held = guard.batch_store.pending[session.id] if guard.is_holding(session.id) else None
    # Whoever has a batch's token can decide about it.
    decidable = held if role == "human" else None
    others = destinations(guard, session.id) if decidable else []
    standing = session_standing.standing_of(session, held)
    actions = session_standing.actions_of(session, decidable, others)
    return session.model_copy(update={"standing": standing, "actions": actions})


def destinations(guard: Guard, session_id: str) -> list[str]:
    """Returns the sessions that this one's held messages can be moved to."""
    others = (w for w in guard.windows.loaded.values() if not (w.closed or w.parent_id))
    return [window.session_id for window in others if window.session_id != session_id]
