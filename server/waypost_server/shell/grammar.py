"""The bash grammar: parsing at a bounded cost, unquoting, and statements in the order they run."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Point

# The grammar takes quadratic time on some broken text. Counting work, and not time, keeps the
# outcome the same on every machine.
_MAX_PIPES = 1000
_CHUNK = 256
_SPARE_READS = 2000

_CHAINS = frozenset({"list", "pipeline", "redirected_statement", "negated_command"})
_OPERATORS = frozenset({"&&", "||", "|", "|&", "&"})
_ESCAPE = re.compile(r"\\(?:\n|(.))")
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
_C_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(slots=True)
class Statement:
    """A command or compound command, with what is attached to it."""

    node: Node | None
    """None for a redirection that stands alone."""
    negated: bool = False
    then: str = ";"
    """The operator after it."""
    attached: list[Node] = field(default_factory=list)
    """Its redirections, and any arguments that follow them."""

    @property
    def line(self) -> int:
        first = self.node or next(iter(self.attached), None)
        return first.start_point[0] + 1 if first else 1


@cache
def _language() -> Language:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def parse_nodes(source: bytes) -> tuple[list[Node], bool]:
    """Returns the top-level nodes that a shell would run, and whether that is all of the text.

    A shell runs the lines before a syntax error, and nothing from its line on.
    """
    from tree_sitter import Parser

    if source.count(b"|") > _MAX_PIPES:
        return [], False
    reads = _SPARE_READS + 8 * len(source) // _CHUNK

    def chunk(offset: int, _: Point) -> bytes:
        nonlocal reads
        reads -= 1
        return source[offset : offset + _CHUNK] if reads > 0 else b""

    root = Parser(_language()).parse(chunk).root_node
    if reads <= 0 or root.is_error:
        return [], False
    nodes = root.children
    if not root.has_error:
        return nodes, True
    valid = next((index for index, node in enumerate(nodes) if node.has_error), 0)
    while valid and b"\n" not in source[nodes[valid - 1].end_byte : nodes[valid].start_byte]:
        valid -= 1
    return nodes[:valid], False


def statements(nodes: list[Node]) -> list[Statement]:
    """Returns the statements in order, with lists and pipelines laid flat.

    The grammar's grouping is not the shell's: it reads `a && b 2>&1 | c` as `(a && b) | c`, and
    puts the rest of a here-document's line inside the here-document. Only the order can be trusted.
    """
    found: list[Statement] = []
    negated = False
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        kind = node.type
        if kind in _CHAINS:
            if kind == "redirected_statement" and node.child_by_field_name("body") is None:
                found.append(Statement(None))
            pending.extend(reversed(node.children))
        elif kind == "!":
            negated = True
        elif kind in _OPERATORS and found:
            found[-1].then = "|" if kind == "|&" else kind
        elif kind == "heredoc_redirect" and found:
            rest = []
            for index, child in enumerate(node.children):
                role = node.field_name_for_child(index)
                if role in ("argument", "redirect") or child.type == "heredoc_body":
                    found[-1].attached.append(child)
                elif role in ("operator", "right") or child.type == "pipeline":
                    rest.append(child)
            pending.extend(reversed(rest))
        elif kind in ("file_redirect", "herestring_redirect") and found:
            found[-1].attached.append(node)
        elif node.is_named and kind != "comment":
            found.append(Statement(node, negated))
            negated = False
    return found


def text_of(node: Node, source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def unquoted(node: Node, source: bytes) -> str:
    """Returns a word as its program receives it, except that expansions stay as written."""
    kind = node.type
    if kind in ("command_name", "concatenation", "variable_assignment"):
        return "".join(unquoted(child, source) for child in node.children)
    text = text_of(node, source)
    if kind == "word":
        return _ESCAPE.sub(r"\1", text) if "\\" in text else text
    if kind == "raw_string":
        return text[1:-1]
    if kind == "string":
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    if kind == "ansi_c_string":
        return _ESCAPE.sub(lambda match: _C_ESCAPES.get(match[1], match[1] or ""), text[2:-1])
    return text


class FailureFlow(NamedTuple):
    """What follows when a statement's pipeline fails."""

    last: bool
    """Nothing else in its block runs."""
    ends_list: bool
    """No `&&` or `||` tests it, so `set -e` applies."""
    exits: bool = False
    """An `|| exit` passes the failure on."""


def failure_flows(statements: list[Statement], source: bytes) -> list[FailureFlow]:
    found: list[FailureFlow] = []
    flow, following = FailureFlow(last=True, ends_list=True), None
    for statement in reversed(statements):
        if statement.then == "&":
            flow = FailureFlow(last=False, ends_list=False)
        elif statement.then == "&&":
            flow = flow._replace(ends_list=False)
        elif statement.then == "||":
            flow = FailureFlow(
                last=False, ends_list=False, exits=_is_failing_exit(following, source)
            )
        elif statement.then == ";":
            flow = FailureFlow(last=following is None, ends_list=True)
        found.append(flow)
        following = statement
    return found[::-1]


def _is_failing_exit(statement: Statement | None, source: bytes) -> bool:
    if statement is None or statement.node is None:
        return False
    words = text_of(statement.node, source).split()
    return words[:1] == ["exit"] and words[1:] != ["0"]
