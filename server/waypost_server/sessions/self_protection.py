"""Keeps an agent from using Waypost's own commands and files with its user's authority.

These rules catch mistakes and shortcuts. They are no sandbox between processes of one user.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from waypost_protocol.home import HOME_VARIABLE, ROLE_VARIABLE
from waypost_protocol.tools import Tool
from waypost_server.config.loader import FILE_NAME
from waypost_server.runtime.call_identity import script_of
from waypost_server.runtime.contracts import Veto
from waypost_server.sessions.edit_scope import within
from waypost_server.sessions.override_comments import posts_override
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import Words, operands
from waypost_server.shell.unparsed import search_commands
from waypost_server.workspace.repository import Repository

# A shell has its user's role, so a command is open to an agent only if it is listed here. None
# of them decides for a person, or prints held text or its token.
_ALLOWED = """
    status, diff, history, review, report, output, verify, sessions, doctor, demo, mcp,
    daemon status, checkpoints, queue list, queue service, task start, task submit, task complete,
    task repair, session show, session log, session why, session contracts,
    guard status, guard handoff, guard evidence"""
_ALLOWED_COMMANDS = frozenset(tuple(command.split()) for command in _ALLOWED.split(","))
# With nothing after them, these print their help or the present setting.
_ALLOWED_BARE = frozenset(
    {("task",), ("step",), ("session",), ("guard",), ("queue",), ("daemon",), ("session", "mode")}
)
# With one of these, an allowed command decides for a person, or prints what is kept from agents.
_PERSONS_OPTIONS = frozenset({"--accept", "--hidden", "--reviewer-command"})
_ALLOWED_AS_AGENT = ("`waypost task plan`", "`waypost task create`", "`waypost task rework`")
_DATABASE_FILES = ("waypost.db", "waypost.db-wal")
_OPENS_NOTHING = frozenset({"ls", "stat", "du", "wc", "file", "test", "echo", "printf", "git"})


class ProtectedPaths(NamedTuple):
    """Waypost's own files."""

    home: str
    user_file: str


def self_protection_veto(
    own: ProtectedPaths, repository: Repository | None, cwd: str, tool: Tool, paths: Sequence[str]
) -> Veto | None:
    """Denies a call that runs the user's commands, opens the database or writes our `paths`."""
    for command, variables in _waypost_commands(_commands(tool)):
        if what := _forbidden_command(command, variables, own):
            instead = "Ask them."
            if what in _ALLOWED_AS_AGENT:
                instead = f"As an agent, put `{ROLE_VARIABLE}=agent` in front of it."
            return Veto("ownControls", f"{what} would act with the user's authority. {instead}")
    if posts_override(tool, cwd):
        reason = "A `/waypost accept` comment would count as the user's own override. Ask them."
        return Veto("ownControls", reason)
    if any(_is_our_database(path, own) for path in _database_paths(tool, cwd)):
        reason = "Waypost's database has what is kept from you, so only the user opens it."
        return Veto("ownControls", reason)
    roots = {cwd, *(map(str, (repository.root, repository.main)) if repository else ())}
    # The worktrees that Waypost makes lie in its home.
    root = str(repository.root) if repository else os.path.realpath(cwd) if paths else cwd
    for path in paths:
        configures = path == own.user_file or (
            posixpath.basename(path) == FILE_NAME and posixpath.dirname(path) in roots | {root}
        )
        in_worktree = within(path, root) and within(root, own.home) and root != own.home
        if configures or (within(path, own.home) and not in_worktree):
            what = "configuration" if configures else "state"
            return Veto("ownControls", f"{path} is Waypost's {what}, which only the user changes.")
    return None


def _commands(tool: Tool) -> Sequence[SimpleCommand]:
    """Returns a call's commands. A shell may run what does not parse, so ours are searched for."""
    script, text = script_of(tool), tool.command or ""
    if script.complete or "waypost" not in text:
        return script.commands
    return [*script.commands, *search_commands(text, "waypost(?:-hook)?")]


def _waypost_commands(
    commands: Sequence[SimpleCommand],
) -> Iterator[tuple[SimpleCommand, dict[str, str]]]:
    """Yields each of Waypost's commands, with the variables that the text itself sets for it."""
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


def _forbidden_command(
    command: SimpleCommand, variables: dict[str, str], own: ProtectedPaths
) -> str | None:
    if variables.get(ROLE_VARIABLE) == "agent" or _is_other_home(variables.get(HOME_VARIABLE), own):
        return None
    arguments = command.words[1:]
    if _is_allowed(arguments) if command.program == "waypost" else arguments == ("status",):
        return None
    options = sorted(_PERSONS_OPTIONS & _option_names(arguments))
    return f"`{' '.join((command.program, *operands(arguments)[:2], *options))[:80]}`"


def _is_allowed(arguments: Words) -> bool:
    verbs = operands(arguments)[:2]
    options = [word for word in arguments if word.startswith("-") and word != "--json"]
    return (
        not verbs
        # After another option, `-h` may be its value.
        or options[:1] in (["-h"], ["--help"])
        or (
            bool({verbs[:1], verbs} & _ALLOWED_COMMANDS)
            and not _PERSONS_OPTIONS & _option_names(options)
        )
        or (operands(arguments) in _ALLOWED_BARE and not options)
        or (verbs == ("session", "settle") and "--saw" in _option_names(options))
        or (verbs == ("clean",) and "--dry-run" in options)
    )


def _option_names(options: Sequence[str]) -> set[str]:
    return {option.partition("=")[0] for option in options}


def _is_other_home(home: str | None, own: ProtectedPaths) -> bool:
    """Whether it is evidently a home for a trial, and not the user's."""
    if not home or home.startswith("$(mktemp"):
        return bool(home)
    return _is_literal(home) and os.path.realpath(home) != own.home


def _database_paths(tool: Tool, cwd: str) -> Iterator[str]:
    """Yields the files with the database's name that a call may read."""
    for path in tool.paths or ():
        if path.endswith(_DATABASE_FILES):
            yield posixpath.join(cwd, path)
    for command in script_of(tool).commands:
        for word in command.words[1:]:
            if word.endswith(_DATABASE_FILES) and command.program not in _OPENS_NOTHING:
                yield posixpath.join(cwd, command.folder or "$PWD", word.removeprefix("file:"))


def _is_our_database(path: str, own: ProtectedPaths) -> bool:
    if posixpath.basename(path) not in _DATABASE_FILES:
        return False
    return not _is_literal(path) or posixpath.dirname(os.path.realpath(path)) == own.home


def _is_literal(path: str) -> bool:
    return path.startswith("/") and not {*"$`~*\0"} & {*path}
