"""An agent that starts an agent's CLI, whose hook would report its words as the person's.

This catches a shortcut. It is no sandbox between processes of one user.
"""

from waypost_protocol.tools import Tool
from waypost_server.runtime.matching import script_of
from waypost_server.sessions import message_intent

REASON = "Only the user approves or controls a task, also through an agent's CLI. Ask them."

_CLIS = frozenset({"claude", "codex", "gemini", "opencode", "cursor-agent", "dsh"})
_SPEAKERS = _CLIS | {"echo", "printf"}


def speaks_for_the_person(tool: Tool) -> bool:
    commands = script_of(tool).commands
    if not any(command.program in _CLIS for command in commands):
        return False
    words = (word for each in commands if each.program in _SPEAKERS for word in each.words[1:])
    said = (word.removeprefix("--prompt=") for word in words)
    return any(message_intent.command_in(text) or message_intent.approves(text) for text in said)
