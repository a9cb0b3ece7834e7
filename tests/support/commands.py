"""The command line's own parser, with nothing run."""

import typer.main

from waypost.cli.app import app

ROOT = typer.main.get_command(app)


def children(command):
    """Empty for a command that is no group."""
    if not hasattr(command, "list_commands"):
        return {}
    context = command.context_class(command)
    return {name: command.get_command(context, name) for name in command.list_commands(context)}


def every_command(command=ROOT, words=()):
    """By their words, groups too."""
    found = {" ".join(words): command}
    for name, child in children(command).items():
        found |= every_command(child, (*words, name))
    return found
