"""Counts an attached agent's results and errors, and says when a progress review is due."""

from datetime import datetime

from waypost_server.sessions.records import Activity

RESULTS = 24
BUSY_SECONDS = 300
MAX_BUSY_GAP_SECONDS = 120
"""More than this between two results counts as idle."""
ERRORS = 3
CONTINUATIONS = 3


def count_result(window: Activity, failed: bool, at: datetime) -> None:
    gap = (at - window.last_result_at).total_seconds() if window.last_result_at else 0
    window.seconds += min(max(gap, 0), MAX_BUSY_GAP_SECONDS)
    window.results += 1
    window.errors = window.errors + 1 if failed else 0
    window.last_result_at = at


def trigger(window: Activity, setting: str) -> str | None:
    triggers = {
        f"{ERRORS} tool errors in a row": window.errors >= ERRORS,
        f"{CONTINUATIONS} continuations with no submission": window.continuations >= CONTINUATIONS,
        f"{RESULTS} tool results": setting == "activity" and window.results >= RESULTS,
        "5 minutes of tool activity": setting == "activity" and window.seconds >= BUSY_SECONDS,
    }
    return next((why for why, fired in triggers.items() if fired and setting != "off"), None)
