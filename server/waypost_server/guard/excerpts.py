"""Pieces of a user's or an agent's text that are safe to set among our own words."""

import re
from collections.abc import Callable, Sequence

Redact = Callable[[str], str]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LONGEST_SECRET = 20_000


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def headline(text: str, width: int = 72) -> str:
    line = printable(" ".join(text.lstrip()[: 4 * width].split()))
    if len(line) <= width:
        return line
    last_space = line.rfind(" ", width * 3 // 4, width)
    return f"{line[: last_space if last_space > 0 else width - 1]}…"


def listed(words: Sequence[str]) -> str:
    *first, last = (f"“{word}”" for word in words)
    return f"{', '.join(first)} and {last}" if first else last


def redacted_start(text: str, length: int, redact: Redact) -> str:
    """Redacts before it cuts, without reading all of a huge text."""
    reach = length + 2 * _LONGEST_SECRET
    if len(text) <= reach:
        return redact(text)[:length]
    # The first cut may have halved a secret, and masks may bring that half within `length`.
    return redact(text[:reach])[:-_LONGEST_SECRET][:length]
