"""Closes a session that has long been silent, since a harness that crashed closes none."""

from datetime import datetime, timedelta

from waypost_server.sessions.records import StoredSession

MAX_SILENCE = timedelta(days=7)


def close_if_silent(session: StoredSession, now: datetime) -> bool:
    if expired := now - session.last_event_at > MAX_SILENCE:
        session.outcome, session.working = "cancelled", False
    return expired
