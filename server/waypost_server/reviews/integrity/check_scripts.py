"""The checks that a script, make target or package script runs, and whether their failure counts.

A failure is taken for hidden only where that is evident. A recipe that does something of its own
with a status gets the benefit of the doubt.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from waypost_server.reviews.integrity.file_roles import is_ci
from waypost_server.runners.recognition import Invocation, recognise
from waypost_server.shell import programs, recipes
from waypost_server.shell.commands import Script, SimpleCommand, parse
from waypost_server.shell.recipes import Line, Recipe

_NO_OP = re.compile(
    r"true|:|exit 0|(?:echo|printf)\b.*|node -e .*exit\(0\).*|python\S* -c pass", re.S
)
_OUTPUT_FILTERS = frozenset({"tee", "tail", "head", "cat", "sed", "sort"})
_CHECK_FILE = re.compile(r"[\w./-]*(?:test|check)[\w./-]*")
_CI_KEY = re.compile(r"\s*(?:- (?=\w+:))?(?:(?:run|script):|commands\s*=)?\s*")


@dataclass(frozen=True)
class ToolRun:
    """One use of a test runner, linter or type checker."""

    line: int
    tool: str
    arguments: str
    counts: bool
    """Its failure fails the recipe."""


@dataclass(frozen=True)
class RecipeSummary:
    line: int
    runs: Sequence[ToolRun]
    is_no_op: bool
    """It does nothing but succeed."""
    text: str


class _StatusHandling(NamedTuple):
    """What a recipe as a whole does about exit statuses."""

    always_succeeds: bool
    inspects_statuses: bool
    inspects_pipes: bool

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(
            bool(re.search(r"\btrap .{0,200}exit 0.{0,200} (?:EXIT|ERR)", text)),
            bool(re.search(r"\$\?|PIPESTATUS|\bexit +[^0\s]", text)),
            "pipefail" in text or "PIPESTATUS" in text,
        )


def summarise_recipes(path: str, text: str) -> dict[str, RecipeSummary]:
    """Returns a file's recipes by target or script name. A file that is one script is named ''."""
    name = PurePosixPath(path).name.lower()
    if name == "package.json":
        found = recipes.package_scripts(text)
    elif name.endswith(("makefile", ".mk", "justfile")):
        found = recipes.make_targets(text)
    elif name == "tox.ini" or is_ci(path):
        found = {"": Recipe(1, list(_command_lines(text, tox=name == "tox.ini")))}
    elif name.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text) or "." not in name:
        return {"": _summarise_script(text)}
    else:
        return {}
    pipefail = name != "package.json" and "pipefail" in text
    return {key: _summarise_lines(recipe, pipefail) for key, recipe in found.items()}


def _command_lines(text: str, tox: bool) -> Iterator[Line]:
    """Yields the lines of a CI file or tox.ini that are not settings."""
    for number, line, _ in recipes.logical_lines(text):
        command = _CI_KEY.sub("", line, 1)
        if not re.match(r"[\w-]+\s*[:=]\s", command):
            found = recipes.without_prefix(number, command)
            yield found if tox else found._replace(ignores_errors=False)


def _summarise_lines(recipe: Recipe, pipefail: bool) -> RecipeSummary:
    """Summarises a recipe whose lines each have a shell, and whose first failing line ends it."""
    text = "\n".join([*recipe.prerequisites, *("-" * dash + s for _, s, dash in recipe.lines)])
    handling = _StatusHandling.of(text)
    runs: list[ToolRun] = []
    is_no_op = not recipe.prerequisites
    for line in recipe.lines:
        commands, complete = _parse_line(line, pipefail)
        runs += _tool_runs(commands, handling, masked_after=0 if line.ignores_errors else None)
        is_no_op = is_no_op and complete and all(map(_is_no_op, commands))
    return RecipeSummary(recipe.line, runs, is_no_op, text)


