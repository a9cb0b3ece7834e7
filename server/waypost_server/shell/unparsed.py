"""Finds one program's commands in shell text that is too long or too broken for the parser."""

from collections.abc import Iterator
from itertools import islice

import re2  # type: ignore[import-untyped]

from waypost_server.shell.commands import SimpleCommand, parse

_MAX_MENTIONS = 200
_OPENS_HEREDOC = re2.compile(rb"""(?m)^.*<<[ \t]*[\\"']?([A-Za-z_]\w*).*""")
_SHELL = re2.compile(rb"(?:^|[\s/;&|(])(?:ba|da|k|z)?sh\b")


def search_commands(text: str, program: str) -> Iterator[SimpleCommand]:
    """Yields the commands that start with `program`, a regular expression, parsing each alone."""
    # Where a command can begin: its variables, the program, and the plain words after it.
    mention = re2.compile(
        rb"(?m)(?:^|[;&|({]|\b(?:then|else|do)\b)[ \t]*"
        rb"((?:\w+=[^\s;&|]*[ \t]+)*(?:[\w.~/-]*/)?%b(?:[ \t]+[\w./=-]+)+)" % program.encode()
    )
    code = _without_heredocs(f"{text}\n".encode(errors="replace"))
    for found in islice(mention.finditer(code), _MAX_MENTIONS):
        yield from parse(found[1][:1000].decode(errors="replace")).commands


def _without_heredocs(text: bytes) -> bytes:
    """Removes the here-documents, which are not run unless a shell reads them."""
    kept, at = [], 0
    for line in islice(_OPENS_HEREDOC.finditer(text), _MAX_MENTIONS):
        if line.start() < at or _SHELL.search(line[0]):
            continue
        if (end := text.find(b"\n%b\n" % line[1], line.end())) < 0:
            break
        kept.append(text[at : line.end()])
        at = end
    return b"".join([*kept, text[at:]])
