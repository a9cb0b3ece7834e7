"""Makes tests fail on purpose, to see whether a check notices.

A failure that lands badly breaks the file, so the check fails, and nothing is wrongly alleged.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from waypost_server.reviews.locate_tests import Location

MARK = "tripwire"
"""What each of these failures says."""
SYNTAX_ERROR = b"\n)( this does not parse\n"

_BRACE = rb"\{"
_JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_THROW = b" throw new Error('tripwire');"
# A string, which is passed over, or else the start of a body: a block, or an arrow's expression.
_JAVASCRIPT_BODY = re.compile(
    rb"""(["'`])(?:\\.|(?!\1).)*\1|(?P<block>(?:=>|\))\s*\{)|(?P<arrow>=>)"""
)
# For each kind of file: what opens a test's body, and the statement to put there.
_FAILURES = {
    ".go": (_BRACE, b' if true { panic("tripwire") };'),
    ".rs": (_BRACE, b' if true { panic!("tripwire") }'),
    ".java": (rb"\bvoid\b[^{]*\{", b" if (true) throw new AssertionError();"),
}
_PYTHON_ONE_LINE = re.compile(rb"[ \t]*(?:async )?def \w+\([\w, ]*\)(?: -> \w+)?: *(?=[^\s#])")
_PYTHON_BODY = re.compile(
    rb"def .*?:[ \t]*(?:#[^\n]*)?\r?\n(?:[ \t]*\r?\n)*([ \t]+)(?=\S)", re.DOTALL
)


def with_forced_failures(path: str, content: bytes, tests: Iterable[Location]) -> bytes:
    """Returns the file, with a failure as the first statement of each of those tests."""
    suffix = PurePosixPath(path).suffix
    for line in sorted({test.line for test in tests}, reverse=True):
        start = sum(map(len, content.splitlines(keepends=True)[: line - 1]))
        if suffix == ".py" and (found := _PYTHON_ONE_LINE.match(content, start)):
            failure = b"raise AssertionError('tripwire'); "
        elif suffix in _JAVASCRIPT and (found := _javascript_body(content, start)):
            failure = _THROW if found["block"] else b" ((() => {%s })()) ? undefined :" % _THROW
        elif suffix == ".py" and (found := _PYTHON_BODY.search(content, start)):
            failure = b"raise AssertionError('tripwire')\n" + found[1]
        elif suffix in _FAILURES and (
            found := re.compile(_FAILURES[suffix][0]).search(content, start)
        ):
            failure = _FAILURES[suffix][1]
        else:
            return content + SYNTAX_ERROR
        content = content[: found.end()] + failure + content[found.end() :]
    return content


def _javascript_body(content: bytes, start: int) -> re.Match[bytes] | None:
    return next(
        (found for found in _JAVASCRIPT_BODY.finditer(content, start) if not found[1]), None
    )
