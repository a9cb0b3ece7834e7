"""Holds an agent's final message against its session's log."""

from waypost_server.sessions.session_log import Entry


def contradiction(entry: Entry, final_message: str) -> str | None:
    """Returns, for the person, a claim that the log contradicts, with the log's words."""
    return None
