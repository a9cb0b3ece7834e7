"""Tells a name's definitions from its uses, in tree-sitter's own trees.

Our small tree drops types, patterns and loop variables, and converting a file costs far more than
looking up the few places where a word stands.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from waypost_server.reviews.integrity.languages import language_of, parser_for
from waypost_server.reviews.integrity.tree_conversion import Raw

_MAX_MENTIONS = 200
_MAX_ANCESTORS = 40
_MAX_QUALIFIER = 200
_MEMBER = re.compile(
    r"attribute|(?:member|selector|field)_expression|field_access|scoped_(?:type_)?identifier"
    r"|qualified_type|method_(?:invocation|reference)|nested_(?:type_)?identifier"
)
_IMPORT = re.compile(r"import_(?:from_)?statement|(?:use|import)_declaration")
_NAMES_A_USE = re.compile(
    r"method_invocation|export_specifier|jsx_\w+|\w*annotation|struct_expression|generic_type"
)
_PATTERN = re.compile(r"\w*pattern\w*|\w*parameters?|global_statement|nonlocal_statement")
_TARGETS = re.compile(r"\w*assignment\w*|for_\w+|short_var_declaration|range_clause|receive_\w+")
_FUNCTION = re.compile(r"(?:function|method|constructor)_(?:definition|declaration|item)")
WORD = re.compile(rb"#?[\w$\x80-\xff]+")
CLASS = re.compile(r"class(?:_definition)?|\w*(?:class|enum|record)_declaration|impl_item")
FROM_MODULE = re.compile(r"""(?:require|await import)\(\s*["']([^"']+)["']\s*\)""")


@dataclass(frozen=True)
class Mention:
    kind: Literal["definition", "import", "member", "bare"]
    qualifier: str
    """What a member is taken from, or the module of an import."""
    node: Raw

    @property
    def line(self) -> int:
        return self.node.start_point[0] + 1

    @cached_property
    def function(self) -> Raw | None:
        return next((a for a in ancestors(self.node) if _FUNCTION.fullmatch(a.type)), None)

    @property
    def owner(self) -> str:
        """The name of the class around it."""
        return next((class_name(a) for a in ancestors(self.node) if CLASS.fullmatch(a.type)), "")


class CodeFile:
    def __init__(self, path: str, content: bytes) -> None:
        language = language_of(path)
        assert language
        self.path, self.content, self.language = path, content, language
        self.folder = path.rpartition("/")[0]
        self._mentions: dict[str, list[Mention]] = {}

    @cached_property
    def root(self) -> Raw:
        return parser_for(self.language).parse(self.content).root_node

    @cached_property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @cached_property
    def _offsets(self) -> dict[bytes, list[int]]:
        found: dict[bytes, list[int]] = {}
        for word in WORD.finditer(self.content):
            found.setdefault(word[0], []).append(word.start())
        return found

    def mentions(self, name: str) -> list[Mention]:
        """Returns where the name stands in code, and not in a comment or a string."""
        if name not in self._mentions:
            word = name.encode()
            starts = self._offsets.get(word, [])[:_MAX_MENTIONS]
            nodes = (self.root.descendant_for_byte_range(at, at + len(word)) for at in starts)
            named = (n for n in nodes if n and n.type.endswith(("identifier", "_pattern")))
            self._mentions[name] = list(filter(None, map(self._classify, named)))
        return self._mentions[name]

    def is_unbound(self, use: Mention) -> bool:
        """Whether nothing in the file that defines or imports the name can reach this use."""
        for each in self.mentions(text_of(use.node)):
            if each.kind in ("definition", "import"):
                scope, parent = each.function, each.node.parent
                if not scope or not parent or parent == scope or parent.type == "global_statement":
                    return False
                if scope.start_byte <= use.node.start_byte < scope.end_byte:
                    return False
        return True

    def _classify(self, node: Raw) -> Mention | None:
        parent = node.parent
        if parent is None:
            return None
        if (module := _imported_from(node)) is not None:
            is_alias = node == parent.child_by_field_name("alias")
            return Mention("definition" if is_alias else "import", module, node)
        if parent.type == "token_tree":
            return self._in_macro(node)
        if _MEMBER.fullmatch(parent.type) and node != (first := parent.named_children[0]):
            kind: Literal["definition", "member"] = "definition" if _is_target(parent) else "member"
            return Mention(kind, text_of(first)[:_MAX_QUALIFIER], node)
        if parent.type in ("keyword_argument", "field_initializer", "element_value_pair"):
            return Mention("bare", "", node) if node != parent.named_children[0] else None
        if parent.type == "literal_element" and text_of(parent.next_sibling) == ":":
            return None
        named = node in parent.children_by_field_name("name")
        is_key = node.type.endswith(("property_identifier", "field_identifier", "_pattern"))
        is_key &= node.type != "shorthand_property_identifier"
        defines = (named and not _NAMES_A_USE.fullmatch(parent.type)) or is_key or _is_target(node)
        if node == parent.child_by_field_name("alias") or _declares_type(node):
            defines = True
        return Mention("definition" if defines else "bare", "", node)

    def _in_macro(self, node: Raw) -> Mention:
        """Reads a name among a Rust macro's tokens. Outside a function, the macro may define it."""
        before = self.content[max(0, node.start_byte - 80) : node.start_byte]
        if Mention("bare", "", node).function is None:
            return Mention("definition", "", node)
        if found := re.search(rb"(\w*)(?:\.|::)\s*$", before):
            return Mention("member", found[1].decode(), node)
        is_call = text_of(node.next_sibling)[:1] == "(" or text_of(node)[0].isupper()
        return Mention("bare" if is_call else "definition", "", node)


