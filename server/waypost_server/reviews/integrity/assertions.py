"""What a test asserts, in any of the usual libraries, and how much each assertion is worth."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from waypost_server.reviews.integrity.flow import Place
from waypost_server.reviews.integrity.syntax import (
    LITERALS,
    Node,
    dotted,
    is_constant,
    last_name,
    truth,
)

State = Literal["live", "vacuous", "swallowed", "unreachable"]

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
    state: State
    exact: bool
    """It pins a value, as opposed to a type, a range or mere presence."""
    expects_error: bool
    guarded: bool


def assertions_in(
    steps: Iterable[tuple[Node, Place]], constants: Mapping[str, Node]
) -> list[Assertion]:
    found = []
    chained: set[int] = set()
    statements: set[int] = set()
    for node, place in steps:
        if node.kind == "block":
            statements.update(map(id, node.kids))
        if node.kind not in ("call", "assert", "raise") or id(node) in chained:
            continue
        path = dotted(node) if node.kind == "call" else ""
        guarded = place.guard is not None
        if node.kind == "raise" or _FAILS.fullmatch(path):
            # `if got != want { fail }` asserts its condition.
            claim = place.guard or node
            vacuous, exact, guarded = False, claim.text == "!=" or claim.kind == "not", False
        elif node.kind == "assert" and node.kids:
            claim = node.kids[0]
            vacuous, exact = _always_holds(claim, constants), _pins(claim)
        elif _ASSERTS.search(path):
            claim, links = node, _links(node)
            chained.update(map(id, links))
            vacuous, exact = _weigh(path, links, constants, bare=id(node) in statements)
        else:
            continue
        if guarded and place.guard and place.guard.digest == claim.digest:
            vacuous = True
        state: State = "vacuous" if vacuous else "live"
        if place.dead or place.swallowed:
            state = "unreachable" if place.dead else "swallowed"
        expects_error = bool(_RAISES.search(path))
        found.append(Assertion(node.line, claim.digest, state, exact, expects_error, guarded))
    return found


def is_failure(call: Node) -> bool:
    return bool(_FAILS.fullmatch(dotted(call)))


def _links(call: Node) -> list[Node]:
    """The calls of a chain such as `expect(a).toBe(b)`, from the first."""
    links = []
    while call.kind in ("call", "member"):
        if call.kind == "call":
            links.append(call)
        call = call.kids[0]
    return links[::-1]


def _weigh(
    path: str, links: list[Node], constants: Mapping[str, Node], *, bare: bool
) -> tuple[bool, bool]:
    """Whether an assertion by call cannot fail, and whether it is exact."""
    operands = [argument for link in links for argument in link.arguments]
    if operands and dotted(operands[0]) == "t":
        del operands[0]
    verb = last_name(links[-1])
    if path in ("expect", "assertThat") and len(operands) == 1 and operands[0].kind != "number":
        # Without a matcher nothing is asserted. Chai's matchers may be properties, not calls.
        return bare, False
    if not operands or ".not." in path:
        return verb == "pass", False
    if _TRUTH.search(verb):
        # JUnit 4 puts the message first.
        claim = operands[-1] if operands[0].kind == "string" else operands[0]
        return _always_holds(claim, constants), _pins(claim)
    if _EQUALITY.search(verb) and len(operands) > 1:
        return _same(operands[0], operands[1], constants), True
    if len(links) > 1 and all(operand.kind in LITERALS for operand in operands):
        return path.startswith(("expect.to", "assertThat")), False
    return False, not _LOOSE.search(verb)


def _same(left: Node, right: Node, constants: Mapping[str, Node]) -> bool:
    left, right = (constants.get(s.text, s) if s.kind == "name" else s for s in (left, right))
    return left.digest == right.digest


def _always_holds(claim: Node, constants: Mapping[str, Node]) -> bool:
    if claim.kind == "binary" and claim.text == "==":
        return _same(claim.kids[0], claim.kids[1], constants)
    if claim.kind == "binary" and claim.text == ">=" and claim.kids[1].text == "0":
        return last_name(claim.kids[0]) in ("len", "length", "size")
    return truth(claim, constants) is True or (claim.kind == "list" and bool(claim.kids))


def _pins(claim: Node) -> bool:
    if claim.kind != "binary":
        return False
    if claim.text == "and":
        return any(map(_pins, claim.kids))
    return claim.text == "==" and not all(map(is_constant, claim.kids))
