"""The types that the language modules share: a language, a module, a declared test, a skip."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from waypost_server.reviews.integrity.syntax import Node, static_truth


@dataclass(frozen=True)
class Skip:
    line: int
    kind: Literal["outright", "conditional", "focus", "inverted"]
    """`focus` skips every other test; `inverted` passes when the body fails."""


@dataclass(frozen=True)
class Declaration:
    """A test as its runner finds it."""

    name: str
    line: int
    function: Node
    skips: Sequence[Skip] = ()
    """Its own skips, and those of the class, suite or module around it."""
    tables: Sequence[Node] = ()
    """Where its parameter cases come from."""


@dataclass(frozen=True)
class Module:
    path: str
    root: Node
    comments: Sequence[Node]
    bindings: Mapping[str, Node] = field(default_factory=dict)
    """The value of each name that is assigned once, outside any function."""
    imports: Mapping[str, str] = field(default_factory=dict)

    def resolve(self, node: Node) -> str:
        """Returns a node's dotted name, following imports and aliases."""
        path = node.dotted_name
        for _ in range(3):
            head, dot, rest = path.partition(".")
            bound = self.bindings.get(head)
            alias = bound.dotted_name if bound else ""
            if not alias or alias.startswith("require"):
                return self.imports.get(head, head) + dot + rest
            path = alias + dot + rest
        return path

    def skip_if(self, line: int, condition: Node | None, *, holds: bool = True) -> list[Skip]:
        """Returns the skip, if any, that applies when `condition` comes to `holds`."""
        value = holds if condition is None else static_truth(condition, self.bindings)
        if value is None:
            return [Skip(line, "conditional")]
        return [Skip(line, "outright")] if value == holds else []


@dataclass(frozen=True)
class Language:
    name: str
    grammar: tuple[str, str]
    """The module and the function that give its tree-sitter grammar, so that it can load late."""
    find_tests: Callable[[Module], Iterator[Declaration]]
    skip_call: Callable[[Module, Node], list[Skip]] = lambda module, call: []
    """Returns the skips that a call in a test's body makes, if it is reached."""
