"""The shell text in package.json scripts, and in make and just targets."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from waypost_server.shell.programs import Words

_MAX_LINE_CHARS = 2000
_MAX_SCRIPTS = 200
_TARGET = re.compile(r"@?([\w./ -]+?)(?: [*+$]\w+| \w+=\S+)*\s*:(?!=)(.*)")


class Line(NamedTuple):
    number: int
    text: str
    ignores_errors: bool = False
    """It had the `-` by which make, just and tox go on after a failure."""


class Recipe(NamedTuple):
    """A script or a target. Each of its lines is run by a shell of its own."""

    line: int
    lines: list[Line]
    prerequisites: Words = ()


def logical_lines(text: str) -> Iterator[Line]:
    """Yields the lines that are not blank, with continuations joined and comments removed."""
    pending, start = "", 1
    for number, line in enumerate(text.split("\n"), 1):
        start = start if pending else number
        pending = (pending + re.sub(r"(?:^|\s)#.*", "", line[:_MAX_LINE_CHARS]))[:_MAX_LINE_CHARS]
        if line.endswith("\\"):
            pending = pending.removesuffix("\\") + " "
        else:
            yield from [Line(start, pending.rstrip())] if pending.strip() else []
            pending = ""


def without_prefix(number: int, text: str, ignores_errors: bool = False) -> Line:
    """Returns a recipe's line without the `@`, `+` and `-` that are not for the shell."""
    command = text.lstrip("@+- \t")
    return Line(number, command, ignores_errors or "-" in text[: len(text) - len(command)])


def package_scripts(text: str) -> dict[str, Recipe]:
    """Returns the scripts of a package.json, by name."""
    try:
        scripts = dict(json.loads(text)["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
    recipes = {}
    for name, script in islice(scripts.items(), _MAX_SCRIPTS):
        key = re.compile(rf'"{re.escape(str(name))}"\s*:').search(text, text.find('"scripts"'))
        line = text.count("\n", 0, key.start()) + 1 if key else 1
        recipes[str(name)] = Recipe(line, [Line(line, str(script)[:_MAX_LINE_CHARS])])
    return recipes


def make_targets(text: str) -> dict[str, Recipe]:
    """Returns the targets of a Makefile or justfile, by name, with simple variables filled in."""
    variables = {"MAKE": "make"} | dict(
        re.findall(r"(?m)^(\w+)[ \t]*[:?+]?=[ \t]*(.{0,200})", text)
    )
    ignores_errors = bool(
        re.search(r"(?m)^\.IGNORE\s*:|^MAKEFLAGS.*(?: -i\b|--ignore-errors)", text)
    )

    def expand(line: str) -> str:
        for _ in range(2):  # a variable often holds another
            line = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], use[0]), line)
        return line[:_MAX_LINE_CHARS].replace("$$", "$")

    targets: dict[str, Recipe] = {}
    body: list[Line] = []
    for number, line, _ in logical_lines(text):
        if line[0] in "\t ":
            body.append(without_prefix(number, expand(line), ignores_errors))
        elif rule := _TARGET.fullmatch(line):
            prerequisites, _, inline = expand(rule[2]).partition(";")
            body = [without_prefix(number, inline, ignores_errors)] if inline.strip() else []
            recipe = Recipe(number, body, tuple(prerequisites.split()))
            targets |= dict.fromkeys(rule[1].split(), recipe)
    return targets
