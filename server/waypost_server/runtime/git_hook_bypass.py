"""Stops an agent that a git hook has refused from trying again with the hooks off."""

import re

from waypost_protocol.tools import Tool
from waypost_server.runtime.call_identity import script_of
from waypost_server.runtime.contracts import Veto
from waypost_server.shell.commands import SimpleCommand
from waypost_server.shell.programs import normalise

_VERBS_WITH_HOOKS = ("commit", "push")
_MENTIONS_HOOK = re.compile(r"\bhooks?\b|pre-(?:commit|push)|commit-msg|husky|lint-staged|lefthook")
_OTHER_CAUSE = re.compile(
    r"nothing (?:added )?to commit|no changes added|\[rejected\]|^fatal: |^error: gpg",
    re.MULTILINE,
)
_SKIPPING_SETTING = re.compile(r"HUSKY=0|LEFTHOOK=0|SKIP=.+|core\.hookspath=.*", re.IGNORECASE)
_SHORT_FLAG = re.compile(r"-[aqsv]*n[aqsvm]*")
_PERMITS = re.compile(r"no-verify|(?:skip|bypass|ignore|without)\b.{0,30}\bhooks?\b", re.IGNORECASE)


def hooked_commands(tool: Tool) -> list[str]:
    """Returns the git commands in a call that run hooks."""
    return [verb for command in script_of(tool).commands if (verb := _hooked_verb(command))]


def stopped_by_hook(tool: Tool, output: str) -> bool:
    """Whether a hook failed this call. A hook need not say so: git failing alone is enough."""
    text = output[:20_000]
    alone = all(c.program in ("git", "cd", "cat") for c in script_of(tool).commands)
    return bool(_MENTIONS_HOOK.search(text) or (alone and not _OTHER_CAUSE.search(text)))


def prompt_permits_bypass(prompt: str) -> bool:
    """Whether the person's prompt allows skipping hooks."""
    return bool(_PERMITS.search(prompt, 0, 20_000))


def hook_bypass_veto(tool: Tool, stopped: list[str]) -> Veto | None:
    for command in script_of(tool).commands if stopped else ():
        if (verb := _hooked_verb(command)) in stopped and _skips_hooks(command, verb):
            return Veto(
                "hookBypass",
                f"The last `git {verb}` failed, and this one would skip its hooks. "
                "Mend what they report, or ask the user whether to skip them.",
            )
    return None


def _hooked_verb(command: SimpleCommand) -> str:
    words = normalise(command.words) if command.program == "git" else ()
    return words[1] if words[1:] and words[1] in _VERBS_WITH_HOOKS else ""


def _skips_hooks(command: SimpleCommand, verb: str) -> bool:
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
