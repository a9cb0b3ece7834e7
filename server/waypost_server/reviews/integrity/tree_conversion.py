"""Converts tree-sitter's trees to ours. The grammars share most node names, so one table serves."""

import re
from collections.abc import Callable, Iterable
from functools import cache

import tree_sitter

from waypost_server.reviews.integrity.syntax import Node

Raw = tree_sitter.Node

# Deeper code becomes one opaque node, which bounds every recursion over the result.
_MAX_DEPTH = 90
_MAX_CASE_SUBJECT = 30
_COMMENTS = ("comment", "line_comment", "block_comment")
_BLANKS = (*_COMMENTS, "empty_statement", "line_continuation")
_PUNCTUATION = frozenset("()[]{},;")
_OPERATORS = {"===": "==", "is": "==", "!==": "!=", "is not": "!=", "&&": "and", "||": "or"}
_CONSTANTS = {"True": "true", "False": "false", "true": "true", "false": "false"} | dict.fromkeys(
    ("None", "null", "nil", "undefined"), "null"
)
_QUOTED = re.compile(r"[A-Za-z]{0,2}#*(\"\"\"|'''|[\"'`])(.*)\1#*", re.DOTALL)


class TreeConverter:
    def __init__(self, parser: tree_sitter.Parser) -> None:
        self._parser = parser
        self._depth = 0
        self._first_line = 1
        self._docstrings: list[Node] = []

    def comments(self, root: Raw) -> list[Node]:
        """Returns the comments in order, with the docstrings that `convert` has met."""
        assert self._parser.language
        found = tree_sitter.QueryCursor(_comment_query(self._parser.language)).captures(root)
        comments = [self._node(raw, "string", _text(raw)) for raw in found.get("comment", ())]
        return sorted(comments + self._docstrings, key=lambda comment: comment.line)

    def convert(self, raw: Raw | None) -> Node:
        if raw is None:
            return Node("block")
        if self._depth > _MAX_DEPTH:
            return self._node(raw, "other", str(raw.end_byte - raw.start_byte))
        self._depth += 1
        node = _BY_TYPE.get(raw.type, TreeConverter._other)(self, raw)
        self._depth -= 1
        return node

    def _node(self, raw: Raw, kind: str, text: str = "", kids: Iterable[Node] = ()) -> Node:
        first = self._first_line
        return Node(kind, text, list(kids), raw.start_point[0] + first, raw.end_point[0] + first)

    def _parts(self, raw: Raw | None) -> list[Raw]:
        return [c for c in raw.named_children if c.type not in _BLANKS] if raw else []

    def _convert_all(self, raw: Raw | None) -> list[Node]:
        return [self.convert(part) for part in self._parts(raw)]

    def _other(self, raw: Raw) -> Node:
        if not raw.child_count:
            text = " ".join(_text(raw).split())
            if text in _CONSTANTS:
                return self._node(raw, "const", _CONSTANTS[text])
            is_name = raw.type.endswith("identifier") or raw.type in ("self", "this")
            return self._node(raw, "name" if is_name else "other", text)
        return self._node(raw, "other", _tokens(raw), self._convert_all(raw))

    def _unwrap(self, raw: Raw) -> Node:
        kids = self._convert_all(raw)
        return kids[0] if len(kids) == 1 else self._node(raw, "list", "", kids)

    def _boolean(self, raw: Raw) -> Node:
        return self._node(raw, "const", _text(raw))

    def _number(self, raw: Raw) -> Node:
        text = re.sub(r"(?<=\d)(?:[iuf](?:8|16|32|64|size)|[LlFfDd])$|_", "", _text(raw))
        return self._node(raw, "number", re.sub(r"\.0*$", "", text.lower()))

    def _string(self, raw: Raw) -> Node:
        kinds = ("interpolation", "substitution")
        interpolations = [child for child in raw.named_children if child.type.endswith(kinds)]
        quoted = _QUOTED.fullmatch(_text(raw))
        text = (quoted[2] if quoted else _text(raw)).replace("\\'", "'").replace('\\"', '"')
        if interpolations:
            return self._node(raw, "other", text, map(self.convert, interpolations))
        return self._node(raw, "string", text)

    def _unary(self, raw: Raw) -> Node:
        operator, kids = _tokens(raw), self._convert_all(raw)
        if len(kids) == 1 and operator in ("!", "not"):
            return self._node(raw, "not", "", kids)
        if len(kids) == 1 and operator == "-" and kids[0].kind == "number":
            return self._node(raw, "number", f"-{kids[0].text}")
        return kids[-1] if kids and operator == "&" else self._node(raw, "other", operator, kids)

    def _binary(self, raw: Raw) -> Node:
        operator, kids = _tokens(raw), self._convert_all(raw)
        kind = "binary" if len(kids) == 2 else "other"
        return self._node(raw, kind, _OPERATORS.get(operator, operator), kids)

    def _member(self, raw: Raw) -> Node:
        parts = self._parts(raw)
        if len(parts) < 2:
            return self._other(raw)
        return self._node(raw, "member", _text(parts[-1]), [self.convert(parts[0])])

    def _call(self, raw: Raw) -> Node:
        callee = self.convert(_field(raw, "function", "constructor", "name", "type"))
        if receiver := _field(raw, "object"):
            callee = self._node(raw, "member", callee.text, [self.convert(receiver)])
        given = _field(raw, "arguments")
        listed = given is None or "argument" in given.type
        arguments = self._convert_all(given) if listed else [self.convert(given)]
        arguments += [self.convert(c) for c in raw.named_children if c.type == "class_body"]
        return self._node(raw, "call", "", [callee, *arguments])

    def _macro(self, raw: Raw) -> Node:
        """Converts a Rust macro. The grammar leaves its arguments as tokens, so they are parsed."""
        parts = self._parts(raw)
        name = _text(parts[0]).rpartition("::")[2] + "!" * (raw.type == "macro_invocation")
        callee = self._node(raw, "name", name)
        if len(parts) < 2 or parts[-1].type != "token_tree":
            return callee
        tokens = (parts[-1].text or b"")[1:-1]
        for template in (b"fn f(){[%b]}", b"fn f(){%b}"):
            root = self._parser.parse(template % tokens).root_node
            if not root.has_error and (body := _field(root.children[0], "body")):
                outer = self._first_line
                self._first_line += parts[-1].start_point[0]
                inner = self._block(body)
                self._first_line = outer
                arguments = inner.kids[0].kids if b"[" in template else [inner]
                return self._node(raw, "call", "", [callee, *arguments])
        return self._node(raw, "call", "", [callee, *self._convert_all(parts[-1])])

    def _keyword(self, raw: Raw) -> Node:
        value = self.convert(_field(raw, "value"))
        return self._node(raw, "keyword", _text(_field(raw, "name", "key", "field")), [value])

    def _pair(self, raw: Raw) -> Node:
        kids = self._convert_all(raw)
        if len(kids) != 2:
            return self._node(raw, "other", "", kids)
        if raw.named_children[0].type == "property_identifier":
            kids[0] = self._node(raw, "string", kids[0].text)
        elif raw.type == "keyed_element" and kids[0].kind == "name":
            return self._node(raw, "keyword", kids[0].text, kids[1:])
        return self._node(raw, "pair", "", kids)

    def _assign(self, raw: Raw) -> Node:
        target, value = _field(raw, "left", "name", "pattern"), _field(raw, "right", "value")
        operator = _text(_field(raw, "operator")).strip(":=")
        return self._node(raw, "assign", operator, [self.convert(target), self.convert(value)])

    def _contents(self, raw: Raw) -> Node:
        return self.convert(_field(raw, "body", "value", "function"))

    def _block(self, raw: Raw | None) -> Node:
        if raw is None:
            return Node("block")
        statements: list[Node] = []
        attributes: list[Node] = []
        for part in self._parts(raw):
            node = self.convert(part)
            if part.type == "attribute_item":
                attributes.append(node)
            elif node.kind == "string" and part.type == "expression_statement":
                self._docstrings.append(node)
            elif attributes:
                statements.append(_with_marks(node, attributes))
                attributes = []
            elif part.type == "statement_list" or part.type.endswith("_declaration"):
                statements += node.kids if node.kind == "block" else [node]
            elif part.type != "pass_statement" and node.text != "...":
                statements.append(node)
        return self._node(raw, "block", "", statements)

    def _body(self, raw: Raw | None) -> Node:
        node = self.convert(raw)
        return node if node.kind == "block" else Node("block", "", [node], node.line, node.end)

    def _if(self, raw: Raw) -> Node:
        rest = Node("block")
        clauses = raw.children_by_field_name("alternative")
        for clause in reversed(clauses[: _MAX_DEPTH // 2]):
            rest = (
                self._branch(clause, rest) if clause.type == "elif_clause" else self._body(clause)
            )
        branch = self._branch(raw, rest)
        first = _field(raw, "initializer")
        return self._node(raw, "block", "", [self.convert(first), branch]) if first else branch

    def _branch(self, raw: Raw, otherwise: Node) -> Node:
        condition = self.convert(_field(raw, "condition"))
        then = self._body(_field(raw, "consequence"))
        return self._node(raw, "if", "", [condition, then, otherwise])

    def _ternary(self, raw: Raw) -> Node:
        kids = self._convert_all(raw)
        if raw.type == "conditional_expression":
            kids[:2] = reversed(kids[:2])
        return self._node(raw, "if" if len(kids) == 3 else "other", "", kids)

    def _switch(self, raw: Raw) -> Node:
        subject = self.convert(_field(raw, "value", "subject", "condition"))
        compared = subject if subject.size < _MAX_CASE_SUBJECT else Node("other")
        branches = [subject]
        for case in self._parts(_field(raw, "body") or raw):
            if not case.type.endswith(("case", "clause", "arm", "group", "rule", "default")):
                continue
            label, *body = self._convert_all(case) or [Node("other")]
            if "default" in case.type:
                label, body = Node("other"), [label, *body]
            condition = self._node(case, "binary", "==", [compared, label])
            then = self._node(case, "block", "", body)
            branches.append(self._node(case, "if", "", [condition, then, Node("block")]))
        return self._node(raw, "other", "switch", branches)

    def _head_and_body(self, raw: Raw, kind: str) -> Node:
        kids = self._convert_all(raw) or [Node("block")]
        return self._node(raw, kind, "", [self._node(raw, "other", "", kids[:-1]), kids[-1]])

    def _loop(self, raw: Raw) -> Node:
        clause = next((c for c in raw.named_children if c.type == "range_clause"), raw)
        over = _field(clause, "right", "value", "condition")
        if over is None:
            return self._head_and_body(raw, "loop")
        rest = [self.convert(_field(raw, field)) for field in ("body", "alternative")]
        body = self._node(raw, "block", "", rest) if rest[1].kids else rest[0]
        return self._node(raw, "loop", "", [self.convert(over), body])

    def _marks(self, raw: Raw) -> Node:
        marks = [self.convert(child) for child in raw.children_by_field_name("decorator")]
        for child in raw.named_children:
            if child.type == "modifiers":
                marks += self._convert_all(child)
                marks += [self._node(child, "name", word) for word in _tokens(child).split()]
        return Node("list", "", marks)

    def _function(self, raw: Raw) -> Node:
        listed = _field(raw, "parameters", "parameter")
        given = [listed] if listed and listed.type == "identifier" else self._parts(listed)
        parameters = [self._node(p, "name", name) for p in given for name in _parameter_names(p)]
        source = _field(raw, "body")
        if source is None:
            return self._other(raw)
        body = self._body(source)
        # Lambdas and Rust functions yield their last expression.
        tail = raw.type == "function_item" and not _text(source)[:-1].rstrip().endswith(";")
        if body.kids and (tail or not source.type.endswith(("block", "body"))):
            value = Node("return", "", body.kids[-1:], body.kids[-1].line)
            body = self._node(source, "block", "", [*body.kids[:-1], value])
        kids = [self._marks(raw), Node("list", "", parameters), body]
        owner = _field(raw, "receiver")
        function = self._node(raw, "function", _text(_field(raw, "name")), kids)
        if owner is None:
            return function
        receiver = re.findall(r"\w+", _text(owner).partition("[")[0]) or [""]
        shell = [Node("list"), Node("list"), Node("block", "", [function])]
        return self._node(raw, "class", receiver[-1], shell)

    def _class(self, raw: Raw) -> Node:
        heritage = ("argument_list", "class_heritage", "superclass", "super_interfaces")
        bases = [b for c in raw.named_children if c.type in heritage for b in self._convert_all(c)]
        if trait := _field(raw, "trait"):
            bases.append(self.convert(trait))
        if raw.type in ("trait_item", "interface_declaration", "abstract_class_declaration"):
            bases.append(Node("name", "Protocol"))
        source = _field(raw, "body")
        body = self._block(source) if source else Node("other", "elsewhere")
        kids = [self._marks(raw), Node("list", "", bases), body]
        return self._node(raw, "class", _text(_field(raw, "name", "type")), kids)

    def _decorated(self, raw: Raw) -> Node:
        *marks, definition = self._convert_all(raw)
        return _with_marks(definition, marks)

    def _import(self, raw: Raw) -> Node:
        """Converts an import to one node per name, each with where it comes from."""
        module = _field(raw, "module_name", "source")
        prefix = _text(module).strip("'\"") + "." if module else ""
        found = []
        for part in raw.children_by_field_name("name") or _import_specifiers(raw):
            origin = _text(_field(part, "name") or part).split()[-1:] or [""]
            local = _text(_field(part, "alias")) or origin[0]
            source = self._node(part, "name", prefix + origin[0])
            found.append(self._node(part, "import", local, [source]))
        return self._node(raw, "other", prefix, found)


@cache
def _comment_query(language: tree_sitter.Language) -> tree_sitter.Query:
    kinds = [f"({kind})" for kind in _COMMENTS if language.id_for_node_kind(kind, True)]
    return tree_sitter.Query(language, f"[{' '.join(kinds)}] @comment")


def _text(raw: Raw | None) -> str:
    return (raw.text or b"").decode(errors="replace") if raw else ""


def _tokens(raw: Raw) -> str:
    return " ".join(c.type for c in raw.children if not c.is_named and c.type not in _PUNCTUATION)


def _field(raw: Raw, *fields: str) -> Raw | None:
    return next(filter(None, map(raw.child_by_field_name, fields)), None)


def _import_specifiers(raw: Raw) -> list[Raw]:
    clauses = [c for c in raw.named_children if c.type == "import_clause"]
    parts = [part for clause in clauses for part in clause.named_children]
    return [s for p in parts for s in (p.named_children if p.type == "named_imports" else [p])]


def _parameter_names(raw: Raw) -> list[str]:
    named = raw.children_by_field_name("name") or [_field(raw, "pattern") or raw]
    words = [re.search(r"\w+", _text(part)) for part in named]
    return [w[0] for w in words if w and w[0] not in ("self", "cls", "mut")]


def _with_marks(node: Node, marks: list[Node]) -> Node:
    if node.kind not in ("function", "class"):
        return Node("other", "marked", [Node("list", "", marks), node], node.line, node.end)
    kids = [Node("list", "", [*marks, *node.marks]), *node.kids[1:]]
    return Node(node.kind, node.text, kids, node.line, node.end)


def _plain_converter(kind: str) -> Callable[[TreeConverter, Raw], Node]:
    return lambda self, raw: self._node(raw, kind, "", self._convert_all(raw))


_CONVERTERS: dict[str, Callable[[TreeConverter, Raw], Node]] = {
    """parenthesized_expression expression_statement expression_list literal_element await
    await_expression decorator attribute_item else_clause case_pattern match_pattern switch_label
    non_null_expression try_expression""": TreeConverter._unwrap,
    "boolean_literal": TreeConverter._boolean,
    """integer float number int_literal float_literal integer_literal decimal_integer_literal
    decimal_floating_point_literal""": TreeConverter._number,
    """string template_string string_literal raw_string_literal interpreted_string_literal
    char_literal character_literal rune_literal""": TreeConverter._string,
    "unary_operator not_operator unary_expression reference_expression": TreeConverter._unary,
    "binary_operator boolean_operator comparison_operator binary_expression": TreeConverter._binary,
    """member_expression selector_expression field_expression field_access
    scoped_identifier""": TreeConverter._member,
    """call call_expression method_invocation new_expression object_creation_expression annotation
    marker_annotation""": TreeConverter._call,
    "macro_invocation": TreeConverter._macro,
    # Python's `a.b` and Rust's `#[a(b)]` have the same name.
    "attribute": lambda self, raw: (self._member if _field(raw, "object") else self._macro)(raw),
    "keyword_argument element_value_pair field_initializer": TreeConverter._keyword,
    "pair keyed_element": TreeConverter._pair,
    """assignment assignment_expression assignment_statement short_var_declaration const_spec
    var_spec variable_declarator let_declaration const_item static_item""": TreeConverter._assign,
    "composite_literal array_creation_expression generic_function": TreeConverter._contents,
    """module program source_file block statement_block statement_list constructor_body class_body
    lexical_declaration variable_declaration var_declaration
    const_declaration""": TreeConverter._block,
    "if_statement if_expression": TreeConverter._if,
    "conditional_expression ternary_expression": TreeConverter._ternary,
    """switch_statement switch_expression expression_switch_statement match_statement
    match_expression""": TreeConverter._switch,
    """for_statement for_in_statement for_expression enhanced_for_statement while_statement
    while_expression""": TreeConverter._loop,
    "except_clause catch_clause": lambda self, raw: self._head_and_body(raw, "handler"),
    "with_statement": lambda self, raw: self._head_and_body(raw, "with"),
    """function_definition function_declaration function_expression function_item arrow_function
    method_definition method_declaration func_literal lambda lambda_expression closure_expression
    generator_function_declaration""": TreeConverter._function,
    """class_definition class_declaration abstract_class_declaration interface_declaration
    enum_declaration record_declaration impl_item trait_item mod_item""": TreeConverter._class,
    "decorated_definition": TreeConverter._decorated,
    "import_statement import_from_statement": TreeConverter._import,
    """list tuple set dictionary array object literal_value array_expression tuple_expression
    tuple_pattern array_initializer element_value_array_initializer""": _plain_converter("list"),
    "subscript subscript_expression index_expression array_access": _plain_converter("index"),
    "return_statement return_expression": _plain_converter("return"),
    "raise_statement throw_statement": _plain_converter("raise"),
    "assert_statement": _plain_converter("assert"),
    "try_statement": _plain_converter("try"),
}
_BY_TYPE = {name: convert for listed, convert in _CONVERTERS.items() for name in listed.split()}
