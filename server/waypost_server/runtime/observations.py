"""Sums up a finished call: what it was, how it ended, and whether it may have changed anything."""

import re
from typing import Literal, NamedTuple

from waypost_protocol.tools import Tool, ToolStatus
from waypost_server.runtime import call_output
from waypost_server.runtime.call_identity import (
    call_identity,
    digest,
    essential_commands,
    script_of,
)
from waypost_server.runtime.command_kinds import CommandKind, kind_of
from waypost_server.runtime.command_results import read_command_results
from waypost_server.runtime.finished_call import CommandResult, does_work
from waypost_server.shell.commands import Script, SimpleCommand

CallKind = CommandKind | Literal["edits"]

_STRONGEST_FIRST: tuple[CommandKind, ...] = ("changes", "checks", "watches", "reads")
_BY_KIND: dict[str, CallKind] = {"read": "reads", "edit": "edits", "poll": "watches"}
# With these, exit status 1 is an answer: no match, or a difference.
_EXIT_1_IS_AN_ANSWER = frozenset(
    {"grep", "egrep", "fgrep", "rg", "pgrep", "diff", "cmp", "test", "which"}
)
_LOG_SUFFIXES = (".log", ".out", ".output")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?|\.\d+)([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_WAIT_FIELDS = ("yield_time_ms", "timeout_ms", "timeoutMs", "timeout", "wait")


class Observation(NamedTuple):
    call: str
    """Its identity."""
    outcome: str
    """Its tool, target and the shape of its result. Edits of one file share a target."""
    kind: CallKind
    failed: bool
    may_change: bool
    slept: float
    """Seconds that it certainly took."""
    waited: float
    """Seconds that it asked to wait, which a poll cuts short when there is news."""
    status_hidden: bool
    """Its exit status may not be that of the command that matters, as after a pipe."""
    results: list[CommandResult]
    """How its tests, build, commit and push went."""
    fully_read: bool
    """Its output states the result of all that it did, apart from looking and staging."""


def observe(
    tool: Tool, status: ToolStatus, exit_code: int | None, output: str, cwd: str
) -> Observation:
    script = script_of(tool)
    essential = essential_commands(script)
    kind = _call_kind(tool, script, essential)
    call = call_identity(tool, cwd)
    results = read_command_results(tool.command or "", status, exit_code, output)
    fully_read = _is_fully_read(essential, results)
    if any(result.outcome == "failed" for result in results):
        failed = True
    elif fully_read and status != "error" and not exit_code:
        failed = False  # whatever errors the passing tests logged
    else:
        failed = _has_failed(tool, script, kind, status, exit_code, output)
    target = (tool.name, tool.paths) if kind == "edits" else call
    if failed:
        result: object = (
            status == "timeout",
            call_output.masked_hash(output),
            not output and exit_code,
        )
    else:
        content = (
            call_output.content_hash(output) if kind == "reads" else call_output.masked_hash(output)
        )
        # Searching one output for three things is three questions, even if none is found.
        result = (content, [command.words for command in script.commands if command.piped])
    slept = _seconds_slept(essential, kind)
    return Observation(
        call,
        digest(target, failed, result),
        kind,
        failed,
        # A command that fails may have done half its work; a rejected edit has done none.
        may_change=kind == "changes" or (kind == "edits" and status != "error"),
        slept=slept,
        waited=slept or _poll_seconds(tool),
        status_hidden=tool.kind == "shell" and _hides_status(script, only_reads=False),
        results=results,
        fully_read=fully_read,
    )


def only_sleeps(tool: Tool) -> bool:
    programs = {command.program for command in script_of(tool).commands}
    return "sleep" in programs and programs <= {"sleep", "cd", "echo"}


def _call_kind(tool: Tool, script: Script, essential: list[SimpleCommand]) -> CallKind:
    kind = _BY_KIND.get(tool.kind, "changes")
    targets = tool.paths or []
    if tool.kind == "shell" and script.complete:
        found = {"reads", *map(kind_of, essential)}
        if "checks" in found:
            found = {kind_of(command) for command in essential if command.program != "tee"}
        kind = next(each for each in _STRONGEST_FIRST if each in found)
        targets = [command.words[-1] for command in essential if command.words]
    if kind == "reads" and any(target.endswith(_LOG_SUFFIXES) for target in targets):
        return "watches"
    return kind


def _is_fully_read(essential: list[SimpleCommand], results: list[CommandResult]) -> bool:
    stated = [result.command for result in results if result.line]
    return bool(stated) and all(
        command in stated or command.words[:2] == ("git", "add") or not does_work(command)
        for command in essential
    )


def _has_failed(
    tool: Tool,
    script: Script,
    kind: CallKind,
    status: ToolStatus,
    exit_code: int | None,
    output: str,
) -> bool:
    only_reads = kind in ("reads", "watches")
    if status == "timeout":
        return kind != "watches"
    if status == "error" or exit_code:
        answered = script.commands and script.commands[-1].program in _EXIT_1_IS_AN_ANSWER
        if not answered or exit_code not in (None, 1):
            return True
    elif status == "ok" and (tool.kind != "shell" or not _hides_status(script, only_reads)):
        return False
    return (
        call_output.shows_shell_error(output) if only_reads else call_output.shows_failure(output)
    )


def _hides_status(script: Script, only_reads: bool) -> bool:
    # The `cat` in `git commit -m "$(cat notes)"` casts no doubt on the commit.
    return not script.complete or any(
        not command.status_reaches_caller
        and (only_reads or kind_of(command) in ("checks", "changes"))
        for command in script.commands
    )


def _seconds_slept(commands: list[SimpleCommand], kind: CallKind) -> float:
    # A sleep after starting a server is part of an attempt, and no wait between two of them.
    if kind != "watches" and commands and commands[0].program != "sleep":
        return 0
    durations = (
        _DURATION.fullmatch(word)
        for command in commands
        if command.program == "sleep"
        for word in command.words[1:]
    )
    # `sleep $DELAY` is given the benefit of the doubt.
    return sum(float(found[1]) * _SECONDS[found[2]] if found else 60 for found in durations)


def _poll_seconds(tool: Tool) -> float:
    if tool.kind != "poll" or not isinstance(tool.input, dict) or tool.input.get("block") is False:
        return 0
    for key in _WAIT_FIELDS:
        value = tool.input.get(key)
        if isinstance(value, int | float) and 0 < value < 1e9:
            # Harnesses disagree on the unit of a bare `timeout`.
            return value / 1000 if key.lower().endswith("ms") or value >= 1000 else value
    return 0
