"""The shell text in package.json scripts, make and just targets, and script files."""

import json
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from waypost_server.shell.commands import MAX_TEXT_CHARS, SimpleCommand, parse
from waypost_server.shell.programs import SHELLS, Words, program_of
from waypost_server.shell.script_runners import ScriptCall, script_call

_MAX_LINE_CHARS = 2000
_MAX_SCRIPTS = 200
_MAX_LOOKUPS = 200
_MAX_FILE_BYTES = 2**18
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


def reachable_commands(text: str, cwd: Path) -> Iterator[SimpleCommand]:
    """Yields the commands of shell text, then those of the scripts and targets that it runs."""
    texts = [(text, cwd)]
    lookups = 0
    for text, start in texts:  # grows, by what they run
        for command in parse(text).commands:
            yield command
            # After `cd "$(dirname "$0")"` and the like, the best guess is the same folder.
            folder = Path(os.path.normpath(start / (command.folder or "")))
            found = _texts_run_by(command, folder) if command.words else ()
            for entry in islice(found, _MAX_LOOKUPS - lookups):
                lookups += 1
                texts += [entry] if entry not in texts else []


def _texts_run_by(command: SimpleCommand, folder: Path) -> Iterator[tuple[str, Path]]:
    """Yields the shell text in the project that a command runs, and where it starts."""
    if call := script_call(command.words):
        root = Path(os.path.normpath(folder / call.folder))
        patterns = ("*/package.json", "*/*/package.json") if call.in_workspaces else ()
        below = (p.parent for each in patterns for p in root.glob(each))
        packages = (path for path in below if "node_modules" not in path.relative_to(root).parts)
        for package in (root, *islice(packages, _MAX_LOOKUPS)):
            # One that is not found counts as a lookup too.
            yield from ((text, package) for text in list(_recipe_texts(call, package)) or [""])
        return
    sourced = command.words[0] in ("source", ".")
    path = command.words[1] if sourced and command.words[1:] else command.words[0]
    by_shell = sourced or any(program_of(words[0]) in SHELLS for words in command.wrappers[-1:])
    if by_shell or "/" in path:
        text = _read(folder / path)
        is_shell = by_shell or re.match(r"#!.*sh\b|(?!#!)", text)
        yield text[:MAX_TEXT_CHARS] if is_shell else "", folder


def _recipe_texts(call: ScriptCall, folder: Path) -> Iterator[str]:
    text = next(filter(None, (_read(folder / name) for name in call.files)), "")
    if "package.json" in call.files:
        recipes = package_scripts(text)
        patterns = [f"{hook}{name}" for name in call.names for hook in ("pre", "", "post")]
        names = [name for name in recipes if any(fnmatchcase(name, each) for each in patterns)]
    else:
        recipes = make_targets(text)
        names = [*call.names] or [name for name in recipes if not name.startswith(".")][:1]
    for name in names:  # grows, by the prerequisites
        if recipe := recipes.pop(name, None):
            names += recipe.prerequisites
            yield from (line.text for line in recipe.lines)


def _read(path: Path) -> str:
    """Returns the start of a regular text file, or nothing."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES)
    except (OSError, ValueError):
        return ""
    return "" if b"\0" in content else content.decode(errors="replace")
