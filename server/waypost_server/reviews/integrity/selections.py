"""Finds the constants by which code treats one value differently from others, in whatever form."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations

from waypost_server.reviews.integrity.control_flow import is_logging_call
from waypost_server.reviews.integrity.syntax import Node, is_constant

_MAX_TABLE_NODES = 400
_MAX_SUBJECT_NODES = 60
_WHOLE = re.compile(
    r"(?i)(?:deep|strict|content|is_?deep_?strict)?equals?(?:ignorecase|fold)?|eq|ne|is|compare_?to"
    r"|eq_ignore_ascii_case|localecompare|has|contains_?key|get(?:ordefault)?|discard|remove|delete"
    r"|pop|difference|without|matches!"
)
_PART = re.compile(
    r"(?i)(?:starts|ends)_?with|has(?:pre|suf)fix|includes|contains|(?:last)?index_?(?:of)?|r?find"
    r"|replace(?:_?all)?|count"
)
_REGEX = re.compile(r"(?i)(?:full|is_)?match(?:es|string)?|search|test|sub|matcher")
_WRAPS = re.compile(
    r"(?i)(?:frozen|hash)?set|tuple|vec!|of|aslist|from|new|map|some|freeze|regexp|(?:must)?compile"
)
_BY_KEY = re.compile(r"(?i)get(?:ordefault)?|pop|has|contains_?key")
_REGEX_SYNTAX = re.compile(r"\\[a-zA-Z]|\[[^\]]*\]|\{[\d,]*\}|\(\?[a-z:!=<]*|(?<!\\)[\^$.*+?()|]")


@dataclass(frozen=True)
class Choice:
    """One constant that a subject is tested against."""

    value: Node
    subject: Node
    line: int
    is_part: bool = False
    """It is sought within the subject, as a prefix is."""
    is_key: bool = False
    """It is looked up in the subject, as the name of any field is."""
    leaves_out: bool = False
    """The test is that the subject is not this value."""
    clause: Node | None = None
    """The `and` or `or` that it is part of."""
    result: Node | None = None
    """What is done or given when it matches, if that is plain."""


def choices_in(code: Node, constants: Mapping[str, Node]) -> Iterator[Choice]:
    pending: list[tuple[Node, Node | None, Node | None]] = [(code, None, None)]
    while pending:
        node, clause, result = pending.pop()
        if node.kind == "raise" or (node.kind == "call" and is_logging_call(node)):
            continue
        for choice in _choices_at(node, constants):
            if choice.subject.size <= _MAX_SUBJECT_NODES:
                yield replace(choice, clause=clause, result=choice.result or result)
        if node.kind == "if":
            pending += [(node.kids[0], None, node.kids[1])]
            pending += [(kid, None, None) for kid in node.kids[1:]]
            continue
        if node.kind == "binary" and node.text in ("and", "or"):
            clause = clause or node
        elif node.kind in ("function", "block"):
            clause = result = None
        pending += [(kid, clause, result) for kid in node.kids if kid.kids]


def _choices_at(node: Node, constants: Mapping[str, Node]) -> Iterator[Choice]:
    if node.kind == "binary" and node.text in ("==", "!=", "in", "not in"):
        left, right = node.kids
        found = [
            *_against(left, right, node.line, constants),
            *_against(right, left, node.line, constants, is_part="in" in node.text),
        ]
        if left.kind == right.kind == "list" and len(left.kids) == len(right.kids):
            pairs = zip(left.kids, right.kids, strict=True)
            found = [c for one, other in pairs for c in _against(one, other, node.line, constants)]
        yield from (replace(each, leaves_out=node.text in ("!=", "not in")) for each in found)
        # A whole list, or a date that is built of numbers, may be a sample though no part is.
        parts = [kid.text for kid in right.walk("string", "number")] if right.size < 50 else []
        is_whole = (
            "in" not in node.text and right.kind in ("list", "call") and not is_constant(left)
        )
        if is_whole and len(set(parts)) > 2:
            yield Choice(Node("list", ", ".join(parts), [right]), left, node.line)
    elif node.kind == "binary" and node.text == "-" and node.body.kind != "number":
        if _resolved(node.body, constants).kind in ("list", "call"):
            yield from _against(node.kids[0], node.body, node.line, constants)
    elif node.kind == "binary" and node.text in ("<", "<="):
        yield from _within_tolerance(node, constants)
    elif node.kind == "index" and len(node.kids) == 2:
        if _resolved(node.kids[0], constants).kind in ("list", "call"):
            rows = _against(node.body, node.kids[0], node.line, constants)
            yield from (row for row in rows if row.result)
        else:
            keys = _against(node.kids[0], node.body, node.line, constants)
            yield from (replace(key, is_key=True) for key in keys)
    elif node.kind == "binary" and node.text == "and":
        yield from _within_range([_as_less(kid) for kid in node.kids], node.line)
    elif node.kind == "other" and re.fullmatch(r"[<>]=? [<>]=?", node.text):
        links = zip(node.text.split(), pairwise(node.kids), strict=False)
        chain = [_as_less(Node("binary", sign, list(pair))) for sign, pair in links]
        yield from _within_range(chain, node.line)
    elif node.kind == "other" and node.text == "let =" and len(node.kids) == 2:
        yield from _against(node.body, node.kids[0], node.line, constants)
    elif node.kind == "call" and node.arguments:
        yield from _in_call(node, constants)


def _in_call(call: Node, constants: Mapping[str, Node]) -> Iterator[Choice]:
    name = call.last_name
    is_regex, is_part = bool(_REGEX.fullmatch(name)), bool(_PART.fullmatch(name))
    if not (is_regex or is_part or _WHOLE.fullmatch(name)):
        return
    receiver = call.kids[0].kids[:1]
    # In `strings.Contains(s, "x")` and `re.match("x", s)`, the receiver is only a library.
    is_static = call.dotted_name.partition(".")[0] in (
        "strings",
        "slices",
        "re",
        "regexp",
        "Objects",
    )
    is_static &= bool(receiver) and receiver[0].kind == "name"
    operands = (call.arguments if is_static or not receiver else (*receiver, *call.arguments))[:2]
    if name == "sub" and is_static:
        operands = call.arguments[::2][:2]
    if len(operands) < 2:
        return
    first, second = operands
    found = _against(first, second, call.line, constants, is_part=is_part or is_regex)
    if _BY_KEY.fullmatch(name):
        found = (replace(choice, is_key=True) for choice in found)
    yield from _fixed_texts(found) if is_regex else found
    found = _against(second, first, call.line, constants)
    yield from _fixed_texts(found) if is_regex else found


def _fixed_texts(patterns: Iterator[Choice]) -> Iterator[Choice]:
    """Yields the longest run of plain text in each alternative of the regular expressions."""
    for choice in patterns:
        for alternative in choice.value.text.replace("\\\\", "\\").split("|"):
            text = max(_REGEX_SYNTAX.split(alternative), key=len).replace("\\", "")
            yield replace(choice, value=Node("string", text), is_part=True)


def _within_tolerance(node: Node, constants: Mapping[str, Node]) -> Iterator[Choice]:
    """Reads `abs(x - 19.99) < 0.001` as the equality that it is."""
    if node.kids[0].last_name.lower() == "abs" and re.match(r"0\.0|1e-", node.body.text):
        for difference in node.kids[0].walk("binary"):
            if difference.text == "-":
                yield from _against(difference.kids[0], difference.body, node.line, constants)


def _as_less(node: Node) -> Node:
    """Returns `b < a` for `a > b`, and any other node as it is."""
    if node.kind == "binary" and node.text in (">", ">="):
        return Node("binary", node.text.replace(">", "<"), list(node.kids)[::-1])
    return node


def _within_range(bounds: Sequence[Node], line: int) -> Iterator[Choice]:
    """Reads `45 < x` together with `x < 47` as the equality that it is."""
    bounds = [each for each in bounds if each.text in ("<", "<=") and len(each.kids) == 2]
    for low, high in permutations(bounds, 2):
        ends = low.kids[0].text, high.body.text
        if low.body.digest == high.kids[0].digest and all(
            re.fullmatch(r"\d{1,18}", end) for end in ends
        ):
            first, last = int(ends[0]) + (low.text == "<"), int(ends[1]) - (high.text == "<")
            if first == last:
                yield Choice(Node("number", str(first)), low.body, line)


def _against(
    subject: Node, other: Node, line: int, constants: Mapping[str, Node], *, is_part: bool = False
) -> Iterator[Choice]:
    other = _resolved(other, constants)
    if other.size <= _MAX_TABLE_NODES and not is_constant(subject):
        for value, result in _entries(other, constants):
            yield Choice(value, subject, line, is_part, result=result)


def _resolved(node: Node, constants: Mapping[str, Node]) -> Node:
    if node.kind == "other" and len(node.kids) == 1 and node.kids[0].kind == "name":
        node = node.kids[0]
    is_named = node.kind == "name" or (node.kind == "member" and node.text.lower() != node.text)
    if is_named or (node.kind == "member" and node.kids[0].text in ("self", "this", "cls")):
        return constants.get(node.text, node)
    return node


def _entries(node: Node, constants: Mapping[str, Node]) -> Iterator[tuple[Node, Node | None]]:
    """Yields the literals that a value, a pattern or a table's keys consist of."""
    if node.kind in ("string", "number"):
        yield node, None
    elif node.kind == "binary" and node.text == "+":
        if all(kid.kind == "string" for kid in node.kids):
            yield Node("string", "".join(kid.text for kid in node.kids)), None
    elif node.kind == "other" and node.text.startswith("/") and node.kids:
        yield Node("string", node.kids[0].text), None
    elif node.kind == "pair":
        yield from ((key, node.body) for key, _ in _entries(node.kids[0], {}))
    elif node.kind == "call" and node.dotted_name == "Map.of":
        for key, result in zip(node.arguments[::2], node.arguments[1::2], strict=False):
            yield from ((each, result) for each, _ in _entries(key, {}))
    else:
        for kid in _items(node):
            yield from _entries(_resolved(kid, constants), {})


def _items(node: Node) -> Sequence[Node]:
    if node.kind == "list" or (
        node.kind in ("other", "binary") and node.text in ("|", "", "as", "as const")
    ):
        return node.kids
    if node.kind != "call":
        return ()
    if _WRAPS.fullmatch(node.last_name):
        return node.arguments
    converts = node.last_name in ("to_string", "to_owned", "into", "unwrap", "iter", "keys")
    return node.kids[0].kids[:1] if converts else ()
