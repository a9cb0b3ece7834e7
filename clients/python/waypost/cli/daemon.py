"""`waypost serve`, `gc`, `export` and `daemon ...`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from waypost import Client, WaypostError, client, connect, errors
from waypost.cli import command_help, options, terminal
from waypost.cli.id_options import SameTask, either
from waypost.daemon_process import DaemonProcess
from waypost_protocol.home import ROLE_VARIABLE, Home

LOOK_AGAIN_SECONDS = 0.2
KILL_SECONDS = 5

commands = command_help.Commands()
daemon_commands = commands.group(
    "daemon", "Look at the daemon, or stop it. It starts when it is needed."
)


@commands.command()
def serve(
    standalone: Annotated[
        bool, typer.Option("--standalone", help="Be the whole daemon, with no socket.")
    ] = False,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Speak JSON-RPC and LSP on standard input and output."""
    from waypost import relay

    raise typer.Exit(relay.serve(standalone))


@commands.command()
def gc(
    days: Annotated[
        float | None,
        typer.Option(metavar="N", min=0, help="Keep the last N days. Default: retention_days."),
    ] = None,
    tasks: Annotated[
        bool, typer.Option("--tasks", help="Also forget finished tasks of that age.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Delete old logs, reviews and snapshots. What a task or a handoff cites stays."""
    with connect() as connection:
        gone = connection.call("daemon/collect", days=days, tasks=tasks, dryRun=dry_run)
    kinds = (kind for kind in ("task", "event", "record") if gone[f"{kind}s"])
    counts = ", ".join(f"{gone[f'{k}s']:,} {k}{'s' * (gone[f'{k}s'] > 1)}" for k in kinds)
    verb = "Would delete" if dry_run else "Deleted"
    kept = "day" if gone["days"] == 1 else f"{gone['days']:g} days"
    message = f"{verb} {counts or 'nothing'}. It keeps the last {kept}."
    terminal.show(gone, [message], as_json)


@commands.command()
def export(
    task: options.TaskArgument = None,
    same: SameTask = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A new file to write. Default: waypost-TASK.json, here.",
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Write all about a task to one JSON file.

    It has the task's log, reviews, evidence and diff, with secrets masked.
    """
    if output == Path("-"):
        raise WaypostError("invalidParams", "An export goes to a file. Name one for --output.")
    with connect() as connection:
        id = connection.call("task/get", options.which_task(either(task, same)))["id"]
        path = options.here() / (output or f"waypost-{id}.json")
        written = connection.call("task/export", taskId=id, path=path)
    terminal.show(written, [f"Wrote {written['path']}."], as_json)


@daemon_commands.command()
def status(as_json: options.AsJson = False) -> None:
    """Say whether the daemon is running, and where its files are."""
    if not (connection := _running()):
        terminal.show({"running": False}, ["No daemon is running."], as_json)
        return
    with connection:
        found = connection.call("daemon/status")
    state = "busy" if found["busy"] else "idle"
    lines = [
        terminal.Line(f"Waypost {found['version']}, process {found['pid']}, {state}"),
        terminal.field("Home", found["home"]),
        terminal.field("Log", found["log"]),
    ]
    terminal.show({"running": True, **found}, lines, as_json)


@daemon_commands.command()
def stop(as_json: options.AsJson = False) -> None:
    """Stop the daemon. Tasks under way are paused, and can be resumed."""
    stopped = stop_daemon()
    message = "Stopped." if stopped else "No daemon is running."
    terminal.show({"stopped": stopped}, [message], as_json)


def stop_daemon() -> bool:
    """Stops the daemon, and waits until it is gone. Returns False if there was none."""
    # Found first, so that a daemon which takes its place meanwhile is never the one that is killed.
    daemon = DaemonProcess.find(Home())
    try:
        return _ask_to_stop(daemon)
    except WaypostError as error:
        if error.reason != "frozen" or not daemon:
            raise
    # Nothing tells whether a frozen daemon is busy.
    if os.environ.get(ROLE_VARIABLE) == "agent":
        raise WaypostError("forbidden", "Only a person can stop a daemon that is frozen.")
    daemon.kill()
    if not daemon.wait(KILL_SECONDS):
        raise WaypostError(
            "unavailable",
            f"The daemon is frozen, and cannot be ended from here. It is process {daemon.pid} "
            f"where it was started, and has {daemon.home.lock} open. End it with `kill -9`.",
        )
    terminal.say("The daemon was frozen, and has been killed.", to_stderr=True)
    return True


def _ask_to_stop(daemon: DaemonProcess | None) -> bool:
    """Raises `frozen` if the daemon does not answer, or does not leave."""
    asked = False
    # One that is starting has no socket yet, and one that has hung up has yet to close its store.
    for _ in range(round(client.STOP_SECONDS / LOOK_AGAIN_SECONDS)):
        if not asked and (connection := _running()):
            with connection:
                if not client.stop(connection, if_idle=False):
                    raise WaypostError("forbidden", "Only a person can stop a daemon that is busy.")
            asked = True
        if not daemon or daemon.wait(LOOK_AGAIN_SECONDS):
            return asked or bool(daemon)
    raise errors.frozen()


def _running() -> Client | None:
    try:
        return connect(start=False)
    except WaypostError as error:
        if error.reason != "notRunning":
            raise
        return None
