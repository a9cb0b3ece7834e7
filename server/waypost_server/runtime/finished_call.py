"""A shell call that has ended, and what its exit code and output can say of each command in it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from waypost_protocol.tools import ToolStatus
from waypost_server.runners import result_lines
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.runtime.command_purposes import Purpose, Work, purpose_of
from waypost_server.shell.commands import Script, SimpleCommand, parse
from waypost_server.shell.programs import normalise, operands

_MAX_UNCUT_CHARS = 9000
"""No harness cuts an output that is shorter."""
_LOG_FILE = re.compile(r"\.(?:log|out|output|txt)$|(?:^|/)logs?/")
_LOG_READERS = frozenset({"gh", "curl", "docker", "kubectl", "journalctl", "tmux"})
_CANNOT_FAIL = frozenset({"", "cd", "echo", "printf", "export", "set", "true", "sleep"})
_DISCARDS_OUTPUT = re.compile(r"(?<!2)> ?/dev/null")

Cause = Literal["", "hook", "nothingToCommit", "earlierCommand"]


class CommandResult(NamedTuple):
    work: Work
    command: SimpleCommand
    outcome: Literal["passed", "failed", "unknown"]
    line: str = ""
    """The line of output that says so. Empty where only the exit code does."""
    runner: str = ""
    """The test tool that printed the line."""
    cause: Cause = ""
    """Why a commit or a push failed. Tests that a hook ran have `hook` too."""


@dataclass(frozen=True)
class FinishedCall:
    text: str
    status: ToolStatus
    exit_code: int | None
    output: str

    @cached_property
    def script(self) -> Script:
        return parse(self.text)

    @cached_property
    def purposes(self) -> list[tuple[SimpleCommand, Purpose]]:
        return [(command, purpose_of(command)) for command in self.script.commands]

    @cached_property
    def lines(self) -> list[str]:
        return result_lines.plain_lines(self.output)

    @cached_property
    def check_lines(self) -> list[str]:
        """The lines that tests and builds may have printed: none, if an old log is among them."""
        written = {path for command in self.script.commands for path in written_logs(command)}
        for command in self.script.commands:
            if only_looks(command) and not command.piped and command.program != "echo":
                logs = set(filter(_LOG_FILE.search, operands(command.words[1:]))) - written
                if logs or command.program in _LOG_READERS:
                    return []
        return self.lines

    @property
    def has_error(self) -> bool:
        return self.status == "error" or bool(self.exit_code)

    def commands_for(self, *wanted: Purpose) -> list[SimpleCommand]:
        return [command for command, purpose in self.purposes if purpose in wanted]

    def after(self, command: SimpleCommand) -> tuple[SimpleCommand, ...]:
        commands = self.script.commands
        return commands[next(at for at, each in enumerate(commands) if each is command) + 1 :]

    def exited_ok(self, command: SimpleCommand) -> bool:
        """Whether the command certainly ran, and exited with 0."""
        certain = command.status_reaches_caller and command.joined_by != "||"
        return self.status == "ok" and not self.exit_code and certain

    def exited_with_error(self, command: SimpleCommand) -> bool:
        """Whether the call failed, and no other command can be the cause."""
        suspects = [
            each
            for each in self.script.commands
            if each.status_reaches_caller and each.program not in _CANNOT_FAIL
            if normalise(each.words)[:2] != ("git", "add")
        ]
        return self.has_error and suspects == [command]

    def shows_ending_of(self, command: SimpleCommand) -> bool:
        """Whether no filter, redirection or harness can have dropped the command's last lines."""
        for each in self.after(command):
            if not each.piped:
                break
            if each.program not in ("tail", "tee", "cat"):
                return False
        if command.redirects or _DISCARDS_OUTPUT.search(self.text) or not self.lines:
            return False
        in_background = self.status == "unknown" and "background" in self.lines[0]
        return len(self.output) <= _MAX_UNCUT_CHARS and not in_background


def only_looks(command: SimpleCommand) -> bool:
    return kind_of(command) in ("reads", "watches")


def does_work(command: SimpleCommand) -> bool:
    """Whether a failure in a call's output may be this command's."""
    return command.program not in (*_CANNOT_FAIL, "tee") and not only_looks(command)


def written_logs(command: SimpleCommand) -> tuple[str, ...]:
    return operands(command.words[1:]) if command.program == "tee" else command.redirects
