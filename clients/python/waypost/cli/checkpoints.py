"""`waypost checkpoints` and `restore`."""

from typing import Annotated

import typer

from waypost import connect
from waypost.cli import command_help, options, terminal
from waypost.cli.terminal import Line
from waypost.client import Json

commands = command_help.Commands()

MAX_NAMED = 3
# Of each outcome: its line, its colour, and whether it is said of every file however many.
_OUTCOMES = {
    "restored": ("Restored {name}", None, False),
    "deleted": ("Deleted {name}", None, False),
    "stashed": ("Put back in the stash: {name}", None, True),
    "beside": ("Kept your later edits in {name}. The saved version is {copy}", "yellow", True),
    "staged": ("The version of {name} that was staged is {copy}", "yellow", True),
    "kept": ("Kept {name}, which has later edits", "yellow", True),
    "unsaved": ("Not restored, as it was too large to save: {name}", "red", False),
    "failed": ("Could not restore {name}: {error}", "red", True),
}
MAX_LINES = 20


@commands.command()
def checkpoints(as_json: options.AsJson = False) -> None:
    """List the uncommitted work that agents' commands discarded."""
    with connect() as client:
        found = list(client.pages("checkpoint/list", "checkpoints", cwd=options.here()))
    lines: list[Line | str] = [
        Line(each["id"], "bold")
        .add(f"  {terminal.local_time(each['at'])}", "dim")
        .add(f"  before `{each['command']}`: {_summary(each)}")
        for each in found
    ]
    last = "`waypost restore ID` brings one back." if found else "No checkpoints here."
    terminal.show({"checkpoints": found}, [*lines, last], as_json)


@commands.command()
def restore(
    checkpoint: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Default: the latest.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Bring back discarded work. Later edits are kept."""
    with connect() as client:
        done = client.call("checkpoint/restore", cwd=options.here(), checkpointId=checkpoint)
    found = done["checkpoint"]
    lines = [Line(f"Checkpoint {found['id']}, from before `{found['command']}`:", "bold")]
    for outcome, (text, colour, in_full) in _OUTCOMES.items():
        items = [item for item in done["items"] if item["outcome"] == outcome]
        shown = items if in_full else items[:MAX_LINES]
        for item in shown:
            name, copy = _short(item["name"]), _short(item.get("copyPath", ""))
            lines.append(
                Line(f"  {text.format(name=name, copy=copy, error=item.get('error'))}", colour)
            )
        if len(items) > len(shown):
            lines.append(Line(f"  and {len(items) - len(shown)} more", colour))
    if len(lines) == 1:
        lines.append(Line("  All of it is there already."))
    if undo := done.get("undoId"):
        if done["headMoved"]:
            lines.append(Line("HEAD has moved since these were saved, so look at `git diff`."))
        lines.append(Line(f"`waypost restore {undo}` undoes this."))
    terminal.show(done, lines, as_json)
    if any(item["outcome"] == "failed" for item in done["items"]):
        raise typer.Exit(terminal.NOT_ACCEPTED)


def _summary(checkpoint: Json) -> str:
    stashes = [f'the stash "{subject}"' for subject in checkpoint["stashes"]]
    names = [*map(_short, checkpoint["paths"]), *stashes][:MAX_NAMED]
    if more := checkpoint["saved"] + len(stashes) - len(names):
        names.append(f"{more} more")
    if checkpoint["unsaved"]:
        names.append(f"{checkpoint['unsaved']} too large to save")
    return ", ".join(names)


def _short(path: str) -> str:
    return path.removeprefix(f"{options.here()}/").replace("\n", "\\n")
