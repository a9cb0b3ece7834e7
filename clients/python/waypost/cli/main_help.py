"""Formats the two pages of `waypost`'s help: the everyday commands, and all of them."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

FIRST_PAGE = {
    "Getting started": "demo init install doctor",
    "From a task to your branch": "run queue status tell resume cancel diff land",
    "Any change, whoever made it": "verify",
}
# These follow the first page's on the full page. A command that is named nowhere comes last.
OTHER_SECTIONS = {
    "Steering tasks": "approve pause task",
    "Plans": "draft step replan",
    "Looking closer": "output history ask review report",
    "Attached agents": "sessions session guard checkpoints restore",
    "Upkeep": "trust uninstall clean gc export daemon",
    "For other programs": "serve mcp",
}
UNNAMED = "Other commands"
WAY_TO_THE_REST = "`waypost --help-all` lists every command, and -h after a command explains it."

_FULL_PAGE = "waypost.full_page"


def sections(commands: Iterable[str]) -> dict[str, list[str]]:
    """Returns all of `commands`, each in its section, those of the first page first."""
    left = dict.fromkeys(commands)
    found = {}
    for title, names in (FIRST_PAGE | OTHER_SECTIONS).items():
        found[title] = [name for name in names.split() if name in left]
        left = {name: None for name in left if name not in found[title]}
    return {title: names for title, names in (found | {UNNAMED: list(left)}).items() if names}


class MainHelp(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.params.append(
            TyperOption(
                param_decls=["--help-all"],
                is_flag=True,
                is_eager=True,
                expose_value=False,
                callback=_show_full_page,
                help="List every command.",
            )
        )

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        is_full = ctx.meta.get(_FULL_PAGE, False)
        page = {
            title: [row for name in names for row in _rows(name, self.commands[name], is_full)]
            for title, names in sections(self.commands).items()
            if is_full or title in FIRST_PAGE
        }
        width = max(len(name) for rows in page.values() for name, _ in rows)
        for title, rows in page.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in rows])
        if not is_full:
            formatter.write_paragraph()
            formatter.write_text(WAY_TO_THE_REST)


def _rows(name: str, command: Any, with_subcommands: bool) -> Iterator[tuple[str, str]]:
    yield name, command.get_short_help_str(sys.maxsize)
    for word, child in getattr(command, "commands", {}).items() if with_subcommands else ():
        yield f"  {word}", child.get_short_help_str(sys.maxsize)


def _show_full_page(ctx: Any, _: Any, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        ctx.meta[_FULL_PAGE] = True
        typer.echo(ctx.get_help())
        raise typer.Exit
