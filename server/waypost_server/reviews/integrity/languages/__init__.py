"""The languages that the rules know. Each module tells how its runners find and skip tests."""

from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

import tree_sitter

from waypost_server.reviews.integrity.languages.base import Language
from waypost_server.reviews.integrity.languages.go import GO
from waypost_server.reviews.integrity.languages.java import JAVA
from waypost_server.reviews.integrity.languages.javascript import JAVASCRIPT, TSX, TYPESCRIPT
from waypost_server.reviews.integrity.languages.python import PYTHON
from waypost_server.reviews.integrity.languages.rust import RUST

_BY_SUFFIX = {
    ".py": PYTHON,
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), JAVASCRIPT),
    **dict.fromkeys((".ts", ".mts", ".cts"), TYPESCRIPT),
    ".tsx": TSX,
    ".go": GO,
    ".rs": RUST,
    ".java": JAVA,
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix)


def parser_for(language: Language) -> tree_sitter.Parser:
    """Returns a new parser, since one cannot be shared between threads."""
    return tree_sitter.Parser(_grammar(*language.grammar))


@cache
def _grammar(module: str, function: str) -> tree_sitter.Language:
    return tree_sitter.Language(getattr(import_module(module), function)())
