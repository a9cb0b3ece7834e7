"""`waypost init` and `trust`."""

import re
import shutil
from itertools import zip_longest

from waypost import connect
from waypost.cli import command_help, options, terminal

commands = command_help.Commands()

TOOLS = {"python3", "uv", "poetry", "pdm", "npm", "pnpm", "yarn", "bun", "go", "cargo", "make"}


@commands.command()
def init(as_json: options.AsJson = False) -> None:
    """Find this project's checks, and write .waypost.toml."""
    _report("project/init", "Wrote", as_json)


@commands.command()
def trust(as_json: options.AsJson = False) -> None:
    """Let the present .waypost.toml take effect. It can name commands, so read it first."""
    _report("project/trust", "Trusted", as_json)


def _report(method: str, done: str, as_json: bool) -> None:
    with connect() as client:
        project = client.call(method, cwd=options.here())
    lines = [f"{done} {project['path']}."]
    # The commands start with those of the checks, in the same order.
    folders = [check.get("cwd") for check in project["checks"]]
    if project["commands"]:
        lines.append("It lets Waypost run:")
    for command, folder in zip_longest(project["commands"], folders):
        lines.append(f"  {command}  (in {folder})" if folder else f"  {command}")
    for program in _missing(project["commands"]):
        lines.append(f"`{program}` is not on your PATH. Install it, or edit the file.")
    if method == "project/init" and project["checks"]:
        has_setup = len(project["commands"]) > len(project["checks"])
        when = ", once you have run the last command here" if has_setup else ""
        lines.append(f"`waypost verify` tries the checks{when}.")
        lines.append("After any edit, run `waypost trust`.")
    if not project["checks"]:
        lines.append("It has no checks. Add your test command to `checks`, then `waypost trust`.")
    terminal.show(project, lines, as_json)


def _missing(commands: list[str]) -> list[str]:
    """Returns the programs that are not installed, among those that `init` proposes.

    Another word may be the shell's, or come by `setup`.
    """
    programs = dict.fromkeys(re.findall(r"(?m)(?:^|&& )(?:\w+=\S+ )*(\S+)", "\n".join(commands)))
    return [program for program in programs if program in TOOLS and not shutil.which(program)]
