"""Which calls a contract is about."""

from collections.abc import Iterator
from typing import Any

import re2  # type: ignore[import-untyped]

from waypost_protocol.errors import Refusal
from waypost_protocol.tools import Match, Tool
from waypost_server.runtime.call_identity import call_identity, command_identity, script_of
from waypost_server.shell import commands as shell
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import Words, normalise

# Each identity looks back over the commands before it, so their number needs a bound.
_MAX_IDENTITIES = 64


class Matcher:
    """A contract's `match`, checked once so that applying it can neither fail nor stall."""

    def __init__(self, match: Match) -> None:
        if not (match.tool or match.command or match.pattern):
            raise Refusal("invalidParams", "The match is empty. Give a tool, command or pattern.")
        self._tool = match.tool.casefold() if match.tool else None
        self._words = _wanted_words(match.command) if match.command else None
        self._pattern = _compile_pattern(match.pattern) if match.pattern else None

    def matches(self, tool: Tool) -> bool:
        if self._is_about_commands(tool):
            return bool(self.commands(tool))
        return self._matches_tool(tool) and (
            not self._pattern or any(map(self._matches_pattern, _input_strings(tool)))
        )

    def commands(self, tool: Tool) -> list[SimpleCommand]:
        """Returns the simple commands that match. Text that cannot be read has none."""
        if not self._matches_tool(tool):
            return []
        commands = script_of(tool).commands
        return [
            command
            for command in commands
            if command.words
            and (self._words is None or _starts_with(command, self._words))
            and (self._pattern is None or any(map(self._matches_pattern, _spellings(command))))
        ]

    def identities(self, tool: Tool, cwd: str = ".") -> list[str]:
        """Returns the identity of each simple command that matches, or else of the call."""
        if self._is_about_commands(tool):
            matched = self.commands(tool)[:_MAX_IDENTITIES]
            return [command_identity(tool, command, cwd) for command in matched]
        return [call_identity(tool, cwd)] if self.matches(tool) else []

    def _is_about_commands(self, tool: Tool) -> bool:
        return bool(self._words or (self._pattern and tool.command is not None))

    def _matches_tool(self, tool: Tool) -> bool:
        return self._tool in (None, tool.name.casefold(), tool.kind)

    def _matches_pattern(self, text: str) -> bool:
        return bool(self._pattern and self._pattern.search(text.encode(errors="replace")))


def _wanted_words(text: str) -> Words:
    script = shell.parse(text)
    if not script.complete or len(script.commands) != 1 or not script.commands[0].words:
        raise Refusal(
            "invalidParams",
            f"match.command {text[:80]!r} is not one simple command. "
            "Give the words that it starts with, such as 'git push'.",
        )
    command = script.commands[0]
    return command.wrappers[0] if command.wrappers else command.words


def _compile_pattern(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0]
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        raise Refusal(
            "invalidParams",
            f"match.pattern is not a valid expression ({cause[:200]}). "
            "Use RE2 syntax, which has no lookaround and no backreferences.",
        ) from None


def _starts_with(command: SimpleCommand, wanted: Words) -> bool:
    name, arguments = wanted[0].removeprefix("./"), wanted[1:]
    for words in (*command.wrappers, command.words):
        path = shell.resolve(command.folder, words[0]) or words[0]
        if f"/{path}".endswith(f"/{name}") and arguments in (
            words[1 : len(wanted)],
            normalise(words)[1 : len(wanted)],
        ):
            return True
    return False


def _spellings(command: SimpleCommand) -> set[str]:
    redirects = "".join(f" > {path}" for path in command.redirects)
    forms = {command.words, normalise(command.words)}
    # An inline script is a wrapper's argument, and its commands are matched on their own.
    forms.update(words for words in command.wrappers if words[-1] == command.words[-1])
    return {" ".join(words) + tail for words in forms for tail in {"", redirects}}


def _input_strings(tool: Tool) -> Iterator[str]:
    yield from tool.paths or ()
    pending = [tool.input]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)
