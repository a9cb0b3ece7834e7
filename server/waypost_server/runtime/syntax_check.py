"""The built-in follow-up: finds a syntax error in a file just written, running none of its code.

A project may use a newer language than this Python knows, or a dialect, so a file is faulted only
where every parser that could be right rejects it.
"""

import ast
import importlib
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path

from tree_sitter import Language, Node, Parser

MAX_FILE_BYTES = 2**19

_TAKES_COMMENTS = re.compile(r"[tj]sconfig|\.vscode/|devcontainer|eslintrc|babelrc|deno\.json")
_TEMPLATE = re.compile(rb"\{%|<%|\{\{ ?[\w.]+ ?\}\}")


def find_syntax_error(path: Path) -> str | None:
    """Returns the first syntax error, with its line. None also for a file that cannot be judged."""
    check = CHECKS.get(path.suffix)
    try:
        if not check or not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return None
        source = path.read_bytes()
        return None if _TEMPLATE.search(source) else check(source, path)
    except (OSError, ValueError, RecursionError, MemoryError):
        return None


def _python_error(source: bytes, _: Path) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except SyntaxError as error:
        # The grammar forgives indentation, whose rules no version has changed.
        if isinstance(error, IndentationError) or _parse("python", "language", source).has_error:
            return f"line {error.lineno}: {error.msg}"
    return None


def _javascript_error(source: bytes, _: Path) -> str | None:
    node = _parse("javascript", "language", source)
    if not node.has_error or b"@flow" in source[:2000]:
        return None
    if not _parse("typescript", "language_tsx", source).has_error:
        return None
    while not node.is_error and (inner := next((c for c in node.children if c.has_error), None)):
        node = inner
    what = f"`{node.type}` is missing" if node.is_missing else "invalid syntax"
    return f"line {node.start_point[0] + 1}: {what}"


def _json_error(source: bytes, path: Path) -> str | None:
    try:
        json.loads(source)
    except json.JSONDecodeError as error:
        commented = error.doc[error.pos : error.pos + 2] in ("//", "/*")
        if not (commented or _TAKES_COMMENTS.search(str(path))) or path.name == "package.json":
            return f"line {error.lineno}: {error.msg}"
    return None


def _toml_error(source: bytes, _: Path) -> str | None:
    try:
        tomllib.loads(source.decode("utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        return str(error)
    return None


CHECKS: dict[str, Callable[[bytes, Path], str | None]] = {
    ".py": _python_error,
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), _javascript_error),
    ".json": _json_error,
    ".toml": _toml_error,
}


def _parse(package: str, name: str, source: bytes) -> Node:
    return Parser(_language(package, name)).parse(source).root_node


@cache
def _language(package: str, name: str) -> Language:
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), name)())
