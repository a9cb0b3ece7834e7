"""Finds the comments and attributes that set how strictly a whole file is checked."""

import re

_LENIENT = re.compile(
    r"# *(?:(?:ruff|flake8): *noqa|mypy:|pyright: *(?!strict\b|ignore)"
    r"|pylint: *(?:disable *=|skip-file)"
    r"|type: *ignore|pragma: *exclude file)|(?://|/\*+) *(?:@ts-nocheck|(?:es|ox)lint-disable(?!-)"
    r"|eslint +[\w@/-]+ *:|biome-ignore-all|(?:istanbul|[cv]8) ignore file|lint:file-ignore"
    r"|CHECKSTYLE[: .]OFF)|#!\[(?:allow|expect)\(|@SuppressWarnings\(\W*(?:all|PMD|checkstyle)"
)
_STRICT = re.compile(r"// *@ts-check|# *pyright: *strict|#!\[(?:deny|forbid|warn)\(")
# These cover the lines up to their counterparts, and so the whole file only if there is none.
_OPENS = re.compile(r"(?:// *|/\*+ *)(?:[cv]8 ignore start|node:coverage disable)")
_CLOSES = re.compile(
    r"ignore stop|node:coverage enable|eslint-enable|pylint: *enable|CHECKSTYLE[: .]ON"
)
_GO_FILE = re.compile(r"(?m)^// ?nolint.*(?=\n(?://.*\n)*package )")


def lenient_pragmas(text: str) -> list[str]:
    """Returns the lines that turn checks off for all of the file."""
    is_closed = _CLOSES.search(text)
    lines = [line for line in text.split("\n") if _LENIENT.match(line) or _OPENS.match(line)]
    spans = re.compile(r"disable|OFF|start")
    whole = [line for line in lines if not (is_closed and spans.search(line)) and _is_whole(line)]
    return whole + _GO_FILE.findall(text[:5000])


def strict_pragmas(text: str) -> list[str]:
    return [line for line in text.split("\n") if _STRICT.match(line) and _is_whole(line)]


def _is_whole(line: str) -> bool:
    """Whether the line can go, or come, and leave the code around it as it is."""
    if line.startswith("/*"):
        return line.rstrip().endswith("*/")
    return not line.startswith(("#!", "@")) or line.count("(") == line.count(")")
