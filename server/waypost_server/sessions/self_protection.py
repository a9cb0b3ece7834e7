"""Waypost's own commands and files, which an agent may not use with its user's authority.

These rules catch mistakes and shortcuts. They are no sandbox between processes of one user.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import re2  # type: ignore[import-untyped]

from waypost_protocol.home import HOME_VARIABLE, ROLE_VARIABLE
from waypost_protocol.tools import Tool
from waypost_server.config.projects import FILE_NAME
from waypost_server.runtime.contracts import Veto
from waypost_server.runtime.matching import script_of
from waypost_server.sessions.edit_scope import within
from waypost_server.shell import commands
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import Words, operands
from waypost_server.workspace.repository import Repository

# A shell has its user's role, so a command is open to an agent only if it is listed here. None
# of them decides for a person, or prints held text or its token.
_OPEN = """
    status, history, review, report, output, verify, sessions, doctor, demo, mcp, daemon status,
    queue list, queue service, task start, task submit, task complete, task repair,
    session show, session log, session why, session contracts,
    guard status, guard handoff, guard evidence"""
_OPEN_COMMANDS = frozenset(tuple(command.split()) for command in _OPEN.split(","))
# With nothing after them, these print their help or the present setting.
_OPEN_BARE = frozenset(
    {("task",), ("step",), ("session",), ("guard",), ("queue",), ("daemon",), ("session", "mode")}
)
_OPEN_TO_THE_ROLE = ("`waypost task plan`", "`waypost task create`", "`waypost task rework`")
_DATABASE = ("waypost.db", "waypost.db-wal")
_OPENS_NOTHING = frozenset({"ls", "stat", "du", "wc", "file", "test", "echo", "printf", "git"})
# Where a command can begin: its variables, the program, and the plain words after it.
_MENTION = re2.compile(
    rb"(?m)(?:^|[;&|({]|\b(?:then|else|do)\b)[ \t]*"
    rb"((?:\w+=[^\s;&|]*[ \t]+)*(?:[\w.~/-]*/)?waypost(?:-hook)?(?:[ \t]+[\w./=-]+)+)"
)
_MOST_MENTIONS = 200
_OPENS_DOCUMENT = re2.compile(rb"""(?m)^.*<<[ \t]*[\\"']?([A-Za-z_]\w*).*""")
_SHELL = re2.compile(rb"(?:^|[\s/;&|(])(?:ba|da|k|z)?sh\b")


class ProtectedPaths(NamedTuple):
    """Waypost's own files."""

    home: str
    user_file: str


def by_ownership(
    own: ProtectedPaths, repository: Repository | None, cwd: str, tool: Tool, paths: Sequence[str]
) -> Veto | None:
    for command, variables in _with_variables(_commands(tool)):
        if what := _control(command, variables, own):
            instead = "Ask them."
            if what in _OPEN_TO_THE_ROLE:
                instead = f"As an agent, put `{ROLE_VARIABLE}=agent` in front of it."
            return Veto("ownControls", f"{what} would act with the user's authority. {instead}")
    if any(_is_our_database(path, own) for path in _opened(tool, cwd)):
        reason = (
            "Waypost's database has messages that are held from you, so only the user opens it."
        )
        return Veto("ownControls", reason)
    roots = {cwd, *(map(str, (repository.root, repository.main)) if repository else ())}
    # The worktrees that Waypost makes lie in its home.
    site = str(repository.root) if repository else os.path.realpath(cwd) if paths else cwd
    for path in paths:
        configures = path == own.user_file or (
            posixpath.basename(path) == FILE_NAME and posixpath.dirname(path) in roots | {site}
        )
        at_work = within(path, site) and within(site, own.home) and site != own.home
        if configures or (within(path, own.home) and not at_work):
            what = "configuration" if configures else "state"
            return Veto("ownControls", f"{path} is Waypost's {what}, which only the user changes.")
    return None


