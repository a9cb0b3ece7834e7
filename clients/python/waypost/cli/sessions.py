"""`waypost sessions`."""

import typer

commands = typer.Typer()
