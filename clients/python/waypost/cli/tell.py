"""`waypost tell`: say something to a task."""

import sys
from typing import Annotated

import typer

from waypost import connect
from waypost.cli import command_help, options, progress, runs, standing_view, terminal
from waypost.cli.standing_view import actions_of
from waypost.cli.terminal import Line, headline
from waypost.client import Json

commands = command_help.Commands()


@commands.command()
def tell(
    text: Annotated[str, typer.Argument(help="Your answer, advice or objection.")],
    task: options.TaskOption = None,
    step: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The step that it is for. One that has passed is redone."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Reopen a completed task without asking.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Answer a task's question, advise its agent, or have work redone.

    A paused task goes on, and the run is followed. A completed task is reopened once you confirm.

    \b
    waypost tell "Round to whole cents"
    waypost tell "The index is missing" --step schema
    """
    params = options.which_task(task) | {"text": text, "nodeId": step, "confirm": yes}
    with connect() as client:
        progress.watch(client)
        told = client.call("task/tell", params)
        if not actions_of(told, "confirmRepair"):
            if not told.get("run", {}).get("active"):
                terminal.say("Noted. The agent gets it when it is next at work.", to_stderr=as_json)
            raise typer.Exit(runs.follow_to_the_end(client, told, "task/tell", as_json))
    raise typer.Exit(_ask_to_reopen(told, as_json))


def _ask_to_reopen(task: Json, as_json: bool) -> int:
    """Shows what reopening would do, and does it if the person at the terminal agrees."""
    title = Line(f"Task {task['id']}", "bold").add(f" is complete: {headline(task['objective'])}")
    terminal.say(title, *standing_view.summary(task), to_stderr=as_json)
    if not as_json and sys.stdin.isatty() and typer.confirm("Reopen it?", err=True):
        [confirm] = actions_of(task, "confirmRepair")
        return runs.call_and_follow(confirm["method"], confirm["params"], as_json)
    if as_json:
        terminal.dump(task)
    terminal.say(*standing_view.commands(actions_of(task)), to_stderr=as_json)
    return terminal.NOT_ACCEPTED