def text_of(node: Raw | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def class_name(node: Raw) -> str:
    named = node.child_by_field_name("name") or node.child_by_field_name("type")
    return text_of(named).partition("<")[0]


def ancestors(node: Raw) -> Iterator[Raw]:
    def upwards(at: Raw) -> Iterator[Raw]:
        while at.parent:
            yield (at := at.parent)

    return islice(upwards(node), _MAX_ANCESTORS)


def _is_target(node: Raw) -> bool:
    """Whether it is assigned to, or is a parameter or part of a pattern."""
    parent = node.parent
    if parent and parent.type == "expression_list":
        node, parent = parent, parent.parent
    if parent is None or node in map(parent.child_by_field_name, ("value", "right", "type")):
        return False
    if _PATTERN.fullmatch(parent.type):
        return True
    if _TARGETS.fullmatch(parent.type) and node == parent.child_by_field_name("left"):
        return True
    return node in map(parent.child_by_field_name, ("pattern", "parameter", "parameters"))


def _declares_type(node: Raw) -> bool:
    """Whether it is an `A` or a `T` of Python's `type A[T] = ...` or `def f[T]()`."""
    for outer in islice(ancestors(node), 5):
        field = "left" if outer.type == "type_alias_statement" else "type_parameters"
        declared = outer.child_by_field_name(field)
        if declared and declared.start_byte <= node.start_byte < declared.end_byte:
            return True
    return False


def _imported_from(node: Raw) -> str | None:
    """Returns the module from which the name is imported here, or "" if that is not plain."""
    for statement in islice(ancestors(node), 6):
        source = statement.child_by_field_name("source")
        if statement.type == "export_statement" and source:
            return text_of(source)[1:-1]
        if statement.type == "variable_declarator" and node.parent != statement:
            required = FROM_MODULE.fullmatch(text_of(statement.child_by_field_name("value")))
            is_taken = node.parent and node == node.parent.named_children[0]
            if required and (is_taken or node.type.startswith("shorthand")):
                return required[1]
        if not _IMPORT.fullmatch(statement.type):
            continue
        if source:
            is_named = node.parent and node.parent.type == "import_specifier"
            return text_of(source)[1:-1] if is_named else ""
        if module := statement.child_by_field_name("module_name"):
            return text_of(module) if node.start_byte >= module.end_byte else ""
        return _path_before(node) if statement.type != "import_statement" else ""
    return None


def _path_before(node: Raw) -> str:
    """Returns `a::b` for the `c` of Rust's `use a::{b::c}`, and `a.b` for Java's `import a.b.c`."""
    parts = []
    for outer in ancestors(node):
        path = outer.child_by_field_name("path") or outer.child_by_field_name("scope")
        if outer.type.startswith("scoped") and path and path.end_byte <= node.start_byte:
            parts.append(text_of(path))
    return "::".join(reversed(parts))