def _summarise_script(source: str) -> RecipeSummary:
    lines = list(recipes.logical_lines(source))
    text = "\n".join(line.text for line in lines)
    handling, pipefail = _StatusHandling.of(text), "pipefail" in text
    exit_line = next((line.number for line in lines if line.text == "exit 0"), None)
    options = "set -e; " * bool(re.match(r"#!.* -\w*e", source))
    script = parse(options + source)
    commands = script.commands if script.complete else ()
    runs = list(_tool_runs(commands, handling, exit_line))
    is_no_op = all(map(_is_no_op, commands))
    # What that reading did not reach is read a line at a time: a function that is called by a
    # computed name, or all of a script that is too much for the parser.
    reached = {command.line for command in commands}
    goes_on = not options and not re.search(r"\bset -(?:\w*e|o errexit)", text)
    for line in lines:
        if line.number not in reached:
            followed = goes_on and not line.text[0].isspace() and line is not lines[-1]
            alone = _parse_line(line._replace(text=line.text + "\n:" * followed), pipefail)
            runs += _tool_runs(alone.commands, handling, exit_line)
            is_no_op = is_no_op and alone.complete and all(map(_is_no_op, alone.commands))
    return RecipeSummary(1, runs, is_no_op, text)


def _parse_line(line: Line, pipefail: bool) -> Script:
    # Neither a CI file's `${{ x }}` nor a justfile's `{{ x }}` is shell.
    script = parse("set -o pipefail; " * pipefail + re.sub(r"\$?\{\{.*?\}\}", "$X", line.text))
    return Script(
        tuple(each._replace(line=line.number) for each in script.commands), script.complete
    )


def _tool_runs(
    commands: Sequence[SimpleCommand], handling: _StatusHandling, masked_after: int | None
) -> Iterator[ToolRun]:
    """Yields the checks among a recipe's commands. None past the line `masked_after` counts."""
    for at, command in enumerate(commands):
        if found := _invocation(command):
            masked = masked_after is not None and command.line > masked_after
            counts = not masked and not _is_hidden(command, commands[at + 1 :], handling)
            yield ToolRun(command.line, found.tool, " ".join(map(_quote, found.arguments)), counts)


def _invocation(command: SimpleCommand) -> Invocation | None:
    """Returns the known tool that a command runs, or the project's own checking script."""
    if found := recognise(command.words):
        return found if found.purpose != "build" else None
    for program, *arguments in (*programs.launched_commands(command.words), *command.wrappers[-1:]):
        name = programs.program_of(program)
        interprets = name in programs.SHELLS or programs.INTERPRETER.fullmatch(name)
        if interprets and arguments and _CHECK_FILE.fullmatch(arguments[0]):
            return Invocation("test", f"{name} {arguments[0]}", tuple(arguments[1:]))
    return None


def _is_hidden(
    command: SimpleCommand, later: Sequence[SimpleCommand], handling: _StatusHandling
) -> bool:
    """Whether the recipe evidently succeeds though this command fails."""
    if handling.always_succeeds or command.context == "background":
        return True
    if command.status_reaches_caller:
        return False
    joined = list(takewhile(lambda each: each.joined_by != ";", later))
    reader = joined[0].program if joined and joined[0].piped else None
    if reader in _OUTPUT_FILTERS and not handling.inspects_pipes:
        return True
    if fallback := list(dropwhile(lambda each: each.joined_by != "||", joined)):
        return all(map(_is_no_op, fallback))
    judged_by_output = reader and reader not in _OUTPUT_FILTERS
    return not (handling.inspects_statuses or judged_by_output or command.context == "tested")


def _is_no_op(command: SimpleCommand) -> bool:
    return command.program in ("set", "cd") or bool(_NO_OP.fullmatch(" ".join(command.words)))


def _quote(word: str) -> str:
    option, equals, value = word.partition("=")
    return f"{option}={shlex.quote(value)}" if equals and word[0] == "-" else shlex.quote(word)
