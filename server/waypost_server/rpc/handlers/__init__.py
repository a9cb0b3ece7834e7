"""One module for each noun of the protocol. A handler translates, and decides nothing."""

from waypost_server.rpc.handlers import (
    daemon,
    events,
    guard,
    project,
    review,
    runtime,
    session,
    task,
)

__all__ = ["daemon", "events", "guard", "project", "review", "runtime", "session", "task"]
