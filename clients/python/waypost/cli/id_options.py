"""The options that name a task or a session.

`--task ID` and `--session ID` work in every command that is about one. Where the command has no
other argument, the id may also stand alone.
"""

from typing import Annotated

import typer

from waypost import Client, WaypostError
from waypost.cli.options import task_ids

SameTask = Annotated[
    str | None,
    typer.Option("--task", metavar="ID", autocompletion=task_ids, help="The same as TASK."),
]
SameSession = Annotated[
    str | None, typer.Option("--session", metavar="ID", help="The same as SESSION.")
]


def either(alone: str | None, flagged: str | None) -> str | None:
    """Returns the id that was given as an argument or as an option."""
    if alone and flagged and alone != flagged:
        raise WaypostError("invalidParams", f"Both {alone} and {flagged} are named. Name one.")
    return alone or flagged


def full_session_id(client: Client, start: str | None) -> str | None:
    """Returns the id of the session whose id starts with `start`."""
    return client.call("session/get", sessionId=start)["id"] if start else None
