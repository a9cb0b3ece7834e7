"""Spells the terminal's commands as they are typed in the chat."""

import re

_COMMAND = re.compile(r"`waypost(?: task)? ([a-z]+)\b([^`\n]*)`")
_VERBS = "accept answer approve cancel pause rebase replan resume status tell"
_PLACEHOLDERS = {'--note "..."': "NOTE", '"..."': "TEXT"}


def in_chat(text: str, task_id: str) -> str:
    """Returns the text with each command that is about this task in its `/task` spelling."""

    def respell(found: re.Match[str]) -> str:
        verb, rest = found[1], found[2]
        if verb not in _VERBS.split() or task_id not in rest.split():
            return found[0]
        rest = re.sub(rf" (?:--task )?{task_id}\b", "", rest)
        for placeholder, word in _PLACEHOLDERS.items():
            rest = rest.replace(placeholder, word)
        return f"`/task {verb}{rest}`"

    return _COMMAND.sub(respell, text)
