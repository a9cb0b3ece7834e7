"""Prints all of the CLI's output, so that no text of an agent's can control the terminal."""

import json
import os
import re
import textwrap
from collections.abc import Iterable
from datetime import datetime

import typer

DONE, NOT_ACCEPTED, BAD_INPUT, FAULT = range(4)

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Line:
    """Text in colours. Only what is given as a colour here is ever sent as one."""

    def __init__(self, text: str = "", colour: str | None = None) -> None:
        self.parts: list[tuple[str, str | None]] = []
        self.add(text, colour)

    def add(self, text: str, colour: str | None = None) -> "Line":
        """Appends text. `colour` is a colour's name, `bold` or `dim`."""
        self.parts.append((without_control_characters(text), colour))
        return self

    def __str__(self) -> str:
        return "".join(_coloured(text, colour) for text, colour in self.parts)


def without_control_characters(text: str) -> str:
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text).replace("\r\n", "\n"))


def say(*lines: Line | str, to_stderr: bool = False) -> None:
    """Prints lines."""
    for line in lines:
        typer.echo(str(line if isinstance(line, Line) else Line(line)), err=to_stderr)


def print_error(message: str) -> None:
    say(Line("waypost: ", "red").add(message), to_stderr=True)


def dump(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def show(value: object, lines: Iterable[Line | str], as_json: bool) -> None:
    if as_json:
        dump(value)
    else:
        say(*lines)


def field(name: str, value: str) -> Line:
    return Line(f"  {name:<10}", "dim").add(indented(value, 12).lstrip())


def indented(text: str, width: int) -> str:
    return textwrap.indent(text.strip("\n"), " " * width)


def headline(text: str, width: int = 72) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= width else f"{line[: width - 1]}…"


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def _coloured(text: str, colour: str | None) -> str:
    if not colour or os.environ.get("NO_COLOR"):
        return text
    if colour in ("bold", "dim"):
        return typer.style(text, bold=colour == "bold" or None, dim=colour == "dim" or None)
    return typer.style(text, fg=colour)
