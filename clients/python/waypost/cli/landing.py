"""`waypost diff` and `land`: look at a task's work, and take it in."""

import re
from collections.abc import Iterator
from typing import Annotated

import typer

from waypost import connect
from waypost.cli import command_help, options, runs, terminal
from waypost.cli.id_options import SameTask, either
from waypost.cli.terminal import Line

commands = command_help.Commands()

COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@commands.command()
def diff(
    task: options.TaskArgument = None, same: SameTask = None, as_json: options.AsJson = False
) -> None:
    """Show a task's changes."""
    with connect() as client:
        found = client.call("task/diff", options.which_task(either(task, same)))
    if not found["patch"] and not as_json:
        terminal.say(f"Task {found['taskId']} has no changes.", to_stderr=True)
    terminal.show(found, _coloured(found["patch"]), as_json)


@commands.command()
def land(
    task: options.TaskArgument = None,
    same: SameTask = None,
    pr: Annotated[
        bool, typer.Option("--pr", help="Push, and open or update a pull request with `gh`.")
    ] = False,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="BRANCH", help="Land on this branch. Default: the one that it started from."
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Take accepted work into your branch, or open a pull request.

    If your branch has moved, the two are combined and reviewed first. Conflicts and failures go
    to the agent. Uncommitted work is never overwritten, and it is safe to run again.
    """
    params = options.which_task(either(task, same)) | {"ending": "pr" if pr else "land"}
    raise typer.Exit(runs.call_and_follow("task/land", params | {"base": base}, as_json))


def _coloured(patch: str) -> Iterator[Line]:
    in_header = False
    # An escape sequence in a file is part of the change, so it is shown and not dropped.
    for text in re.findall(r"(.*?)\r?\n", patch.replace("\x1b", "\ufffd")):
        in_header = text.startswith("diff ") or (in_header and not text.startswith("@@"))
        yield Line(text, "bold" if in_header else COLOURS.get(text[:1]))
