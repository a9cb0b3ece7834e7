"""`waypost output` and `clean`: the agents' output, and the worktrees that runs leave."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from waypost import Client, connect
from waypost.cli import command_help, options, terminal
from waypost.cli.id_options import SameTask, either
from waypost.cli.terminal import Line
from waypost.client import Json
from waypost_protocol.words import step_name, step_names

commands = command_help.Commands()


@commands.command()
def output(
    task: options.TaskArgument = None,
    same: SameTask = None,
    step: Annotated[str | None, typer.Option(metavar="ID", help="Only this step's.")] = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until the run ends.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Show what a task's agents said and did."""
    if follow and as_json:
        raise typer.BadParameter("--json prints one value, so it cannot --follow.")
    with connect() as client, suppress(KeyboardInterrupt):
        found = client.call("task/get", options.which_task(either(task, same)))
        parts = (e["data"] for e in _events(client, found["id"], follow))
        wanted = (part for part in parts if step in (None, part["nodeId"]))
        if as_json:
            terminal.dump({"output": list(wanted)})
            return
        last = None
        for part in wanted:
            if last != (last := (part["nodeId"], part["attempt"])):
                name = f"[{step_name(last[0])}] " if found["planned"] else ""
                terminal.say(Line(f"▶ {name}Attempt {last[1]}", "bold"))
            terminal.say(part["text"])
        if not last:
            terminal.say(_no_output(found, step), to_stderr=True)


def _no_output(task: Json, step: str | None) -> str:
    ids = [node["id"] for node in task["nodes"]]
    if not step or step in ids:
        return "No output."
    if not task["planned"]:
        return f"Task {task['id']} has no plan, so it has no step {step}."
    return f"No output of {step}. Its steps: {step_names(ids[:30])}."


@commands.command()
def clean(
    everywhere: Annotated[bool, typer.Option("--all", help="In every repository.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Remove the worktrees of finished tasks. Those with unsaved work stay, as do branches."""
    with connect() as client:
        done = client.call("task/clean", cwd=None if everywhere else options.here(), dryRun=dry_run)
    lines = [
        Line(f"Kept {found['path']}: {found['kept']}", "yellow")
        if "kept" in found
        else Line(f"{'Would remove' if dry_run else 'Removed'} {found['path']}")
        for found in done["worktrees"]
    ]
    terminal.show(done, lines or ["No finished task has a worktree."], as_json)


def _events(client: Client, id: str, follow: bool) -> Iterator[Json]:
    if follow:
        client.call("events/subscribe")
    # Asked before the past is read, so that a run which ends in between is not cut short.
    live, seen = follow and _is_live(client, id), 0
    for past in client.pages("events/list", "events", subject=f"output:{id}", limit=1000):
        seen = past["seq"]
        yield past
    while live and (event := client.next_event()):
        if event["subject"] == f"output:{id}" and event["seq"] > seen:
            yield event
        elif event["subject"] == f"task:{id}" and event["kind"] == "task/runEnded":
            return
        elif event["subject"] == f"task:{id}" and event["kind"] in (
            "task/cancelled",
            "task/dequeued",
        ):
            live = _is_live(client, id)


def _is_live(client: Client, id: str) -> bool:
    task = client.call("task/get", taskId=id)
    return "queued" in task or bool(task.get("run", {}).get("active"))
