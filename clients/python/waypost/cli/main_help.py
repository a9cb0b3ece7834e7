"""Formats the first page of help: the commands, by what they are for."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Getting started": "demo init trust install doctor uninstall",
    "Running tasks": "run resume approve pause cancel task queue",
    "Plans": "draft step replan",
    "Looking": "status output history ask",
    "Reviews": "verify review report",
    "Attached agents": "sessions session guard checkpoints restore",
    "Upkeep": "clean gc export daemon",
    "For other programs": "serve mcp",
}


class MainHelp(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 4
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(room))
                        for name in names.split()
                    ]
                )
