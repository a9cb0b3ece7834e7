"""`waypost serve`, `gc`, `export` and `daemon ...`."""

import fcntl
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from waypost import Client, WaypostError, client, connect
from waypost.cli import options, terminal
from waypost_protocol.home import Home

commands = typer.Typer()
daemon_commands = typer.Typer(
    no_args_is_help=True, help="The daemon starts when it is needed, and leaves when it is idle."
)
commands.add_typer(daemon_commands, name="daemon")


@commands.command()
def serve(
    standalone: Annotated[
        bool, typer.Option("--standalone", help="Be the whole daemon, with no socket.")
    ] = False,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True,
) -> None:
    """Speak JSON-RPC on standard input and output, for an editor or a harness."""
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
    """Delete old logs, reviews and snapshots that no task or handoff cites."""
    with connect() as connection:
        gone = connection.call("daemon/collect", days=days, tasks=tasks, dryRun=dry_run)
    counts = ", ".join(f"{name}: {gone[name]:,}" for name in ("tasks", "events", "records"))
    verb = "Would delete" if dry_run else "Deleted"
    terminal.show(gone, [f"{verb} what is over {gone['days']:g} days old. {counts}."], as_json)


@commands.command()
def export(
    task: options.TaskArgument = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: waypost-TASK.json, here.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Write a task with its log, reviews, evidence and diff to one JSON file."""
    with connect() as connection:
        id = connection.call("task/get", options.which_task(task))["id"]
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
    stopped = halt()
    message = "Stopped." if stopped else "No daemon is running."
    terminal.show({"stopped": stopped}, [message], as_json)


def halt() -> bool:
    """Returns once the daemon is gone. False if there was none."""
    if not (connection := _running()):
        return False
    with connection:
        if not client.stop(connection, if_idle=False):
            raise WaypostError("forbidden", "Only a person can stop a daemon that is busy.")
    _wait_for_lock(Home())
    return True


def _running() -> Client | None:
    try:
        return connect(start=False)
    except WaypostError as error:
        if error.reason != "notRunning":
            raise
        return None


def _wait_for_lock(home: Home) -> None:
    """The daemon hangs up first, and then ends its children and closes its database."""
    with suppress(FileNotFoundError), home.lock.open("rb") as lock:
        deadline = time.monotonic() + client.LEAVING_SECONDS
        while time.monotonic() < deadline and not home.socket().exists():
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.01)
