"""`waypost status` and `history`, which show tasks and start nothing."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from waypost import Client, WaypostError, connect
from waypost.cli import command_help, options, overview_view, task_view, terminal
from waypost.cli.id_options import SameTask, either
from waypost.cli.terminal import Line
from waypost.client import Json

commands = command_help.Commands()

MAX_LISTED = 20
MAX_LISTED_AS_JSON = 1000
# These events' summaries give only the cause.
PREFIXES = {
    "task/accepted": "Accepted: ",
    "task/asked": "Needs your decision: ",
    "task/landingBlocked": "Not landed: ",
    "task/paused": "Paused: ",
    "task/sentBack": "Sent back: ",
}
# These follow from what somebody asked for, but are Waypost's own words.
NOBODYS = ("task/warned", "task/runStarted", "task/runEnded")
ACTORS = {"human": "  (you)", "agent": "  (the agent)", "harness": "  (the agent's harness)"}
# A burst of events is drawn once.
SETTLE_SECONDS = 0.1


@commands.command()
def status(
    task: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK]",
            autocompletion=options.task_ids,
            help="Absent: this repository's tasks or, outside one, the same as --all.",
        ),
    ] = None,
    same: SameTask = None,
    everywhere: Annotated[
        bool,
        typer.Option(
            "--all", help="In all repositories: what waits for you, what finished, and the cost."
        ),
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show how tasks stand: here, everywhere, or one in full."""
    if watch and as_json:
        raise typer.BadParameter("--json prints one value, so it cannot --watch.")
    task = either(task, same)
    if task and everywhere:
        raise typer.BadParameter("Name a task or give --all, but not both.")
    with connect() as client:
        look = partial(_status, client, task, everywhere, as_json)
        if watch:
            _watch(client, task, look)
        else:
            terminal.show(*look(), as_json)


@commands.command()
def history(
    task: options.TaskArgument = None, same: SameTask = None, as_json: options.AsJson = False
) -> None:
    """Show all that happened in a task, oldest first."""
    with connect() as client:
        id = client.call("task/get", options.which_task(either(task, same)))["id"]
        events = list(client.pages("events/list", "events", subject=f"task:{id}", limit=1000))
    lines = (_history_line(event) for event in events if event["kind"] != "task/spent")
    terminal.show({"events": events}, lines, as_json)


def _history_line(event: Json) -> Line:
    summary, prefix = terminal.headline(event["summary"], 400), PREFIXES.get(event["kind"], "")
    is_said = prefix.rstrip(": ").lower() in summary.lower()[:60]
    actor = "" if event["kind"] in NOBODYS else ACTORS.get(event["by"], "")
    line = Line(f"{terminal.local_time(event['at'])}  ", "dim")
    return line.add("" if is_said else prefix).add(summary).add(actor, "dim")


def _status(
    client: Client, task_id: str | None, everywhere: bool, as_json: bool
) -> tuple[Json, list[Line]]:
    if task_id:
        task = client.call("task/get", taskId=task_id)
        return task, list(task_view.details(task))
    here = None if everywhere else options.here()
    overview = _repository_overview(client, here) if here else None
    if not here or (overview and "repository" not in overview):
        if as_json or not overview:
            overview = client.call(
                "task/overview", limit=MAX_LISTED_AS_JSON if as_json else MAX_LISTED
            )
        return overview, list(overview_view.overview(overview))
    if as_json:
        return {"tasks": list(client.pages("task/list", "tasks", cwd=here))}, []
    return {}, list(_repository_status(client, here, overview))


def _repository_overview(client: Client, here: Path) -> Json | None:
    try:
        return client.call("task/overview", cwd=here, limit=MAX_LISTED)
    except WaypostError as error:
        if error.reason != "unknownMethod":
            raise
        return None  # a busy daemon of an older version still lists the tasks


def _repository_status(client: Client, here: Path, overview: Json | None) -> Iterator[Line]:
    """Yields the latest tasks, and the older ones that are unfinished or have not landed."""
    latest = client.call("task/list", cwd=here, limit=MAX_LISTED)
    tasks = {task["id"]: task for task in latest["tasks"]}
    sections = [overview[name] for name in ("waiting", "unlanded", "finished")] if overview else []
    summaries = {task["taskId"]: task for section in sections for task in section["tasks"]}
    if "nextCursor" in latest:
        tasks |= {t["id"]: t for t in client.pages("task/list", "tasks", cwd=here, unfinished=True)}
        older = [id for id, task in summaries.items() if id not in tasks and "command" in task]
        tasks |= {id: client.call("task/get", taskId=id) for id in older}
    unfinished = [t for t in tasks.values() if t["state"] not in ("complete", "cancelled")]
    if len(unfinished) == 1:
        yield from task_view.details(tasks.pop(unfinished[0]["id"]))
        yield from [Line()] * bool(tasks)
    if tasks or not unfinished:
        yield from task_view.listing(list(tasks.values()), summaries)
    if "nextCursor" in latest:
        yield Line("Older tasks are left out; --json has them all.", "dim")
    yield from overview_view.notify_fault(overview or {})


def _watch(
    client: Client, task_id: str | None, look: Callable[[], tuple[Json, list[Line]]]
) -> None:
    client.call("events/subscribe", subject=task_id and f"task:{task_id}")
    shown = None
    try:
        while True:
            _, lines = look()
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
