"""When two calls are the same call, and the digest that says so."""

import hashlib
import json
import re

from waypost_protocol.tools import Tool
from waypost_server.runtime.command_kinds import kind_of
from waypost_server.shell import commands as shell
from waypost_server.shell.commands import Script, SimpleCommand
from waypost_server.shell.programs import NEUTRAL_WRAPPERS, Words, program_of

_MAX_UNHASHED_CHARS = 2**16
_MAX_SEARCHED_ITEMS = 50
_to_json = json.JSONEncoder(sort_keys=True, default=str).encode

_FOLDER_FIELDS = ("workdir", "cwd", "directory", "dir_path")
_INCIDENTAL_FIELDS = frozenset(
    {"timeout", "timeoutms", "timeoutseconds", "yieldtimems", "maxoutputtokens"}
    | {"explanation", "justification"}
)
# Options and variables that set how long a command waits or how much it says, and not what it does.
_TIMEOUT_OPTIONS = ("--timeout", "--max-time", "--connect-timeout")
_VERBOSITY_OPTIONS = frozenset(
    {"--verbose", "--quiet", "--silent", "--debug", "--progress", "--show-error"}
)
_SHORT_VERBOSITY_OPTIONS = {"git": re.compile(r"-[vq]+"), "curl": re.compile(r"-[vsSi]+")}
_INCIDENTAL_VARIABLE = re.compile(
    r"(?:\w*_)?(?:TIMEOUT(?:_MS)?|DEBUG|TRACE|VERBOSE|LOG|LOG_LEVEL)="
)
_OUTPUT_FILTERS = frozenset(
    {"head", "tail", "cat", "less", "grep", "egrep", "rg", "sed", "awk", "cut", "tr", "sort"}
    | {"uniq", "wc", "jq", "nl"}
)


def script_of(tool: Tool) -> Script:
    """Returns a shell call's parsed text. Any other call has no commands."""
    return Script((), complete=False) if tool.command is None else shell.parse(tool.command)


def folder_of(tool: Tool, cwd: str = ".") -> str:
    """Returns where a shell call starts. Some harnesses give that among the tool's arguments."""
    fields = tool.input if isinstance(tool.input, dict) else {}
    given = next((fields[key] for key in _FOLDER_FIELDS if isinstance(fields.get(key), str)), ".")
    return shell.resolve(cwd, given) or given


def call_identity(tool: Tool, cwd: str = ".") -> str:
    """Returns a digest that calls share if they do the same, however timed, worded or trimmed.

    `sudo` and launchers such as `uv run` count, since adding one is a real attempt at a remedy.
    """
    if tool.command is None:
        return digest(tool.name, tool.paths, _essential_input(tool))
    script, start = script_of(tool), folder_of(tool, cwd)
    if not script.complete:
        return digest(start, tool.command.strip())
    commands = essential_commands(script)
    places = {
        folder: _folder_identity(folder, script, start) for folder in {c.folder for c in commands}
    }
    return digest(
        [(each.words, each.assignments, each.redirects, each.stdin) for each in commands],
        [(places[each.folder], _launchers(each)) for each in commands],
    )


def command_identity(
    tool: Tool, command: SimpleCommand, cwd: str = ".", wrapper: Words = ()
) -> str:
    """Returns a digest of one of a call's simple commands, whatever stands around it.

    What feeds it counts: its input, and the variables set before it. How it was launched and
    where its output went do not, since neither undoes a first run. Given one of its wrappers,
    that is taken for the command.
    """
    script = script_of(tool)
    commands = script.commands
    index = next((i for i, other in enumerate(commands) if other is command), None)
    before = commands[: commands.index(command) if index is None else index]
    if wrapper:
        outer = tuple(each for each in command.assignments if each not in wrapper)
        command = command._replace(words=wrapper, assignments=outer)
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
    words, place = command.words, _folder_identity(command.folder, script, folder_of(tool, cwd))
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
    """Returns the commands without `cd`, and without those that only trim or end the output."""
    kept: list[SimpleCommand] = []
    feeds_kept = False
    for command in reversed(script.commands):
        trims = command.piped and command.program in _OUTPUT_FILTERS and not feeds_kept
        if trims and kind_of(command) != "changes":
            continue
        reports = command.program == "echo" and "$?" in "".join(command.words)
        if (reports or command.program in ("cd", "true", ":")) and not command.redirects:
            feeds_kept = False
            continue
        kept.append(command)
        feeds_kept = command.piped
    return kept[::-1] or list(script.commands)


def digest(*parts: object) -> str:
    """Returns a short fingerprint of JSON values, the same in every process."""
    return hashlib.blake2b(_to_json(_hash_long_texts(parts)).encode(), digest_size=8).hexdigest()


def _hash_long_texts(value: object) -> object:
    """Replaces each long text by its hash, which is several times quicker than escaping it."""
    if isinstance(value, str) and len(value) > _MAX_UNHASHED_CHARS:
        return hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()
    if isinstance(value, dict) and len(value) <= _MAX_SEARCHED_ITEMS:
        return {key: _hash_long_texts(each) for key, each in value.items()}
    if isinstance(value, list | tuple) and len(value) <= _MAX_SEARCHED_ITEMS:
        return list(map(_hash_long_texts, value))
    return value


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


def _folder_identity(folder: str | None, script: Script, start: str) -> str:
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
    valued = (*_TIMEOUT_OPTIONS, "-m") if program == "curl" else _TIMEOUT_OPTIONS
    short = _SHORT_VERBOSITY_OPTIONS.get(program)
    return [
        word
        for before, word in zip(("", *arguments), arguments, strict=False)
        if before not in valued
        and word.partition("=")[0] not in valued
        and word not in _VERBOSITY_OPTIONS
        and not (short and short.fullmatch(word))
    ]
