"""A finished call, boiled down to what tells a loop from work."""

import re
from typing import Literal, NamedTuple

from waypost_protocol.tools import Tool, ToolStatus
from waypost_server.runtime import failures
from waypost_server.runtime.access import Access, access_of
from waypost_server.runtime.matching import call_identity, digest, essential_commands, script_of
from waypost_server.shell.commands import Script, SimpleCommand

Nature = Access | Literal["edits"]

_STRONGEST_FIRST: tuple[Access, ...] = ("changes", "checks", "watches", "reads")
_BY_KIND: dict[str, Nature] = {"read": "reads", "edit": "edits", "poll": "watches"}
# With these, exit status 1 is an answer: no match, or a difference.
_ANSWERING = frozenset({"grep", "egrep", "fgrep", "rg", "pgrep", "diff", "cmp", "test", "which"})
_LOGS = (".log", ".out", ".output")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?|\.\d+)([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_WAIT_FIELDS = ("yield_time_ms", "timeout_ms", "timeoutMs", "timeout", "wait")


class Observation(NamedTuple):
    call: str
    """Its identity."""
    outcome: str
    """Its tool, target and the shape of its result. Edits of one file share a target."""
    nature: Nature
    failed: bool
    may_change: bool
    slept: float
    """Seconds that it certainly took."""
    waited: float
    """Seconds that it asked to wait, which a poll cuts short when there is news."""
    status_hidden: bool
    """Its exit status may not be that of the command that matters, as after a pipe."""


def observe(
    tool: Tool, status: ToolStatus, exit_code: int | None, output: str, cwd: str
) -> Observation:
    script = script_of(tool)
    essential = essential_commands(script)
    nature = _nature(tool, script, essential)
    call = call_identity(tool, cwd)
    failed = _failed(tool, script, nature, status, exit_code, output)
    target = (tool.name, tool.paths) if nature == "edits" else call
    if failed:
        result: object = (status == "timeout", failures.shape(output), not output and exit_code)
    else:
        content = failures.fingerprint(output) if nature == "reads" else failures.shape(output)
        # Searching one output for three things is three questions, even if none is found.
        result = (content, [command.words for command in script.commands if command.piped])
    slept = _slept(essential, nature)
    return Observation(
        call,
        digest(target, failed, result),
        nature,
        failed,
        # A command that fails may have done half its work; a rejected edit has done none.
        may_change=nature == "changes" or (nature == "edits" and status != "error"),
        slept=slept,
        waited=slept or _poll_wait(tool),
        status_hidden=tool.kind == "shell" and _hides_status(script, looks=False),
    )


def only_sleeps(tool: Tool) -> bool:
    programs = {command.program for command in script_of(tool).commands}
    return "sleep" in programs and programs <= {"sleep", "cd", "echo"}


def _nature(tool: Tool, script: Script, essential: list[SimpleCommand]) -> Nature:
    nature = _BY_KIND.get(tool.kind, "changes")
    targets = tool.paths or []
    if tool.kind == "shell" and script.complete:
        found = {"reads", *map(access_of, essential)}
        if "checks" in found:
            found = {access_of(command) for command in essential if command.program != "tee"}
        nature = next(access for access in _STRONGEST_FIRST if access in found)
        targets = [command.words[-1] for command in essential if command.words]
    if nature == "reads" and any(target.endswith(_LOGS) for target in targets):
        return "watches"
    return nature


def _failed(
    tool: Tool,
    script: Script,
    nature: Nature,
    status: ToolStatus,
    exit_code: int | None,
    output: str,
) -> bool:
    looks = nature in ("reads", "watches")
    if status == "timeout":
        return nature != "watches"
    if status == "error" or exit_code:
        answered = script.commands and script.commands[-1].program in _ANSWERING
        if not answered or exit_code not in (None, 1):
            return True
    elif status == "ok" and (tool.kind != "shell" or not _hides_status(script, looks)):
        return False
    return failures.shows_complaint(output) if looks else failures.shows_failure(output)


def _hides_status(script: Script, looks: bool) -> bool:
    # The `cat` in `git commit -m "$(cat notes)"` casts no doubt on the commit.
    return not script.complete or any(
        not command.status_reaches_caller and (looks or access_of(command) in ("checks", "changes"))
        for command in script.commands
    )


def _slept(commands: list[SimpleCommand], nature: Nature) -> float:
    # A sleep after starting a server is part of an attempt, and no wait between two of them.
    if nature != "watches" and commands and commands[0].program != "sleep":
        return 0
    durations = (
        _DURATION.fullmatch(word)
        for command in commands
        if command.program == "sleep"
        for word in command.words[1:]
    )
    # `sleep $DELAY` is given the benefit of the doubt.
    return sum(float(found[1]) * _SECONDS[found[2]] if found else 60 for found in durations)


def _poll_wait(tool: Tool) -> float:
    if tool.kind != "poll" or not isinstance(tool.input, dict) or tool.input.get("block") is False:
        return 0
    for key in _WAIT_FIELDS:
        value = tool.input.get(key)
        if isinstance(value, int | float) and 0 < value < 1e9:
            # Harnesses disagree on the unit of a bare `timeout`.
            return value / 1000 if key.lower().endswith("ms") or value >= 1000 else value
    return 0
