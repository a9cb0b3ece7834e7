"""What a language module tells of a file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from waypost_server.reviews.integrity.syntax import Node, dotted, truth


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
    """Its own, and those of the class, suite or module around it."""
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
        """The dotted name, seen through imports and aliases."""
        path = dotted(node)
        for _ in range(3):
            head, dot, rest = path.partition(".")
            bound = self.bindings.get(head)
            alias = dotted(bound) if bound else ""
            if not alias or alias.startswith("require"):
                return self.imports.get(head, head) + dot + rest
            path = alias + dot + rest
        return path

    def skip_if(self, line: int, condition: Node | None, *, holds: bool = True) -> list[Skip]:
        """A skip that applies when `condition` comes to `holds`."""
        value = holds if condition is None else truth(condition, self.bindings)
        if value is None:
            return [Skip(line, "conditional")]
        return [Skip(line, "outright")] if value == holds else []


@dataclass(frozen=True)
class Language:
    name: str
    grammar: tuple[str, str]
    """The module that holds it and the function that returns it, so that it can load late."""
    declarations: Callable[[Module], Iterator[Declaration]]
    skip_call: Callable[[Module, Node], list[Skip]] = lambda module, call: []
    """What a call in a test's body does, if it is reached."""
