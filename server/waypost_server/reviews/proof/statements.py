"""Splits a source file into statements, each without those that are nested in it."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import tree_sitter
from tree_sitter import Node

from waypost_server.reviews.integrity.languages import parser_for
from waypost_server.reviews.integrity.languages.base import Language
from waypost_server.reviews.proof import grammars
from waypost_server.reviews.proof.grammars import child, text_of, unwrapped

Kind = Literal["statement", "body", "value", "clause", "member", "function"]
"""As the queries in `grammars` capture it."""

_KINDS: tuple[Kind, ...] = ("statement", "body", "value", "member", "clause", "function")
"""Of a node that is captured twice, the later kind counts."""
_SPACE = b" \t\r\n\f"
_KEEP_SPACE = bytes.maketrans(b" \t\f", b"\x01\x02\x03")
_NOT_LINE_END = re.compile(rb"[^\n]")
_BRANCH = re.compile(rb"\b(?:else|finally)\b")
_TYPES_ONLY = re.compile(rb"(?:import|export)\s+type\b")
_AROUND_FUNCTIONS = re.compile(rb"(?:export|default|const|let|var|[,;])*")


@dataclass(eq=False)
class Statement:
    node: Node
    kind: Kind
    parent: "Statement | None"
    children: list["Statement"] = field(default_factory=list)
    text: bytes = b""
    """Its own, without comments and layout."""
    name: str = ""
    """Of a function or a class."""
    scope: tuple[str, ...] = ()
    """The names of the functions and classes around it."""
    depth: int = 0
    """Within its scope."""
    branch: bytes = b""
    """`else` or `finally`, if it is in that part of its parent."""
    end_line: int = 0
    """Where its own text ends, or the first statement inside it begins."""
    in_function: bool = False

    @property
    def line(self) -> int:
        return self.node.start_point[0] + 1

    @property
    def type(self) -> str:
        return unwrapped(self.node).type

    @property
    def is_declaration(self) -> bool:
        return self.kind in ("member", "function") or self.type in grammars.DECLARATIONS

    @property
    def function(self) -> "Statement | None":
        """The nearest named one around it."""
        outer = self.parent
        while outer and outer.kind != "function":
            outer = outer.parent
        return outer

    def descendants(self) -> Iterator["Statement"]:
        pending = self.children[::-1]
        while pending:
            yield (statement := pending.pop())
            pending += reversed(statement.children)


class SourceFile:
    """The statements of one file, in the order of its text."""

    def __init__(self, content: bytes, language: Language) -> None:
        self.content = content
        grammar = grammars.grammar_of(language)
        self.language = grammar.name
        self.root = parser_for(language).parse(content).root_node
        captures = tree_sitter.QueryCursor(grammar.query).captures(self.root)
        self._code = _without_comments(content, captures)
        comments = {node.id for node in captures.get("comment", ())}
        found = {n.id: (n, kind) for kind in _KINDS for n in captures.get(kind, ())}
        self.statements: list[Statement] = []
        self._nest([each for id, each in found.items() if id not in comments])
        for statement in self.statements:
            self._read_own_text(statement)

    @property
    def code(self) -> bytes:
        """All that is not layout, a comment or inert."""
        return bytes(self._code.translate(None, _SPACE)).removeprefix(BOM_UTF8)

    def code_of(self, node: Node) -> bytes:
        """Returns its text, with spaces in place of comments."""
        return bytes(self._code[node.start_byte : node.end_byte])

    def _nest(self, found: list[tuple[Node, Kind]]) -> None:
        around: list[Statement] = []
        skip_to = 0
        for node, kind in sorted(found, key=_outer_first):
            if node.start_byte < skip_to or node.type in grammars.BLOCKS:
                continue
            while around and around[-1].node.end_byte <= node.start_byte:
                around.pop()
            if self._is_inert(node, kind):
                skip_to = node.end_byte
                _blank(self._code, node)
                continue
            statement = _inside(around[-1] if around else None, node, kind)
            self.statements.append(statement)
            around.append(statement)

    def _is_inert(self, node: Node, kind: Kind) -> bool:
        """Whether it is a docstring, a directive, a type or the like."""
        inner = unwrapped(node)
        if inner.type in ("string", "concatenated_string"):
            return node.type == "expression_statement" and kind == "statement"
        if self.language != "javascript":
            return inner.type in grammars.INERT
        if inner.type in ("import_statement", "export_statement"):
            return bool(_TYPES_ONLY.match(self.content, node.start_byte))
        return inner.type in grammars.INERT or inner.type == "interface_declaration"

    def _read_own_text(self, statement: Statement) -> None:
        node, children = statement.node, statement.children
        starts = [node.start_byte, *(each.node.end_byte for each in children)]
        ends = [*(each.node.start_byte for each in children), node.end_byte]
        pieces = [self._code[start:end] for start, end in zip(starts, ends, strict=True)]
        statement.end_line = statement.line + pieces[0].rstrip().count(b"\n")
        if statement.type in grammars.COMPOUND or statement.kind in ("clause", "function"):
            branch = b""
            for inner, before in zip(children, pieces, strict=False):
                inner.branch = branch = [branch, *_BRANCH.findall(before)][-1]
            del pieces[1:]
        text = bytes(b"".join(pieces).translate(None, _SPACE)).rstrip(b";{")
        if any(each.kind == "function" for each in children):
            text = b"" if _AROUND_FUNCTIONS.fullmatch(text) else text.replace(b",", b"")
        statement.text = text


def _outer_first(found: tuple[Node, Kind]) -> tuple[int, int, bool]:
    node, kind = found
    return node.start_byte, -node.end_byte, kind == "function"


def _inside(parent: Statement | None, node: Node, kind: Kind) -> Statement:
    statement = Statement(node, kind, parent)
    if kind == "function" or statement.type in grammars.CLASSES:
        statement.name = _name_of(unwrapped(node))
    if parent:
        parent.children.append(statement)
        statement.scope = (*parent.scope, parent.name) if parent.name else parent.scope
        # What only wraps a function, such as `export const`, does not nest it.
        statement.depth = 0 if parent.name or kind == "function" else parent.depth + 1
        holds_function = parent.type not in grammars.COMPOUND | grammars.CLASSES
        statement.in_function = parent.in_function or (
            holds_function and parent.kind != "clause" and kind not in ("function", "member")
        )
    return statement


def _name_of(node: Node) -> str:
    name = text_of(child(node, "name", "key", "left", "property", "type")) or b"default"
    receiver = re.findall(rb"\w+", text_of(child(node, "receiver")).partition(b"[")[0])
    return b".".join([*receiver[-1:], name]).decode(errors="replace")


def _without_comments(content: bytes, captures: dict[str, list[Node]]) -> bytearray:
    """Returns text of the same length, in which only white space that does not matter is such."""
    code = bytearray(content)
    for node in captures.get("string", ()):
        span = slice(node.start_byte, node.end_byte)
        code[span] = code[span].translate(_KEEP_SPACE)
    for node in captures.get("comment", ()):
        if not content.startswith(b"//go:", node.start_byte):  # which instructs the compiler
            _blank(code, node)
    return code


def _blank(code: bytearray, node: Node) -> None:
    span = slice(node.start_byte, node.end_byte)
    code[span] = _NOT_LINE_END.sub(b" ", code[span])
