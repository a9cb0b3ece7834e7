"""Tells whether a test was edited only to follow what the same change renames in the source."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from waypost_server.reviews.integrity.parsed_change import ParsedChange
from waypost_server.reviews.integrity.parsed_file import ParsedFile, Test
from waypost_server.reviews.integrity.syntax import Node

_NAMED = ("name", "member", "keyword", "function", "class", "import")
_DOTTED_PATH = re.compile(r"\w+(?:\.\w+)+")


@dataclass(frozen=True)
class Renames:
    change_set: ParsedChange

    def explain(self, old: Test, new: Test) -> bool:
        """Whether the test and its helpers are the same code, but for those names."""
        before, after = _nodes(old), _nodes(new)
        return len(before) == len(after) and all(map(self._is_same, before, after))

    def _is_same(self, old: Node, new: Node) -> bool:
        if (old.kind, old.size) != (new.kind, new.size):
            return False
        if old.text == new.text:
            return True
        # A mock names its target in a string.
        is_path = old.kind == "string" and _DOTTED_PATH.fullmatch(old.text)
        was, now = old.text.split("."), new.text.split(".")
        if not (old.kind in _NAMED or is_path) or len(was) != len(now):
            return False
        gone, came = self._names
        return all(a == b or (a in gone and b in came) for a, b in zip(was, now, strict=True))

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        """What the source no longer defines, and what it newly does."""
        edits = self.change_set.with_role("source")
        before, after = _defined(e.old for e in edits), _defined(e.new for e in edits)
        return {name for _, name in before - after}, {name for _, name in after - before}


def _nodes(test: Test) -> list[Node]:
    """Returns all of its code but its own name, which is free to change."""
    parts = (test.body, *test.declared.tables, *test.used_code[1:])
    return [node for code in parts for node in code.walk()]


def _defined(files: Iterable[ParsedFile | None]) -> set[tuple[str, str]]:
    """Returns each name with its kind, since a function's old name may live on in a variable."""
    found = set()
    for file in filter(None, files):
        found.add(("module", PurePosixPath(file.path).stem))
        found |= {(node.kind, node.text) for node in file.source_tree.walk("function", "class")}
        found |= {("value", node.kids[0].last_name) for node in file.source_tree.walk("assign")}
        found |= {("parameter", p) for each in file.source_functions for p in each.parameters}
    return found
