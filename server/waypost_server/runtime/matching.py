"""Which calls a contract is about, and when two calls are the same call."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import re2  # type: ignore[import-untyped]

from waypost_protocol.errors import Refusal
from waypost_protocol.tools import Match, Tool
from waypost_server.runtime.access import access_of
from waypost_server.shell import commands as shell
from waypost_server.shell.commands import Script, SimpleCommand
from waypost_server.shell.programs import NEUTRAL_WRAPPERS, Words, plain, program_of

# Each identity looks back over the commands before it, so their number needs a bound.
_MAX_IDENTITIES = 64
_FOLDER_FIELDS = ("workdir", "cwd", "directory", "dir_path")
_INCIDENTAL_FIELDS = frozenset(
    {"timeout", "timeoutms", "timeoutseconds", "yieldtimems", "maxoutputtokens"}
    | {"explanation", "justification"}
)
# Options and variables that set how long a command waits or how much it says, and not what it does.
_PATIENCE = ("--timeout", "--max-time", "--connect-timeout")
_CHATTER = frozenset({"--verbose", "--quiet", "--silent", "--debug", "--progress", "--show-error"})
_SHORT_CHATTER = {"git": re.compile(r"-[vq]+"), "curl": re.compile(r"-[vsSi]+")}
_INCIDENTAL_VARIABLE = re.compile(
    r"(?:\w*_)?(?:TIMEOUT(?:_MS)?|DEBUG|TRACE|VERBOSE|LOG|LOG_LEVEL)="
)
_FILTERS = frozenset(
    {"head", "tail", "cat", "less", "grep", "egrep", "rg", "sed", "awk", "cut", "tr", "sort"}
    | {"uniq", "wc", "jq", "nl"}
)


class Matcher:
    """A contract's `match`, checked once so that applying it can neither fail nor stall."""

    def __init__(self, match: Match) -> None:
        if not (match.tool or match.command or match.pattern):
            raise Refusal("invalidParams", "The match is empty. Give a tool, command or pattern.")
        self._tool = match.tool.casefold() if match.tool else None
        self._words = _wanted_words(match.command) if match.command else None
        self._pattern = _compiled(match.pattern) if match.pattern else None

    def matches(self, tool: Tool) -> bool:
        if self._is_about_commands(tool):
            return bool(self.commands(tool))
        return self._fits(tool) and (not self._pattern or any(map(self._found, _texts(tool))))

    def commands(self, tool: Tool) -> list[SimpleCommand]:
        """The simple commands that match. Text that cannot be read has none."""
        if not self._fits(tool):
            return []
        commands = script_of(tool).commands
        return [
            command
            for command in commands
            if command.words
            and (self._words is None or _starts_with(command, self._words))
            and (self._pattern is None or any(map(self._found, _renderings(command))))
        ]

    def identities(self, tool: Tool, cwd: str = ".") -> list[str]:
        """The identity of each thing that matches: simple commands, or else the whole call."""
        if self._is_about_commands(tool):
            matched = self.commands(tool)[:_MAX_IDENTITIES]
            return [command_identity(tool, command, cwd) for command in matched]
        return [call_identity(tool, cwd)] if self.matches(tool) else []

    def _is_about_commands(self, tool: Tool) -> bool:
        return bool(self._words or (self._pattern and tool.command is not None))

    def _fits(self, tool: Tool) -> bool:
        return self._tool in (None, tool.name.casefold(), tool.kind)

    def _found(self, text: str) -> bool:
        return bool(self._pattern and self._pattern.search(text.encode(errors="replace")))


def script_of(tool: Tool) -> Script:
    return Script((), complete=False) if tool.command is None else shell.parse(tool.command)


def folder_of(tool: Tool, cwd: str = ".") -> str:
    """Where a shell call starts: some harnesses give that among the tool's arguments."""
    fields = tool.input if isinstance(tool.input, dict) else {}
    given = next((fields[key] for key in _FOLDER_FIELDS if isinstance(fields.get(key), str)), ".")
    return shell.resolve(cwd, given) or given


def call_identity(tool: Tool, cwd: str = ".") -> str:
    """The same for two calls that do the same, however they were timed, worded or trimmed.

    `sudo` and launchers such as `uv run` count, since adding one is a real attempt at a remedy.
    """
    if tool.command is None:
        return digest(tool.name, tool.paths, _essential_input(tool))
    script, start = script_of(tool), folder_of(tool, cwd)
    if not script.complete:
        return digest(start, tool.command.strip())
    commands = essential_commands(script)
    places = {folder: _place(folder, script, start) for folder in {c.folder for c in commands}}
    return digest(
        [(each.words, each.assignments, each.redirects, each.stdin) for each in commands],
        [(places[each.folder], _launchers(each)) for each in commands],
    )


