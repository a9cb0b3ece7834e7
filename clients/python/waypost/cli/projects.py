"""`waypost init` and `trust`."""

import typer

from waypost import connect
from waypost.cli import options, terminal

commands = typer.Typer()


@commands.command()
def init(as_json: options.AsJson = False) -> None:
    """Write .waypost.toml with the checks that this project seems to have."""
    _report("project/init", "Wrote", as_json)


@commands.command()
def trust(as_json: options.AsJson = False) -> None:
    """Let the present .waypost.toml take effect. It can name commands, so read it first."""
    _report("project/trust", "Trusted", as_json)


def _report(method: str, done: str, as_json: bool) -> None:
    with connect() as client:
        project = client.call(method, cwd=options.here())
    lines = [f"{done} {project['path']}."]
    if project["commands"]:
        lines += ["It lets Waypost run:", *(f"  {command}" for command in project["commands"])]
    if not project["checks"]:
        lines.append("It has no checks. Add your test command to `checks`, then `waypost trust`.")
    terminal.show(project, lines, as_json)
