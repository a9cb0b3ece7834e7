"""The command line's own parser, with nothing run."""

import re
import shlex

import typer.main

from waypost.cli.app import app

ROOT = typer.main.get_command(app)
# What a placeholder stands for, where the parser wants a number.
NUMBERS = {"N": "1", "USD": "1", "SECONDS": "1", "ENTRY": "1"}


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


def parse(line, whole):
    """Raises unless the real command line takes it, with all its optional parts.

    Unless it has to be `whole`, it may only name a command.
    """
    words = shlex.split(line.removesuffix(" ..."), comments=True)[1:]
    end = next((i for i, word in enumerate(words) if word in (">", ">>", "|", "&&")), None)
    words = [re.sub(r"^\[|\](\.\.\.)?$", "", word) for word in words[:end]]
    words = [NUMBERS.get(word, word) for word in words if word]
    command = ROOT
    while words and children(command) and not words[0].startswith("-"):
        command = children(command)[words.pop(0)]
    if words or whole:
        command.make_context("waypost", words)
