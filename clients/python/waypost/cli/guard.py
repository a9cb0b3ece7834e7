"""`waypost guard ...`."""

import typer

commands = typer.Typer()
