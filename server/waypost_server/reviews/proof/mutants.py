"""Makes at most one mutant of a changed statement.

Where it can, a mutant keeps the type and the size of a value and changes only what it holds. A test
that asks for no more than "a list" or "not None" then lets it survive, as it should.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from waypost_server.reviews.proof import altered_values, grammars, probes, stubs
from waypost_server.reviews.proof.grammars import child, text_of, unwrapped
from waypost_server.reviews.proof.probes import Edit, around
from waypost_server.reviews.proof.statements import SourceFile, Statement

ALTERED_RESULT = "the returned value is altered"

_NOT_BEHAVIOUR = re.compile(
    rb"(?i)(?:self\.|this\.)?_*(?:e?print\w*|console|s?log\w*|warn\w*|debug\w*|trac(?:e|ing)\w*"
    rb"|info|metrics?|stat(?:s|sd)|telemetry|fmt\.F?print\w*|System\.(?:out|err)|sys\.stderr"
    rb"|(?:time\.|asyncio\.|Thread\.)?sleep|setTimeout|gc)[.(!:]"
    rb"|(?:const|let|var)?(?:self\.|this\.)?\w*(?:timeout|delay|logger|cache\w*|msg|message):?="
    rb"|__\w+__="
)
_ERRORS = ("raise_statement", "throw_statement", "assert_statement")
_LEAVES = re.compile(rb"raise|throw|panic|return|continue|break|Err\(")
_PASSES_ERROR_ON = re.compile(rb"\berr\w*!=nil")
_CONDITIONS = ("if_statement", "elif_clause", "if_expression")
_ASSIGNMENTS = (
    "assignment",
    "augmented_assignment",
    "assignment_expression",
    "augmented_assignment_expression",
)
_CALLS = ("call", "call_expression", "method_invocation")
_OPERATIONS = (
    "binary_operator",
    "comparison_operator",
    "binary_expression",
    "assignment_statement",
    "assignment_expression",
    "compound_assignment_expr",
)
_SWAPS = {
    b"+": b"-",
    b"-": b"+",
    b"*": b"+",
    b"/": b"*",
    b"%": b"*",
    b"+=": b"-=",
    b"-=": b"+=",
    b"<": b">=",
    b">=": b"<",
    b">": b"<=",
    b"<=": b">",
    b"==": b"!=",
    b"!=": b"==",
}
_NUMBERS = ("int_literal", "integer_literal", "decimal_integer_literal")
_MAX_NODES = 300


@dataclass(frozen=True)
class Mutation:
    """How to turn a file into one of its mutants."""

    description: str
    edits: list[Edit]
    logs_effect: bool = False
    """It alters a value as the code runs, and logs whether it could."""

    def content(self, original: bytes, folder: Path) -> bytes:
        return probes.with_paths(probes.edited(original, self.edits), folder)


def mutation_of(file: SourceFile, statement: Statement) -> Mutation | None:
    node = unwrapped(statement.node)
    if statement.kind in ("clause", "function") or node.type in _ERRORS:
        return None
    if _NOT_BEHAVIOUR.match(statement.text) or node.type in grammars.DECLARATIONS:
        return None
    if node.type in _CONDITIONS:
        return _of_condition(file, statement, node)
    if node.type in grammars.COMPOUND:
        return None  # a loop's mutant may never end
    if value := _returned_value(file, statement, node):
        if stubs.is_fixed_result(value, statement):
            return None
        if altered := altered_values.of_result(file, value):
            return Mutation(ALTERED_RESULT, *altered)
    elif (value := _assigned_value(node)) and (altered := altered_values.of_any(file, value)):
        return Mutation("the assigned value is altered", *altered)
    if node.type == "delete_statement":
        return Mutation("the `del` is left out", [Edit(node.start_byte, node.end_byte, b"pass")])
    if node.type in _CALLS and statement.node.type == "expression_statement":
        if statement.children or statement.kind == "value" or b"super" in statement.text:
            return None
        return Mutation("the call is left out", _disabled_call(file, statement.node))
    return (
        next(_of_operators(statement), None)
        if file.language not in altered_values.UNTYPED
        else None
    )


def _of_condition(file: SourceFile, statement: Statement, node: Node) -> Mutation | None:
    condition, branch = child(node, "condition"), child(node, "consequence")
    if not condition or not branch or condition.type.startswith("let_"):
        return None
    inside = [each for each in statement.children if each.node.end_byte <= branch.end_byte]
    if _PASSES_ERROR_ON.search(statement.text) or all(_NOT_BEHAVIOUR.match(s.text) for s in inside):
        return None
    python = file.language == "python"
    # Negating a guard sends every caller down the path of errors, which any test notices.
    if inside and _LEAVES.match(inside[-1].text):
        never = b"(False and (" if python else b"(false && ("
        return Mutation("the condition never holds", around(condition, never, b"))"))
    negation = b"(not (" if python else b"(!("
    return Mutation("the condition is negated", around(condition, negation, b"))"))


def _returned_value(file: SourceFile, statement: Statement, node: Node) -> Node | None:
    if node.type in ("return_statement", "return_expression", "yield", "yield_expression"):
        values = [each for each in node.named_children if not each.type.endswith("comment")]
        return values[0] if values and not statement.text.startswith(b"yieldfrom") else None
    if file.language == "rust":
        block = statement.node.parent
        is_last = not text_of(statement.node).endswith(b";")
        owner = block and block.parent
        return node if is_last and owner and owner.type == "function_item" else None
    return node if statement.kind == "value" else None


def _assigned_value(node: Node) -> Node | None:
    if node.type in ("lexical_declaration", "variable_declaration"):
        return child(node.named_children[0], "value")
    value = child(node, "right") if node.type in _ASSIGNMENTS else None
    return _assigned_value(value) if value and value.type in _ASSIGNMENTS else value


def _disabled_call(file: SourceFile, node: Node) -> list[Edit]:
    if file.language == "python":
        return around(node, b"False and (", b")")
    if file.language in ("javascript", "java"):
        return around(node, b"{ if (false) ", b" }")
    return around(node, b"if false { ", b" }")


def _of_operators(statement: Statement) -> Iterator[Mutation]:
    nodes = list(_own_nodes(statement))
    for node in (node for node in nodes if node.type in _OPERATIONS):
        operator = child(node, "operator")
        if operator and (old := text_of(operator)) in _SWAPS and b'"' not in text_of(node):
            description = f"`{old.decode()}` is replaced by `{_SWAPS[old].decode()}`"
            yield Mutation(description, [Edit(operator.start_byte, operator.end_byte, _SWAPS[old])])
    for node in nodes:
        old = text_of(node)
        is_number = node.type in _NUMBERS and old.isdigit() and b"make(" not in statement.text
        if is_number or old in (b"true", b"false"):
            new = b"%d" % (int(old) + 1) if is_number else b"false" if old == b"true" else b"true"
            description = f"`{old.decode()}` is replaced by `{new.decode()}`"
            yield Mutation(description, [Edit(node.start_byte, node.end_byte, new)])


def _own_nodes(statement: Statement) -> Iterator[Node]:
    nested, pending = {each.node.id for each in statement.children}, [statement.node]
    for _ in range(_MAX_NODES):
        if pending and (node := pending.pop()).id not in nested:
            yield node
            pending += reversed(node.named_children)
