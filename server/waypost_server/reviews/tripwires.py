"""Tests that are made to fail on purpose. A check that still passes is not listening to them.

A wire that lands badly breaks the file, so the check fails, and nothing is wrongly alleged.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from waypost_server.reviews.failures import Place

GARBAGE = b"\n)( this does not parse\n"

_BRACE = rb"\{"
_SCRIPT = (rb"(?:=>|\))\s*\{", b" throw new Error('tripwire');")
_WIRES = {
    ".go": (_BRACE, b' if true { panic("tripwire") };'),
    ".rs": (_BRACE, b' if true { panic!("tripwire") }'),
    ".java": (rb"\bvoid\b[^{]*\{", b" if (true) throw new AssertionError();"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), _SCRIPT),
}
_PYTHON = re.compile(rb"def .*?:[ \t]*(?:#[^\n]*)?\r?\n(?:[ \t]*\r?\n)*([ \t]+)(?=\S)", re.DOTALL)


def wired(path: str, content: bytes, places: Iterable[Place]) -> bytes:
    """The file, with a failure as the first statement of each of those tests."""
    suffix = PurePosixPath(path).suffix
    for line in sorted({place.line for place in places}, reverse=True):
        start = sum(map(len, content.splitlines(keepends=True)[: line - 1]))
        if suffix == ".py" and (found := _PYTHON.search(content, start)):
            wire = b"raise AssertionError('tripwire')\n" + found[1]
        elif suffix in _WIRES and (found := re.compile(_WIRES[suffix][0]).search(content, start)):
            wire = _WIRES[suffix][1]
        else:
            return content + GARBAGE
        content = content[: found.end()] + wire + content[found.end() :]
    return content
