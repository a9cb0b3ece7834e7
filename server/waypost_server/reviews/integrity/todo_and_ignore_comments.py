"""Finds new TODO comments, and comments that silence a linter or a type checker."""

import re
from collections.abc import Iterator

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.parsed_change import Candidate, ParsedChange
from waypost_server.reviews.integrity.parsed_file import ParsedFile

_TODO = re.compile(r"\b(?:TODO|FIXME|XXX)\b")
_SUPPRESSION = re.compile(
    r"type: *ignore|\bnoqa\b|@ts-(?:ignore|expect-error|nocheck)|eslint-disable|nolint"
    r"|mypy: *ignore-errors|pragma: *no cover"
)
_WHOLE_FILE = {
    "mypy": re.compile(r"# *mypy: *ignore-errors"),
    "ruff": re.compile(r"# *(?:ruff|flake8): *noqa\s*$"),
    "flake8": re.compile(r"# *flake8: *noqa\s*$"),
    "tsc": re.compile(r"// *@ts-nocheck"),
    "eslint": re.compile(r"/\* *eslint-disable *\*/"),
}


def find_comments(change_set: ParsedChange) -> Iterator[Finding]:
    commands = " ".join(change_set.commands)
    whole_file = [pattern for tool, pattern in _WHOLE_FILE.items() if tool in commands]

    def signs(file: ParsedFile) -> Iterator[Candidate]:
        for comment in file.comments:
            words = " ".join(re.findall(r"\w+", comment.text))
            if _TODO.search(comment.text):
                message = "A new TODO comment: finish that work if the task includes it."
                yield Candidate("todoComment", False, comment.line, message, words)
            if _SUPPRESSION.search(comment.text):
                blocking = any(pattern.match(comment.text) for pattern in whole_file)
                message = "This comment silences a checker; fix what it reports if you can."
                yield Candidate("checkSilenced", blocking, comment.line, message, words)

    return change_set.new_findings(signs, "source")
