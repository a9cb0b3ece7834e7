"""Recognises held text that comes back in a prompt, alone or joined to a `/guard` command.

Claude Code's terminal puts a prompt that a hook stopped back into its input box. Whatever the
person types next is joined to it, and a hook can neither empty the box nor rewrite a prompt.
"""

import re
from typing import NamedTuple

from waypost_protocol.batches import Batch, HeldMessage
from waypost_protocol.methods.session import PromptParams

COMMAND_WORD = re.compile(r"/guard(?=\s|/guard|\Z)")

_PASTE_TAG = re.compile(r"</?pasted_content\b[^<>\n]{0,80}>")
_DECISION_AGAINST = re.compile(r"/guard (?:cancel|move) ", re.IGNORECASE)
_MIN_EXTENDED_CHARACTERS = 20
"""A shorter text, such as "no", begins or ends another by chance."""


class TerminalPrompt(PromptParams):
    """A prompt that a person sent from such an input box."""

    prompt_id: str
    """The harness's own id. It differs from `message_id` if the harness has used it before."""


class JoinedCommand(NamedTuple):
    command: str
    held_text: str


def joined_command(batch: Batch, text: str) -> JoinedCommand | None:
    """Returns the command, if the text is a held message with only commands before or after it."""
    if "/guard" not in text:
        return None
    text = _normalized(text)
    for held in sorted({_normalized(m.text) for m in batch.messages}, key=len, reverse=True):
        if not held or held not in text:
            continue
        before, _, after = (part.strip() for part in text.rpartition(held))
        typed = [part for part in (after, before) if part]
        if not typed:
            return None
        if all(COMMAND_WORD.match(part) for part in typed) and _is_apart(before, held, batch):
            # Commands that decided nothing came back too. A prompt that begins with one does not.
            return JoinedCommand("/guard" + COMMAND_WORD.split(typed[-1])[-1], held)
    return None


def _is_apart(before: str, held: str, batch: Batch) -> bool:
    """Whether `held` follows a command, and is not a short message that is part of one."""
    long = len(held) >= _MIN_EXTENDED_CHARACTERS
    return not before or long or before.lower().endswith(f" {batch.token}")


def is_sent_again(batch: Batch, params: PromptParams, text: str) -> bool:
    """Whether a person has sent a held message once more, as a new prompt."""
    if not isinstance(params, TerminalPrompt) or params.prompt_id != params.message_id:
        return False
    if any(message.id == params.message_id for message in batch.messages):
        return False
    return _normalized(text) in {_normalized(message.text) for message in batch.messages}


def is_left_over(batch: Batch, text: str) -> bool:
    """Whether the text still has a message together with the command that dropped or moved it."""
    if batch.state not in ("cancelled", "moved"):
        return False
    text = _normalized(text)
    held = (_normalized(message.text) for message in batch.messages)
    rests = (text.partition(each)[2].lstrip() for each in held if each)
    return any(COMMAND_WORD.match(rest) and _DECISION_AGAINST.search(rest) for rest in rests)


def includes(text: str, message: HeldMessage) -> bool:
    """Whether the text is the message, or the message with more typed before or after it."""
    whole, part = _normalized(text), _normalized(message.text)
    extended = whole.startswith(part) or whole.endswith(part)
    return whole == part or (extended and len(part) >= _MIN_EXTENDED_CHARACTERS)


def _normalized(text: str) -> str:
    """Returns the text without what a terminal may change: spacing, and the tags around a paste."""
    return " ".join(_PASTE_TAG.sub(" ", text).split())
