"""`waypost status` and `history`, which show tasks and start nothing."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from waypost import Client, connect
from waypost.cli import command_help, options, task_view, terminal
from waypost.cli.id_options import SameTask, either
from waypost.cli.terminal import Line
from waypost.client import Json

commands = command_help.Commands()

MAX_FINISHED_LISTED = 20
# A burst of events is drawn once.
SETTLE_SECONDS = 0.1


@commands.command()
def status(
    task: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK]",
            autocompletion=options.task_ids,
            help="Absent: this repository's tasks.",
        ),
    ] = None,
    same: SameTask = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show the tasks of this repository, or one task with its graph."""
    if watch and as_json:
        raise typer.BadParameter("--json prints one value, so it cannot --watch.")
    task = either(task, same)
    with connect() as client:
        if watch:
            _watch(client, task)
        else:
            value, lines = _status(client, task, everything=as_json)
            terminal.show(value, lines, as_json)


@commands.command()
def history(
    task: options.TaskArgument = None, same: SameTask = None, as_json: options.AsJson = False
) -> None:
    """Show all that happened in a task, oldest first."""
    with connect() as client:
        id = client.call("task/get", options.which_task(either(task, same)))["id"]
        events = list(client.pages("events/list", "events", subject=f"task:{id}", limit=1000))
    lines = (
        Line(f"{terminal.local_time(event['at'])}  {event['kind']:<20}  ", "dim")
        .add(terminal.headline(event["summary"], 400))
        .add("" if event["by"] == "waypost" else f"  ({event['by']})", "dim")
        for event in events
        if event["kind"] != "task/spent"
    )
    terminal.show({"events": events}, lines, as_json)


def _status(client: Client, task_id: str | None, everything: bool) -> tuple[Json, list[Line]]:
    if task_id:
        task = client.call("task/get", taskId=task_id)
        return task, list(task_view.details(task))
    here = options.here()
    if everything:
        return {"tasks": list(client.pages("task/list", "tasks", cwd=here))}, []
    latest = client.call("task/list", cwd=here, limit=MAX_FINISHED_LISTED)
    tasks = {task["id"]: task for task in latest["tasks"]}
    if "nextCursor" in latest:
        tasks |= {t["id"]: t for t in client.pages("task/list", "tasks", cwd=here, unfinished=True)}
    unfinished = [t for t in tasks.values() if t["state"] not in ("complete", "cancelled")]
    if len(unfinished) != 1:
        lines = list(task_view.listing(list(tasks.values())))
    else:
        others = [task for task in tasks.values() if task is not unfinished[0]]
        lines = list(task_view.details(unfinished[0]))
        lines += [Line(), *task_view.listing(others)] if others else []
    if "nextCursor" in latest:
        lines.append(Line("Older tasks are left out; --json has them all.", "dim"))
    return latest, lines


def _watch(client: Client, task_id: str | None) -> None:
    client.call("events/subscribe", subject=task_id and f"task:{task_id}")
    shown = None
    try:
        while True:
            _, lines = _status(client, task_id, everything=False)
            if (text := list(map(str, lines))) != shown:
                _redraw(lines, first=shown is None)
                shown = text
            while (event := client.next_event()) and not event["kind"].startswith("task/"):
                pass
            client.next_event(SETTLE_SECONDS)
            while client.next_event(0):
                pass
    except KeyboardInterrupt:
        return


def _redraw(lines: Iterable[Line], first: bool) -> None:
    if sys.stdout.isatty():
        typer.echo("\x1b[H\x1b[2J", nl=False)
    elif not first:
        terminal.say("")
    terminal.say(*lines)
