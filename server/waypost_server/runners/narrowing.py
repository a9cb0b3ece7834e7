"""Limits a check's command to some test files."""

import re
import shlex
from collections.abc import Sequence

from waypost_server.runners.recognition import recognise
from waypost_server.runners.runner import Narrowing
from waypost_server.shell import programs
from waypost_server.shell.commands import SimpleCommand, parse
from waypost_server.shell.programs import Words

# Words are quoted again afterwards, so none may be left for the shell to expand or act on.
_SHELL_SYNTAX = re.compile(r"[;&|<>$`(){}*?\[\]~#!\\\n]")
_PLAIN_PATH = re.compile(r"\w[\w./ -]*")
_ADDS_OPTIONS = re.compile(r"\w*(?:OPTS|OPTIONS)=")


def narrow(command: str, files: Sequence[str]) -> str | None:
    """Returns a command that runs only `files`.

    None unless the command would have run each of the files, and can be told to run no more.
    """
    script = parse(command)
    if not files or _SHELL_SYNTAX.search(command) or len(script.commands) != 1:
        return None
    only = script.commands[0]
    found = recognise(only.words)
    narrowing = found and found.runner and found.runner.narrowing
    if not found or not narrowing or not _passes_arguments_on(only, found.tool):
        return None
    # pytest reads `[` and `::` as a selection, and the others read a path as a pattern.
    if not all(re.fullmatch(narrowing.files, f) and _PLAIN_PATH.fullmatch(f) for f in files):
        return None
    parts = _split_options(narrowing, found.arguments)
    arguments = parts and narrowing.select(*parts, files)
    if not arguments:
        return None
    written = only.wrappers[0] if only.wrappers else only.words
    subcommand = found.tool.split()[1:]
    launcher = written[: len(written) - len(found.arguments) - len(subcommand)]
    variables = (each.partition("=") for each in only.assignments if each not in written)
    assignments = "".join(f"{name}={shlex.quote(value)} " for name, _, value in variables)
    return assignments + shlex.join([*launcher, *subcommand, *arguments])


def _passes_arguments_on(command: SimpleCommand, tool: str) -> bool:
    """Whether the tool gets just the arguments that are written, in the check's own folder."""
    program = tool.split()[0]
    direct = command.program == program or command.words[:2] in (
        ("yarn", program),
        ("pnpm", program),
    )
    return (
        direct
        and command.folder == "."
        and not any(map(_ADDS_OPTIONS.match, command.assignments))
        and all(
            map(programs.is_transparent, command.wrappers, (*command.wrappers[1:], command.words))
        )
    )


def _split_options(narrowing: Narrowing, arguments: Words) -> tuple[Words, Words] | None:
    """Returns the options and the other arguments, or None where an option is not known."""
    options: list[str] = []
    roots: list[str] = []
    rest = iter(arguments)
    for word in rest:
        option, equals, _ = word.partition("=")
        if re.fullmatch(narrowing.valued, option):
            options += [word] if equals else [word, next(rest, "")]
        elif re.fullmatch(narrowing.flags, word):
            options.append(word)
        elif word.startswith("-"):
            return None
        else:
            roots.append(word)
    return tuple(options), tuple(roots)
