"""Fills in the patterns for branch names and commit messages. Pure."""

import re
import unicodedata
from collections.abc import Mapping

MAX_SLUG_WORDS = 5
MAX_SLUG_CHARS = 40


def fill(pattern: str, values: Mapping[str, str]) -> str:
    """Replaces each `{name}` that has a value. `{{name}}` gives `{name}`; other braces are text."""
    names = "|".join(values)
    return re.sub(
        rf"\{{(\{{(?:{names})\}})\}}|\{{({names})\}}",
        lambda found: found[1] or values[found[2]],
        pattern,
    )


def slug_of(objective: str) -> str:
    letters = unicodedata.normalize("NFKD", objective[:200]).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", letters.lower())[:MAX_SLUG_WORDS]
    return "-".join(words)[:MAX_SLUG_CHARS].rstrip("-")
