"""Where each language's grammar has its statements, as tree-sitter queries and node types.

The captures of a query:

    statement   stands in a list of statements, so that another can go before it
    body        the only statement of a branch or a loop, with no braces around it
    value       an expression that is the whole body of a function or a branch
    clause      a branch's label, which has run once its first statement has
    member      stands where no statement can, such as in a class or at the top of a Go file
    function    a function, with the declaration that gives it its name, if there is one
    string, comment
"""

from dataclasses import dataclass
from functools import cache

import tree_sitter

from waypost_server.reviews.integrity.languages import parser_for
from waypost_server.reviews.integrity.languages.base import Language

_PYTHON = """
(module (_) @statement) (block (_) @statement) (elif_clause) @statement
[(except_clause) (case_clause)] @clause
(module (function_definition) @function) (block (function_definition) @function)
(decorated_definition (function_definition)) @function
(string) @string (comment) @comment
"""
_FUNCTION_VALUE = "[(arrow_function) (function_expression) (generator_function)]"
_JAVASCRIPT = f"""
(program (_) @statement) (statement_block (_) @statement)
(switch_case body: (_) @statement) (switch_default body: (_) @statement)
(if_statement consequence: (_) @body) (else_clause (_) @body)
(for_statement body: (_) @body) (for_in_statement body: (_) @body)
(while_statement body: (_) @body) (do_statement body: (_) @body)
(arrow_function body: (_) @value)
[(switch_case) (switch_default) (catch_clause)] @clause
(class_body (_) @member)
[(function_declaration) (generator_function_declaration) (method_definition)] @function
(variable_declarator value: {_FUNCTION_VALUE}) @function
(pair value: {_FUNCTION_VALUE}) @function
(assignment_expression right: {_FUNCTION_VALUE}) @function
(class_body (_ value: {_FUNCTION_VALUE}) @function)
(export_statement value: {_FUNCTION_VALUE} @function)
[(string) (template_string) (regex)] @string (comment) @comment
"""
_GO = """
(statement_list (_) @statement) (if_statement alternative: (if_statement) @body)
[(expression_case) (default_case) (type_case) (communication_case)] @clause
(source_file (_) @member) (source_file (_ [(const_spec) (var_spec)] @member))
(source_file (_ (var_spec_list (var_spec) @member)))
[(function_declaration) (method_declaration)] @function
[(interpreted_string_literal) (raw_string_literal) (rune_literal)] @string (comment) @comment
"""
_RUST = """
(block (_) @statement) (else_clause (if_expression) @body)
(match_arm value: (_) @value) (closure_expression body: (_) @value)
(match_arm) @clause
(source_file (_) @member) (declaration_list (_) @member)
(function_item) @function
[(string_literal) (raw_string_literal) (char_literal)] @string
[(line_comment) (block_comment)] @comment
"""
_JAVA = """
(block (_) @statement) (constructor_body (_) @statement)
(switch_block_statement_group (statement) @statement)
(switch_block_statement_group (switch_expression) @statement)
(if_statement consequence: (_) @body) (if_statement alternative: (_) @body)
(for_statement body: (_) @body) (enhanced_for_statement body: (_) @body)
(while_statement body: (_) @body) (do_statement body: (_) @body)
[(switch_block_statement_group) (catch_clause)] @clause
(program (_) @member) (class_body (_) @member) (interface_body (_) @member)
(enum_body (enum_constant) @member) (enum_body_declarations (_) @member)
[(method_declaration) (constructor_declaration) (compact_constructor_declaration)] @function
[(string_literal) (character_literal)] @string [(line_comment) (block_comment)] @comment
"""

BLOCKS = frozenset({"block", "statement_block"})
CLASSES = frozenset({
    "abstract_class_declaration", "class_declaration", "class_definition", "enum_declaration",
    "impl_item", "interface_declaration", "internal_module", "mod_item", "record_declaration",
    "trait_item",
})  # fmt: skip
"""What gives its name to the functions inside it."""
COMPOUND = frozenset({
    "elif_clause", "enhanced_for_statement", "expression_switch_statement", "for_expression",
    "for_in_statement", "for_statement", "if_expression", "if_statement", "labeled_statement",
    "loop_expression", "match_expression", "match_statement", "select_statement",
    "switch_statement", "try_statement", "type_switch_statement", "while_expression",
    "while_statement", "with_statement",
})  # fmt: skip
"""Statements whose own part ends where the first one inside them begins."""
IMPORTS = {"import_declaration", "import_from_statement", "import_statement", "use_declaration"}
DECLARATIONS = CLASSES | IMPORTS | {
    "attribute_item", "const_item", "decorated_definition", "enum_item", "global_statement",
    "macro_definition", "nonlocal_statement", "static_item", "struct_item", "type_item",
}  # fmt: skip
"""What only gives a name to something."""
INERT = frozenset({
    "abstract_method_signature", "ambient_declaration", "empty_statement", "function_signature",
    "future_import_statement", "hash_bang_line", "index_signature", "inner_attribute_item", "label",
    "line_continuation", "method_signature", "type_alias_declaration", "type_alias_statement",
})  # fmt: skip
"""What does nothing when the program runs."""


@dataclass(frozen=True)
class Grammar:
    name: str
    """That of its family: TypeScript's is `javascript`."""
    query: tree_sitter.Query


@cache
def grammar_of(language: Language) -> Grammar:
    queries = {"python": _PYTHON, "go": _GO, "rust": _RUST, "java": _JAVA}
    name = language.name if language.name in queries else "javascript"
    tree_language = parser_for(language).language
    assert tree_language
    return Grammar(name, tree_sitter.Query(tree_language, queries.get(name, _JAVASCRIPT)))


def text_of(node: tree_sitter.Node | None) -> bytes:
    return (node and node.text) or b""


def child(node: tree_sitter.Node, *names: str) -> tree_sitter.Node | None:
    """Returns the node's child in the first of these fields that it has."""
    return next(filter(None, map(node.child_by_field_name, names)), None)


def unwrapped(node: tree_sitter.Node) -> tree_sitter.Node:
    """Returns what a statement is about: its expression, or what it exports or decorates."""
    if node.type == "expression_statement" and node.named_child_count == 1:
        return node.named_children[0]
    is_wrapper = node.type in ("export_statement", "decorated_definition")
    return (is_wrapper and child(node, "declaration", "definition")) or node