def command_identity(tool: Tool, command: SimpleCommand, cwd: str = ".") -> str:
    """The same for two runs of one of a call's simple commands, whatever stands around them.

    What feeds it counts: its input, and the variables set before it. How it was launched and
    where its output went do not, since neither undoes a first run.
    """
    script = script_of(tool)
    commands = script.commands
    index = next((i for i, other in enumerate(commands) if other is command), None)
    before = commands[: commands.index(command) if index is None else index]
    feeders: list[object] = []
    piped = command.piped
    for feeder in reversed(before):
        if not piped:
            break
        feeders.append((feeder.words, feeder.stdin))
        piped = feeder.piped
    expands = "$" in f"{command.words}{command.assignments}{command.stdin}{feeders}"
    variables = [
        word
        for other in before
        if other.program == "export" or (expands and not other.words)
        for word in (*other.assignments, *other.words[1:])
    ]
    words, place = command.words, _place(command.folder, script, folder_of(tool, cwd))
    if command.program == "git" and words[1:2] == ("-C",) and len(words) > 2:
        words, place = ("git", *words[3:]), shell.resolve(place, words[2]) or words[2]
    program = command.program if not words or "bin/" in words[0] else words[0]
    return digest(
        place,
        shell.resolve(place, program) or program,
        _essential_arguments(command.program, words[1:]),
        sorted(
            {v for v in (*variables, *command.assignments) if not _INCIDENTAL_VARIABLE.match(v)}
        ),
        command.stdin,
        feeders,
    )


def essential_commands(script: Script) -> list[SimpleCommand]:
    """Without a `cd`, which shows in the others' folders, and what only trims or ends output."""
    kept: list[SimpleCommand] = []
    feeds_kept = False
    for command in reversed(script.commands):
        trims = command.piped and command.program in _FILTERS and not feeds_kept
        if trims and access_of(command) != "changes":
            continue
        reports = command.program == "echo" and "$?" in "".join(command.words)
        if (reports or command.program in ("cd", "true", ":")) and not command.redirects:
            feeds_kept = False
            continue
        kept.append(command)
        feeds_kept = command.piped
    return kept[::-1] or list(script.commands)


def digest(*parts: object) -> str:
    """A short fingerprint of JSON values, the same in every process."""
    return hashlib.blake2b(_to_json(_condensed(parts)).encode(), digest_size=8).hexdigest()


def _condensed(value: object) -> object:
    """Escaping a long text takes several times as long as hashing it."""
    if isinstance(value, str) and len(value) > _LONG_TEXT:
        return hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()
    if isinstance(value, dict) and len(value) <= _FEW:
        return {key: _condensed(each) for key, each in value.items()}
    if isinstance(value, list | tuple) and len(value) <= _FEW:
        return list(map(_condensed, value))
    return value


_LONG_TEXT, _FEW = 2**16, 50
_to_json = json.JSONEncoder(sort_keys=True, default=str).encode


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


def _compiled(pattern: str) -> Any:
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
            plain(words)[1 : len(wanted)],
        ):
            return True
    return False


def _renderings(command: SimpleCommand) -> set[str]:
    redirects = "".join(f" > {path}" for path in command.redirects)
    forms = {command.words, plain(command.words)}
    # An inline script is a wrapper's argument, and its commands are matched on their own.
    forms.update(words for words in command.wrappers if words[-1] == command.words[-1])
    return {" ".join(words) + tail for words in forms for tail in {"", redirects}}


def _texts(tool: Tool) -> Iterator[str]:
    yield from tool.paths or ()
    pending = [tool.input]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending.extend(value.values() if isinstance(value, dict) else value)


def _essential_input(tool: Tool) -> object:
    if not isinstance(tool.input, dict):
        return tool.input
    return {
        key: value
        for key, value in tool.input.items()
        if key.replace("_", "").lower() not in _INCIDENTAL_FIELDS
        # To a tool that files an issue, the description is the content.
        and (key != "description" or tool.kind == "other")
    }


def _place(folder: str | None, script: Script, start: str) -> str:
    if folder is None:
        # Where `cd $A` leads is unknown, but it is not taken for where `cd $B` does.
        moves = [each.words for each in script.commands if each.program in ("cd", "pushd")]
        return digest(start, moves)
    return shell.resolve(start, folder) or folder


def _launchers(command: SimpleCommand) -> list[Words]:
    layers = (*command.wrappers, command.words)
    return [
        outer[: max(1, len(outer) - len(inner))]
        for outer, inner in zip(command.wrappers, layers[1:], strict=True)
        if program_of(outer[0]) not in NEUTRAL_WRAPPERS
    ]


def _essential_arguments(program: str, arguments: Words) -> list[str]:
    valued = (*_PATIENCE, "-m") if program == "curl" else _PATIENCE
    short = _SHORT_CHATTER.get(program)
    return [
        word
        for before, word in zip(("", *arguments), arguments, strict=False)
        if before not in valued
        and word.partition("=")[0] not in valued
        and word not in _CHATTER
        and not (short and short.fullmatch(word))
    ]
