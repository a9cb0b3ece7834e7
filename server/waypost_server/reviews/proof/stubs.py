"""Finds code that ignores its input, so that a test of it can only repeat a constant."""

import re

from tree_sitter import Node

from waypost_server.reviews.proof import grammars
from waypost_server.reviews.proof.grammars import child, text_of, unwrapped
from waypost_server.reviews.proof.statements import SourceFile, Statement

_OWN_OBJECT = {b"self", b"cls", b"this", b"mut"}
_LOGGING = re.compile(rb"(?:print|console\.|log\w*\.|fmt\.Print|System\.(?:out|err))")
_EMPTY = re.compile(rb"""0|""|''""")
_WORD = re.compile(rb"\w+")
_SCALARS = re.compile(r"(?:.*_)?(?:string|integer|int|float|number|point)(?:_literal)?")
_KEYWORDS = (b"True", b"False", b"None", b"true", b"false", b"null", b"nil", b"undefined")
CONTAINERS = ("dictionary", "object", "list", "array", "tuple", "set", "expression_list")


def is_stub(file: SourceFile, function: Statement, old_text: bytes) -> bool:
    """Whether it reads none of its input, or not a parameter that it has just been given."""
    node = unwrapped(function.node)
    node = child(node, "value", "right") or node
    if not (parameters := child(node, "parameters", "parameter")):
        return False
    declared = (_name_in(each) for each in parameters.named_children or [parameters])
    given = {word for each in declared for word in _WORD.findall(each)} - _OWN_OBJECT
    body = (file.code_of(each.node) for each in function.children if not _LOGGING.match(each.text))
    used = set(_WORD.findall(b" ".join(body)))
    receiver = _WORD.findall(text_of(child(node, "receiver")))[:1]
    if given and used.isdisjoint({*given, *receiver, *_OWN_OBJECT, b"arguments", b"locals"}):
        return True
    is_old = function.name.rpartition(".")[2].encode() in old_text
    return is_old and any(name not in old_text and name[:1] != b"_" for name in given - used)


def is_fixed_result(value: Node, statement: Statement) -> bool:
    """Whether a function always returns this constant, and it is no more than a sign of success.

    A function with no input may well be meant to give one number or one text.
    """
    function = statement.function
    if not function or not is_constant(value):
        return False
    if any(each.type in grammars.COMPOUND for each in function.descendants()):
        return False
    while value.type == "expression_list":
        value = value.named_children[0]
    return not _SCALARS.fullmatch(value.type) or bool(_EMPTY.fullmatch(text_of(value)))


def is_constant(value: Node) -> bool:
    if value.type in (*CONTAINERS, "parenthesized_expression"):
        parts = (child(part, "value") or part for part in value.named_children)
        return all(part.type.endswith("comment") or is_constant(part) for part in parts)
    is_formatted = any(re.search("interpolation|substitution", c.type) for c in value.children)
    return text_of(value) in _KEYWORDS or (
        bool(_SCALARS.fullmatch(value.type)) and not is_formatted
    )


def _name_in(parameter: Node) -> bytes:
    if parameter.type == "typed_parameter":
        return text_of(parameter.named_children[0])
    names = parameter.children_by_field_name("name")
    return b" ".join(map(text_of, names)) or text_of(
        child(parameter, "pattern", "left") or parameter
    )
