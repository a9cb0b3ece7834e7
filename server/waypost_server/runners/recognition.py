"""Which commands run tests, a linter or a build. Reviews and sessions both ask here."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from waypost_server.runners.registry import BUILDS, LINTERS, RUNNERS
from waypost_server.runners.runner import Runner
from waypost_server.shell import programs
from waypost_server.shell.programs import Words
from waypost_server.shell.recipes import reachable_commands
from waypost_server.shell.script_runners import script_call

Purpose = Literal["test", "lint", "build"]

_TABLES: dict[Purpose, tuple[Runner, ...]] = {"test": RUNNERS, "lint": LINTERS, "build": BUILDS}
_BY_PROGRAM: dict[str, list[tuple[Purpose, Runner]]] = {}
for _purpose, _table in _TABLES.items():
    for _runner in _table:
        for _program in _runner.programs.split():
            _BY_PROGRAM.setdefault(_program, []).append((_purpose, _runner))

_SCRIPT_NAMES: dict[Purpose, re.Pattern[str]] = {
    "test": re.compile(r"(?:(?:unit|e2e|integration)[-_:]?)?test[\w:.-]*"),
    "lint": re.compile(r"check|lint|typecheck"),
}
_TEST_PROGRAM = re.compile(
    r"(?:run[_-]?)?tests?\.(?:py|[cm]?js|(?:ba)?sh)|test_\w+\.py|.*\.test\.[cm]?js"
)


class Invocation(NamedTuple):
    """One use of a tool that checks code."""

    purpose: Purpose
    tool: str
    """As a person would name it: `pytest`, `go test`, `npm test`."""
    arguments: Words
    """The rest of its words."""
    runner: Runner | None = None
    """None for a script or target that is known only by its name."""


def recognise(words: Words) -> Invocation | None:
    """Returns the check that a simple command runs, as far as its words show."""
    return next(filter(None, map(_recognise, programs.launched_commands(words))), None)


def runs_tests(command: str, cwd: Path) -> bool:
    """Whether shell text runs tests, itself or through the scripts and targets under `cwd`."""
    found = (recognise(each.words) for each in reachable_commands(command, cwd))
    return any(each and each.purpose == "test" and not _runs_nothing(each) for each in found)


def _recognise(words: Words) -> Invocation | None:
    program, arguments = programs.program_of(words[0]), programs.plain(words)[1:]
    for purpose, runner in _BY_PROGRAM.get(program, ()):
        if not runner.subcommand:
            return Invocation(purpose, program, arguments, runner)
        for at, word in enumerate(arguments[: 1 if programs.has_subcommands(program) else None]):
            if re.fullmatch(runner.subcommand, word):
                rest = (*arguments[:at], *arguments[at + 1 :])
                return Invocation(purpose, f"{program} {word}", rest, runner)
    if call := script_call(words):
        for purpose, pattern in _SCRIPT_NAMES.items():
            if name := next(filter(pattern.fullmatch, call.names), None):
                return Invocation(purpose, f"{program} {name}", call.arguments)
        # `yarn jest` runs the installed program, where no script has that name.
        return recognise((*call.names, *call.arguments)) if call.may_be_program else None
    return Invocation("test", program, arguments) if _TEST_PROGRAM.fullmatch(program) else None


def _runs_nothing(invocation: Invocation) -> bool:
    options = invocation.runner.runs_nothing if invocation.runner else ""
    pattern = rf"(?<!\S)(?:{options or '--help'}|--help|--version)(?:=true)?(?!\S)"
    return bool(re.search(pattern, " ".join(invocation.arguments)))
