"""Finds the tests and skips of go test."""

import re
from collections.abc import Iterator

from waypost_server.reviews.integrity.languages.base import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.syntax import Node

_COLLECTED = re.compile(r"(?:^|/)[^/_.][^/]*_test\.go$")
_TEST = re.compile(r"(?!TestMain$)(?:Test|Fuzz)(?![a-z]).*")
_CONSTRAINT = re.compile(r"//(?:go:build| \+build) (.*)")
_PLATFORM = re.compile(
    r"!|go1|linux|darwin|windows|unix|bsd|plan9|solaris|wasm|\bjs\b|amd64|arm|386|cgo|race"
)


def _find_tests(module: Module) -> Iterator[Declaration]:
    if not _COLLECTED.search(module.path):
        return
    # A tag of the project's own is off unless someone passes it.
    skips = [
        Skip(comment.line, "conditional" if _PLATFORM.search(tags[1]) else "outright")
        for comment in module.comments[:50]
        if (tags := _CONSTRAINT.match(comment.text))
    ]
    for function in module.root.walk("function"):
        if _TEST.fullmatch(function.text):
            yield Declaration(function.text, function.line, function, skips)


def _skip_call(module: Module, call: Node) -> list[Skip]:
    skips = re.fullmatch(r"(?:t|tt|tb|f|\w+\.T)\.Skip(?:f|Now)?", call.dotted_name)
    return [Skip(call.line, "outright")] if skips else []


GO = Language("go", ("tree_sitter_go", "language"), _find_tests, _skip_call)
