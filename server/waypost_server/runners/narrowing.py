"""Limits a check's command to some test files."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from waypost_server.runners.recognition import only_builds, recognise, runs_no_tests
from waypost_server.runners.runner import Narrowing, Selection
from waypost_server.runners.steps import Step, split
from waypost_server.shell import programs
from waypost_server.shell.commands import SimpleCommand, parse
from waypost_server.shell.programs import Words

# Words are quoted again afterwards, so none may be left for the shell to expand.
_EXPANDS = re.compile(r"[$`~]")
_GLOB = re.compile(r"[*?\[{]")
_PLAIN_PATH = re.compile(r"\w[\w./ -]*|\./")
_ADDS_OPTIONS = re.compile(r"(?!NODE_OPTIONS)\w*(?:OPTS|OPTIONS)=")


def narrow(command: str, files: Sequence[str], cwd: Path | None = None) -> str | None:
    """Returns a command that runs only `files`, which are relative to where it starts.

    None unless the command would have run each of the files, and can be told to run no more. The
    runner may come after builds. For Go, a file or a folder such as `dir/` or `./` stands for its
    package. With `cwd`, the runner's configuration is heeded; Mocha is not narrowed without it.
    """
    lists = split(command)
    if not files or not lists or len(lists) != 1:
        return None
    *before, last = lists[0]
    *earlier, only = parse(command).commands or (SimpleCommand(()),)
    if len(parse(last.text).commands) != 1 or not all(map(_only_prepares, earlier)):
        return None
    if only.folder is None or only.folder.startswith(("/", "~", "..")):
        return None
    prefix = "" if only.folder == "." else f"{only.folder}/"
    if not all(file.startswith(prefix) for file in files):
        return None
    inside = [file.removeprefix(prefix) or "./" for file in files]
    narrowed = _narrow_step(last, inside, cwd and cwd / only.folder)
    return narrowed and " && ".join([*(step.text for step in before), narrowed])


def _only_prepares(command: SimpleCommand) -> bool:
    if any(map(_ADDS_OPTIONS.match, (*command.words, *command.assignments))):
        return False
    return only_builds(shlex.join(command.words)) or runs_no_tests(command)


def _narrow_step(step: Step, files: Sequence[str], folder: Path | None) -> str | None:
    only = parse(step.text).commands[0]
    found = recognise(only.words)
    narrowing = found and found.runner and found.runner.narrowing
    if not step.words or not found or not narrowing or not _passes_arguments_on(only, found.tool):
        return None
    # pytest reads `[` and `::` as a selection, and the others read a path as a pattern.
    if not all(re.fullmatch(narrowing.files, f) and _PLAIN_PATH.fullmatch(f) for f in files):
        return None
    subcommand = found.tool.split()[1:]
    start = len(step.words) - len(found.arguments) - len(subcommand)
    launcher, own = step.words[:start], step.words[start:]
    parts = _split_options(narrowing, found.arguments)
    if not parts or any(_EXPANDS.search(word.written) for word in own):
        return None
    options, roots = parts
    unquoted = {word.value for word in own if word.value == word.written}
    if any(_GLOB.search(option) for option in unquoted.intersection(options)):
        return None
    # To `sh`, `**` is `*`. Only where that matches nothing does the runner get the glob itself.
    roots = tuple(_as_expanded(root, folder) if root in unquoted else root for root in roots)
    if not (arguments := narrowing.select(Selection(options, roots, files, folder))):
        return None
    return " ".join([*(word.written for word in launcher), shlex.join([*subcommand, *arguments])])


def _as_expanded(root: str, folder: Path | None) -> str:
    shallow = re.sub(r"\*+", "*", root)
    if shallow == root or root.startswith("/") or not folder:
        return shallow
    return shallow if any(folder.glob(shallow)) else root


def _passes_arguments_on(command: SimpleCommand, tool: str) -> bool:
    """Whether the tool gets just the arguments that are written, in the check's own folder."""
    program = tool.split()[0]
    launcher = command.program in ("yarn", "pnpm") or command.program.startswith("python")
    direct = command.program == program or (launcher and command.words[1:2] == (program,))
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
