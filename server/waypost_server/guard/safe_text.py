"""Shortens and cleans a user's or an agent's text, so that it is safe to show among our own."""

import re
from collections.abc import Callable, Sequence

Redact = Callable[[str], str]

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MAX_SECRET_CHARACTERS = 20_000


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def safe_line(text: str, width: int = 72) -> str:
    """Returns the whole text as one printable line, cut to `width` at a space if one is near."""
    line = printable(" ".join(text.lstrip()[: 4 * width].split()))
    if len(line) <= width:
        return line
    last_space = line.rfind(" ", width * 3 // 4, width)
    return f"{line[: last_space if last_space > 0 else width - 1]}…"


def quoted_list(words: Sequence[str]) -> str:
    *first, last = (f"“{word}”" for word in words)
    return f"{', '.join(first)} and {last}" if first else last


def redacted_prefix(text: str, length: int, redact: Redact) -> str:
    """Returns the start of a text, redacted before it is cut, without reading all of a huge one."""
    read_length = length + 2 * _MAX_SECRET_CHARACTERS
    if len(text) <= read_length:
        return redact(text)[:length]
    # The first cut may have halved a secret, and masks may bring that half within `length`.
    return redact(text[:read_length])[:-_MAX_SECRET_CHARACTERS][:length]
