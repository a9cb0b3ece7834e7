"""Describes the edit of a file in a way that its other lines do not affect. Pure.

A diff will not do. Its line numbers and context move when the target branch changes the same file,
and without them a skip above one test looks like a skip above any other. So each line is known by
its text and by the lines that it is indented under, and an edit is the lines that came and went.
"""

import codecs
import hashlib
import re
from collections import Counter
from typing import NamedTuple

_DECORATORS = (b"@", b"#[")
_CONTINUATIONS = (b")", b"]", b"}", b"{")
# Their order does not matter. That of other blocks does: an `if` may return before an assertion.
_DEFINITION = re.compile(
    rb"(?:(?:export|default|async|pub(?:\(\w+\))?)\s+)*"
    rb"(?:(?:def|class|func|fn|fun|function|mod|module|impl|public|protected|private|static|void)\s"
    rb"|(?:describe|context|suite|it|test)(?:\.\w+)*[( ](?!=))"
)


class _Line(NamedTuple):
    number: int
    indent: int
    text: bytes


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def edit_digest(before: bytes | None, after: bytes | None) -> str:
    old, new = _statements(before or b""), _statements(after or b"")
    removed, added = sorted((old - new).items()), sorted((new - old).items())
    return digest(before is None, after is None, removed, added)


def line_keys(content: bytes) -> dict[int, str]:
    """Returns, by line number, a digest of the line and of the lines that enclose it."""
    return _keys(_lines(content))


def _statements(content: bytes) -> Counter[tuple[str, bytes]]:
    """Counts the lines, each statement with the one before it, so that moving one is an edit."""
    lines = _lines(content)
    keys, counts = _keys(lines), Counter[tuple[str, bytes]]()
    for n, line in enumerate(lines):
        opens_block = n + 1 < len(lines) and lines[n + 1].indent > line.indent
        defines = opens_block and _DEFINITION.match(line.text)
        stands_alone = n == 0 or defines or line.text.startswith(_DECORATORS)
        counts[keys[line.number], b"" if stands_alone else lines[n - 1].text] += 1
    return counts


def _lines(content: bytes) -> list[_Line]:
    """Returns the lines that are not blank. A decorator's text ends with what it decorates."""
    rows = [row.rstrip() for row in content.removeprefix(codecs.BOM_UTF8).split(b"\n")]
    lines, decorated = [], dict[int, bytes]()
    for number, row in reversed(list(enumerate(rows, 1))):
        if text := row.lstrip():
            indent = len(row) - len(text)
            if text.startswith(_DECORATORS):
                text += b"\n" + decorated.get(indent, b"")
            elif not text.startswith((*_CONTINUATIONS, b"#", b"//")):
                decorated[indent] = text
            lines.append(_Line(number, indent, text))
    return lines[::-1]


def _keys(lines: list[_Line]) -> dict[int, str]:
    keys, enclosing = {}, [(-1, "")]
    for number, indent, text in lines:
        # What follows `):` or `} else {` still belongs to the line that opened the bracket.
        continues = text.startswith(_CONTINUATIONS)
        while enclosing[-1][0] >= indent + continues:
            enclosing.pop()
        keys[number] = digest(enclosing[-1][1], indent, text)
        if not continues:
            enclosing.append((indent, keys[number]))
    return keys
