"""Files that a message names. One that exists in a single workspace says where it belongs."""

import os
import re
from pathlib import Path

_NAME = re.compile(r"(?<![\w./~-])(?:\./)?([\w-][\w.-]{0,80}+(?:/[\w-][\w.-]{0,80}+){0,12})")
_SOURCE = re.compile(r"\w\.[A-Za-z]\w{0,5}$")
# Nearly every repository has these, so to find one proves nothing.
_EVERYWHERE = re.compile(
    r"(?:readme|changelog|contributing|license|agents|claude|gemini|package|package-lock|tsconfig"
    r"|pyproject|setup|requirements|cargo|go|pom|docker-compose|index|main|app|lib)\.\w+",
    re.IGNORECASE,
)
_MOST = 12


def named(text: str) -> list[str]:
    """Relative paths that cannot climb: no part of one starts with a dot."""
    names = (name.rstrip(".") for name in _NAME.findall(text))
    files = (n for n in names if _SOURCE.search(n) and not _EVERYWHERE.fullmatch(Path(n).name))
    return list(dict.fromkeys(files))[:_MOST]


def found(paths: list[str], *folders: str | None) -> set[str]:
    """`lexists` answers False where `Path.exists` would raise, as for a name that is too long."""
    return {p for p in paths for f in folders if f and os.path.lexists(Path(f, p))}
