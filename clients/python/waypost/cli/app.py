"""Puts all commands under `waypost`, and turns errors into exit codes."""

import signal
import sys
from typing import Annotated

import typer

from waypost import WaypostError, __version__
from waypost.cli import (
    ask,
    checkpoints,
    daemon,
    guard,
    harnesses,
    landing,
    plans,
    projects,
    queue,
    reviews,
    runs,
    sessions,
    task_changes,
    task_status,
    tell,
    terminal,
    worktrees,
)
from waypost.cli.main_help import MainHelp

app = typer.Typer(
    name="waypost",
    cls=MainHelp,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for area in (
    runs,
    landing,
    tell,
    reviews,
    task_status,
    task_changes,
    plans,
    queue,
    worktrees,
    ask,
    sessions,
    guard,
    checkpoints,
    harnesses,
    projects,
    daemon,
):
    app.add_typer(area.commands)


def _version(asked: bool) -> None:
    if asked:
        terminal.say(f"waypost {__version__}")
        raise typer.Exit


@app.callback()
def waypost(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """A supervisor for coding agents: it runs the checks itself and decides when work is done.

    Exit codes: 0 accepted or done; 1 not accepted; 2 bad usage, input or configuration;
    3 an internal fault.
    """


def run() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="waypost")
    except WaypostError as error:
        if "--json" in sys.argv:
            terminal.dump({"error": {"reason": error.reason, "message": error.message}})
        terminal.print_error(error.message)
        ours = error.reason in ("internal", "unavailable", "disconnected", "frozen")
        sys.exit(terminal.FAULT if ours else terminal.BAD_INPUT)