def _commands(tool: Tool) -> Sequence[SimpleCommand]:
    """A shell may run what is too much for the parser, so there our own name is searched for."""
    script, text = script_of(tool), tool.command or ""
    if script.complete or "waypost" not in text:
        return script.commands
    code = _without_documents(f"{text}\n".encode(errors="replace"))
    mentions = islice(_MENTION.finditer(code), _MOST_MENTIONS)
    starts = (commands.parse(found[1][:1000].decode(errors="replace")) for found in mentions)
    return [*script.commands, *(command for start in starts for command in start.commands)]


def _without_documents(text: bytes) -> bytes:
    """A here-document is not run, unless a shell reads it."""
    kept, at = [], 0
    for line in islice(_OPENS_DOCUMENT.finditer(text), _MOST_MENTIONS):
        if line.start() < at or _SHELL.search(line[0]):
            continue
        if (end := text.find(b"\n%b\n" % line[1], line.end())) < 0:
            break
        kept.append(text[at : line.end()])
        at = end
    return b"".join([*kept, text[at:]])


def _with_variables(
    commands: Sequence[SimpleCommand],
) -> Iterator[tuple[SimpleCommand, dict[str, str]]]:
    """Each of Waypost's commands, with the variables that the text itself sets for it."""
    exported: dict[str, str] = {}
    for command in commands:
        if command.program == "export":
            exported |= _variables((*command.assignments, *command.words[1:]))
        elif command.program == "unset":
            exported = {}
        elif command.program in ("waypost", "waypost-hook"):
            yield command, exported | _variables(command.assignments)


def _variables(assignments: Words) -> dict[str, str]:
    return dict(each.partition("=")[::2] for each in assignments)


def _control(command: SimpleCommand, variables: dict[str, str], own: ProtectedPaths) -> str | None:
    if variables.get(ROLE_VARIABLE) == "agent" or _is_elsewhere(variables.get(HOME_VARIABLE), own):
        return None
    arguments = command.words[1:]
    if command.program == "waypost" and _is_open(arguments):
        return None
    return f"`{' '.join((command.program, *operands(arguments)[:2]))[:80]}`"


def _is_open(arguments: Words) -> bool:
    verbs = operands(arguments)[:2]
    options = [word for word in arguments if word.startswith("-") and word != "--json"]
    return (
        not verbs
        # After another option, `-h` may be its value.
        or options[:1] in (["-h"], ["--help"])
        or (bool({verbs[:1], verbs} & _OPEN_COMMANDS) and "--accept" not in _names(options))
        or (operands(arguments) in _OPEN_BARE and not options)
        or (verbs == ("session", "settle") and "--saw" in _names(options))
        or (verbs == ("clean",) and "--dry-run" in options)
    )


def _names(options: Sequence[str]) -> set[str]:
    return {option.partition("=")[0] for option in options}


def _is_elsewhere(home: str | None, own: ProtectedPaths) -> bool:
    """Whether it is evidently a home for a trial, and not the user's."""
    if not home or home.startswith("$(mktemp"):
        return bool(home)
    return _is_literal(home) and os.path.realpath(home) != own.home


def _opened(tool: Tool, cwd: str) -> Iterator[str]:
    """The files with the database's name that a call may read."""
    for path in tool.paths or ():
        if path.endswith(_DATABASE):
            yield posixpath.join(cwd, path)
    for command in script_of(tool).commands:
        for word in command.words[1:]:
            if word.endswith(_DATABASE) and command.program not in _OPENS_NOTHING:
                yield posixpath.join(cwd, command.folder or "$PWD", word.removeprefix("file:"))


def _is_our_database(path: str, own: ProtectedPaths) -> bool:
    if posixpath.basename(path) not in _DATABASE:
        return False
    return not _is_literal(path) or posixpath.dirname(os.path.realpath(path)) == own.home


def _is_literal(path: str) -> bool:
    return path.startswith("/") and not {*"$`~*\0"} & {*path}
