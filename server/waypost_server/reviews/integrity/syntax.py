"""The small syntax tree that all languages share, so that each rule is written once.

Layout, quotes, parentheses and comments are gone, so equal digests mean equal code. The kinds:

    name, string, number, const    text (a const is true, false or null)
    member    object; text         call      callee, arguments...     index    object, key
    binary    left, right; text    not       operand                  keyword  value; text
    list      items...             pair      key, value               assign   target, value
    block     statements...        return, raise, assert              import   origin; text
    if        condition, then, else (also a ternary, and each case of a switch)
    try       body, handlers...    handler, loop, with: head, body
    function  marks, parameters, body; text        class    marks, bases, body; text
    other     whatever else
"""

from collections.abc import Iterator, Mapping, Sequence

LITERALS = ("string", "number", "const")


class Node:
    __slots__ = ("digest", "end", "kids", "kind", "line", "size", "text")

    def __init__(
        self, kind: str, text: str = "", kids: Sequence["Node"] = (), line: int = 1, end: int = 0
    ) -> None:
        self.kind = kind
        self.text = text
        self.kids = tuple(kids)
        self.line = line
        self.end = end or line
        self.size: int = 1 + sum(kid.size for kid in kids)
        self.digest: int = hash((kind, text, *(kid.digest for kid in kids)))

    @property
    def marks(self) -> tuple["Node", ...]:
        """The decorators, annotations or attributes of a function or class."""
        return self.kids[0].kids

    @property
    def body(self) -> "Node":
        return self.kids[-1]

    @property
    def arguments(self) -> tuple["Node", ...]:
        return self.kids[1:] if self.kind == "call" else ()

    @property
    def dotted_name(self) -> str:
        """The names along a chain of members and calls: `expect(x).toBe(1)` is `expect.toBe`."""
        node, parts = self, []
        while node.kind in ("member", "call"):
            if node.kind == "member":
                parts.append(node.text)
            node = node.kids[0]
        parts.append(node.text if node.kind == "name" else "")
        return ".".join(reversed(parts))

    @property
    def last_name(self) -> str:
        return self.dotted_name.rpartition(".")[2]

    def walk(self, *kinds: str) -> Iterator["Node"]:
        """Yields this node and all below it in source order, or only those of the given kinds."""
        pending = [self]
        while pending:
            node = pending.pop()
            if not kinds or node.kind in kinds:
                yield node
            pending += reversed(node.kids)


def base_class_names(root: Node) -> set[str]:
    return {name for found in root.walk("class") for name in names(found.kids[1])}


def names(node: Node) -> set[str]:
    return {found.text for found in node.walk("name", "member", "keyword")}


def literals(node: Node) -> set[str]:
    return {found.text for found in node.walk("string", "number")}


def is_constant(node: Node) -> bool:
    """Whether it is made of literals alone, perhaps wrapped, as in `Some("a".to_string())`."""
    if node.kind == "call":
        callee = node.kids[0]
        if callee.kind == "member" and is_constant(callee.kids[0]):
            return all(map(is_constant, node.arguments))
        path = callee.dotted_name
        builds = path[:1].isupper() or path in ("vec!", "float", "int", "str", "set", "tuple")
        return builds and bool(node.arguments) and all(map(is_constant, node.arguments))
    if node.kind in ("list", "pair", "keyword", "binary", "not"):
        return all(map(is_constant, node.kids))
    return node.kind in LITERALS


def static_truth(node: Node, constants: Mapping[str, Node]) -> bool | None:
    """Returns what a condition always comes to, or None if that depends on anything."""
    if node.kind == "name" and node.text in constants:
        return static_truth(constants[node.text], {})
    if node.kind in LITERALS:
        return node.text not in {"const": ("false", "null"), "number": ("0",)}.get(node.kind, ("",))
    if node.kind == "list":
        return None if node.kids else False
    if node.kind == "not":
        inner = static_truth(node.kids[0], constants)
        return None if inner is None else not inner
    if node.kind != "binary":
        return None
    left, right = node.kids
    if node.text in ("and", "or"):
        decisive = node.text == "or"
        sides = (static_truth(left, constants), static_truth(right, constants))
        return decisive if decisive in sides else None if None in sides else not decisive
    order = _compare(left, right)
    if order is None:
        return None
    outcomes = {"==": [0], "!=": [-1, 1], "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1]}
    return order in outcomes[node.text] if node.text in outcomes else None


def _compare(left: Node, right: Node) -> int | None:
    if left.digest == right.digest and not any(left.walk("call")):
        return 0
    if left.kind == right.kind and left.kind in LITERALS:
        try:
            return 1 if float(left.text) > float(right.text) else -1
        except ValueError:
            return 1 if left.text > right.text else -1
    # No Python that still runs a test suite is older than these.
    if left.dotted_name == "sys.version_info" and right.kind == "list":
        version = ".".join(kid.text for kid in right.kids[:2])
        return 1 if version in ("2", "2.0", "2.7", "3", "3.0", "3.1") else None
    return None
