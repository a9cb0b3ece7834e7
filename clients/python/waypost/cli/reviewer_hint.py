"""Shows how to get a reviewer, when the daemon says that this is due."""

from contextlib import suppress

from waypost import WaypostError, connect
from waypost.cli import terminal
from waypost.cli.terminal import Line


def show(**outcome: str) -> None:
    """Takes a `taskId` or a `reviewId`. The outcome stands, whatever goes wrong here."""
    with suppress(WaypostError), connect(start=False) as client:
        if text := client.call("review/hint", outcome).get("text"):
            terminal.say(Line(f"  {text}", "dim"), to_stderr=True)
