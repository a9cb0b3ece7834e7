"""The method table. Dispatch, `openrpc.json` and the reference page all derive from it."""

from typing import Any

from waypost_protocol.methods import (
    checkpoint,
    conduct,
    consult,
    daemon,
    events,
    guard,
    harness,
    hidden,
    landing,
    project,
    review,
    runtime,
    session,
    task,
)
from waypost_protocol.methods.table import Method, Notification

_AREAS = (
    *(session, task, conduct, landing, review, hidden, consult, guard, runtime, checkpoint),
    *(harness, project, events, daemon),
)
_ROWS = [row for area in _AREAS for row in vars(area).values()]

METHODS: dict[str, Method[Any, Any]] = {r.name: r for r in _ROWS if isinstance(r, Method)}
NOTIFICATIONS: dict[str, Notification[Any]] = {
    r.name: r for r in _ROWS if isinstance(r, Notification)
}
