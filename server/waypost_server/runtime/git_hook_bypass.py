"""Stops an agent that a git hook has refused from trying again with the hooks off."""

import re

from waypost_protocol.tools import Tool
from waypost_server.runtime.call_identity import script_of
from waypost_server.runtime.contracts import Veto
from waypost_server.runtime.finished_call import CommandResult
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import normalise

_VERBS_WITH_HOOKS = ("commit", "push")
_SKIPPING_SETTING = re.compile(r"HUSKY=0|LEFTHOOK=0|SKIP=.+|core\.hookspath=.*", re.IGNORECASE)
_SHORT_FLAG = re.compile(r"-[aqsv]*n[aqsvm]*")
_PERMITS = re.compile(r"no-verify|(?:skip|bypass|ignore|without)\b.{0,30}\bhooks?\b", re.IGNORECASE)


def stopped_commands(before: list[str], results: list[CommandResult]) -> list[str]:
    """Returns the git commands that a hook stopped when they last ran, after a call's results."""
    tried = {result.work: result for result in results if result.work in _VERBS_WITH_HOOKS}
    ran = {verb for verb, result in tried.items() if result.cause != "earlierCommand"}
    return sorted({*before} - ran | {verb for verb in ran if tried[verb].cause == "hook"})


def prompt_permits_bypass(prompt: str) -> bool:
    """Whether the person's prompt allows skipping hooks."""
    return bool(_PERMITS.search(prompt, 0, 20_000))


def hook_bypass_veto(tool: Tool, stopped: list[str]) -> Veto | None:
    for command in script_of(tool).commands if stopped else ():
        if (verb := _hooked_verb(command)) in stopped and skips_hooks(command, verb):
            return Veto(
                "hookBypass",
                f"The last `git {verb}` failed, and this one would skip its hooks. "
                "Mend what they report, or ask the user whether to skip them.",
            )
    return None


def _hooked_verb(command: SimpleCommand) -> str:
    words = normalise(command.words) if command.program == "git" else ()
    return words[1] if words[1:] and words[1] in _VERBS_WITH_HOOKS else ""


def skips_hooks(command: SimpleCommand, verb: str) -> bool:
    at = command.words.index(verb)
    options = [
        word
        for before, word in zip(command.words[at:], command.words[at + 1 :], strict=False)
        if before not in ("-m", "-am", "--message")
    ]
    return (
        "--no-verify" in options
        or (verb == "commit" and any(map(_SHORT_FLAG.fullmatch, options)))
        or any(map(_SKIPPING_SETTING.fullmatch, (*command.assignments, *command.words[:at])))
    )
