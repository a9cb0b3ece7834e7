"""`waypost serve`, `gc`, `export` and `daemon ...`."""

import fcntl
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from waypost import Client, WaypostError, client, connect
from waypost.cli import command_help, options, terminal
from waypost.cli.id_options import SameTask, either
from waypost_protocol.home import Home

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
    message = f"{verb} {counts or 'nothing'}. It keeps the last {gone['days']:g} days."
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
    """Waits until the daemon, which hangs up first, has also closed its database."""
    with suppress(FileNotFoundError), home.lock.open("rb") as lock:
        deadline = time.monotonic() + client.STOP_SECONDS
        while time.monotonic() < deadline and not home.socket().exists():
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.01)
