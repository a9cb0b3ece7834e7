"""`waypost install`, `uninstall`, `doctor` and `mcp`."""

import typer

commands = typer.Typer()
