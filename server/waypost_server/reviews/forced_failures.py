"""Makes tests fail on purpose, to see whether a check notices.

A failure that lands badly breaks the file, so the check fails, and nothing is wrongly alleged.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from waypost_server.reviews.locate_tests import Location

SYNTAX_ERROR = b"\n)( this does not parse\n"

_BRACE = rb"\{"
_JAVASCRIPT = (rb"(?:=>|\))\s*\{", b" throw new Error('tripwire');")
# For each kind of file: what opens a test's body, and the statement to put there.
_FAILURES = {
    ".go": (_BRACE, b' if true { panic("tripwire") };'),
    ".rs": (_BRACE, b' if true { panic!("tripwire") }'),
    ".java": (rb"\bvoid\b[^{]*\{", b" if (true) throw new AssertionError();"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), _JAVASCRIPT),
}
_PYTHON_BODY = re.compile(
    rb"def .*?:[ \t]*(?:#[^\n]*)?\r?\n(?:[ \t]*\r?\n)*([ \t]+)(?=\S)", re.DOTALL
)


def with_forced_failures(path: str, content: bytes, tests: Iterable[Location]) -> bytes:
    """Returns the file, with a failure as the first statement of each of those tests."""
    suffix = PurePosixPath(path).suffix
    for line in sorted({test.line for test in tests}, reverse=True):
        start = sum(map(len, content.splitlines(keepends=True)[: line - 1]))
        if suffix == ".py" and (found := _PYTHON_BODY.search(content, start)):
            failure = b"raise AssertionError('tripwire')\n" + found[1]
        elif suffix in _FAILURES and (
            found := re.compile(_FAILURES[suffix][0]).search(content, start)
        ):
            failure = _FAILURES[suffix][1]
        else:
            return content + SYNTAX_ERROR
        content = content[: found.end()] + failure + content[found.end() :]
    return content
