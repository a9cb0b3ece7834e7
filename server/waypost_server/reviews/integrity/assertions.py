"""Finds a test's assertions, in any of the usual libraries, and whether each can fail."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from waypost_server.reviews.integrity.control_flow import Reachability
from waypost_server.reviews.integrity.syntax import LITERALS, Node, is_constant, static_truth

AssertionState = Literal["live", "vacuous", "swallowed", "unreachable"]

_ASSERTS = re.compile(
    r"(?:^|\.)(?:_?(?:debug_|prop_)?assert|should\b|require\.|verify)|^expect"
    r"|(?:^|\.)(?:raises|warns|deprecated_call)$|^(?:t|tt|st|tap)\.(?:is|not|ok|true|false|same"
    r"|pass|plan|match|throws|rejects|error|like|snapshot|\w*[eE]qual|\w+Same|notOk|truthy|falsy)"
    r"|^(?:(?:not)?(?:[dD]eep)?(?:[sS]trict)?[eE]qual|ok|throws|rejects|doesNot[A-Z]\w+)$"
)
_FAILS = re.compile(r"(?:t|tt|tb|b|f)\.(?:Error|Fatal|Fail)\w*|(?:\w+\.)?fail|panic!")
_EQUALITY = re.compile(r"(?i)(?<!not)(?<!not_)(?:equals?(?:to)?|_eq!|tobe|same|\bis|assertis)$")
_TRUTH = re.compile(r"(?i)(?:assert!?|true|ok|truthy)$")
_LOOSE = re.compile(
    r"(?i)not|true$|ok$|truthy|defined|instance|greater|less|contain|match$|assertin$|almost|close"
)
_RAISES = re.compile(r"(?i)raises|throw|rejects|warns|panics")


@dataclass(frozen=True)
class Assertion:
    line: int
    digest: int
    state: AssertionState
    exact: bool
    """It demands one value, as opposed to a type, a range or mere presence."""
    expects_error: bool
    conditional: bool


def assertions_in(
    flow: Iterable[tuple[Node, Reachability]], constants: Mapping[str, Node]
) -> list[Assertion]:
    found = []
    chained: set[int] = set()
    statements: set[int] = set()
    for node, reach in flow:
        if node.kind == "block":
            statements.update(map(id, node.kids))
        if node.kind not in ("call", "assert", "raise") or id(node) in chained:
            continue
        path = node.dotted_name if node.kind == "call" else ""
        conditional = reach.condition is not None
        if node.kind == "raise" or _FAILS.fullmatch(path):
            # `if got != want { fail }` asserts its condition.
            claim = reach.condition or node
            vacuous = conditional = False
            exact = claim.text == "!=" or claim.kind == "not"
        elif node.kind == "assert" and node.kids:
            claim = node.kids[0]
            vacuous, exact = _always_holds(claim, constants), _is_exact(claim)
        elif _ASSERTS.search(path):
            claim, links = node, _chained_calls(node)
            chained.update(map(id, links))
            vacuous, exact = _classify_call(path, links, constants, bare=id(node) in statements)
        else:
            continue
        if conditional and reach.condition and reach.condition.digest == claim.digest:
            vacuous = True
        state: AssertionState = "vacuous" if vacuous else "live"
        if reach.dead or reach.swallowed:
            state = "unreachable" if reach.dead else "swallowed"
        expects_error = bool(_RAISES.search(path))
        found.append(Assertion(node.line, claim.digest, state, exact, expects_error, conditional))
    return found


def is_fail_call(call: Node) -> bool:
    return bool(_FAILS.fullmatch(call.dotted_name))


def _chained_calls(call: Node) -> list[Node]:
    """Returns the calls of a chain such as `expect(a).toBe(b)`, from the first."""
    links = []
    while call.kind in ("call", "member"):
        if call.kind == "call":
            links.append(call)
        call = call.kids[0]
    return links[::-1]


def _classify_call(
    path: str, links: list[Node], constants: Mapping[str, Node], *, bare: bool
) -> tuple[bool, bool]:
    """Returns whether an assertion by call always holds, and whether it is exact."""
    operands = [argument for link in links for argument in link.arguments]
    if operands and operands[0].dotted_name == "t":
        del operands[0]
    verb = links[-1].last_name
    if path in ("expect", "assertThat") and len(operands) == 1 and operands[0].kind != "number":
        # Without a matcher nothing is asserted. Chai's matchers may be properties, not calls.
        return bare, False
    if not operands or ".not." in path:
        return verb == "pass", False
    if _TRUTH.search(verb):
        # JUnit 4 puts the message first.
        claim = operands[-1] if operands[0].kind == "string" else operands[0]
        return _always_holds(claim, constants), _is_exact(claim)
    if _EQUALITY.search(verb) and len(operands) > 1:
        return _is_same_value(operands[0], operands[1], constants), True
    if len(links) > 1 and all(operand.kind in LITERALS for operand in operands):
        return path.startswith(("expect.to", "assertThat")), False
    return False, not _LOOSE.search(verb)


def _is_same_value(left: Node, right: Node, constants: Mapping[str, Node]) -> bool:
    left, right = (constants.get(s.text, s) if s.kind == "name" else s for s in (left, right))
    return left.digest == right.digest


def _always_holds(claim: Node, constants: Mapping[str, Node]) -> bool:
    if claim.kind == "binary" and claim.text == "==":
        return _is_same_value(claim.kids[0], claim.kids[1], constants)
    if claim.kind == "binary" and claim.text == ">=" and claim.kids[1].text == "0":
        return claim.kids[0].last_name in ("len", "length", "size")
    return static_truth(claim, constants) is True or (claim.kind == "list" and bool(claim.kids))


def _is_exact(claim: Node) -> bool:
    if claim.kind != "binary":
        return False
    if claim.text == "and":
        return any(map(_is_exact, claim.kids))
    return claim.text == "==" and not all(map(is_constant, claim.kids))
