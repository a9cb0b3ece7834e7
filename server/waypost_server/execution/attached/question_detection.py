"""Tells whether a person's or an agent's message asks a question."""

import re

_MAX_CHARS_READ = 2000

_ASKS = re.compile(r"[?？؟](?:[*_)\"'”]*)(?:\s|$)")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_OPTION = re.compile(r"\s*(?:[-*•]|\(?\w[.)]|\*\*(?:Option )?\w[.):])\s*\S")
_ASKS_TO_CHOOSE = re.compile(
    r"\b(?:let me know|tell me) (?:which|whether|what|how)\b|\bplease (?:confirm|clarify|choose)\b",
    re.IGNORECASE,
)
_OPENING = r"(?:(?:btw|by the way|wait|also|and|so|ok|hey|quick question|please)[,: ]+)*"
_INQUIRY = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) you (?:please )?)?"
    r"(?:what|why|how|where|which|who|explain|describe|summari[sz]e|(?:tell|show|remind) me)\b"
    r"(?! (?:about|not|don't you)\b)",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) (?:you|we)|how about|why not|why don't you)\b",
    re.IGNORECASE,
)


def is_inquiry(text: str) -> bool:
    """Whether a person wants an answer. "Can you fix it?" wants work."""
    start = text.lstrip()[:_MAX_CHARS_READ]
    if _INQUIRY.match(start):
        return True
    return not _REQUEST.match(start) and bool(_ASKS.search(_CODE.sub("", start)))


def ends_in_question(text: str) -> bool:
    """Whether the text ends in a question, even one with options listed after it."""
    lines = _CODE.sub("", text[-_MAX_CHARS_READ:]).strip().splitlines()
    closing = []
    for line in reversed(lines):
        closing.append(line)
        if line.strip() and not _OPTION.match(line):
            break
    return any(_ASKS.search(line) or _ASKS_TO_CHOOSE.search(line) for line in closing)
