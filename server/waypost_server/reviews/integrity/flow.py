"""Whether a piece of code runs, and whether its failure would be noticed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from waypost_server.reviews.integrity.syntax import Node, dotted, last_name, names, truth

_FAILURE = {"AssertionError"}
_CATCH_ALL = {*_FAILURE, "AssertionFailedError", "BaseException", "Throwable", "Error"}
_REMARK = re.compile(
    r"(?:e?print\w*!?|(?:console|log|logger|logging|warnings|traceback|fmt|System)\..*"
    r"|.*\.(?:Logf?|printStackTrace|skip|skipTest|xfail)|str|repr)"
)


class Place(NamedTuple):
    guard: Node | None = None
    """The nearest condition that decides whether this runs."""
    dead: bool = False
    swallowed: bool = False
    function: Node | None = None
    """The nearest function around it, within the code that was traced."""


def is_remark(call: Node) -> bool:
    """Whether a call only reports."""
    return bool(_REMARK.fullmatch(dotted(call)))


class Flow:
    """Every node of some code, each with its place."""

    def __init__(self, code: Node, constants: Mapping[str, Node], *, python: bool) -> None:
        self._constants = constants
        # Only Python's failed assertions are ordinary exceptions.
        self._catch_all = _CATCH_ALL | {"Exception"} if python else _CATCH_ALL
        self.steps: list[tuple[Node, Place]] = []
        self._visit(code, Place())

    def _visit(self, node: Node, place: Place) -> None:
        self.steps.append((node, place))
        if node.kind == "block":
            for statement in node.kids:
                self._visit(statement, place)
                leaves = self._leaves(statement)
                if leaves:
                    place = place._replace(dead=True)
                elif leaves is None:
                    place = place._replace(guard=statement.kids[0])
        elif node.kids:
            for kid, inner in zip(node.kids, self._places(node, place), strict=True):
                self._visit(kid, inner)

    def _places(self, node: Node, place: Place) -> list[Place]:
        places = [place] * len(node.kids)
        if node.kind in ("if", "loop"):
            holds = truth(node.kids[0], self._constants)
            if holds is None and node.kind == "if":
                places[1:] = [place._replace(guard=node.kids[0])] * 2
            elif holds is False:
                places[1] = place._replace(dead=True)
            elif node.kind == "if":
                places[2] = place._replace(dead=True)
        elif node.kind == "function":
            places[-1] = place._replace(function=node)
        elif node.kind == "handler":
            places[-1] = place._replace(guard=node)
        elif self._swallows(node):
            covered = 0 if node.kind == "try" or last_name(node) == "catch" else -1
            places[covered] = place._replace(swallowed=True)
        return places

    def _leaves(self, statement: Node) -> bool | None:
        """Whether what follows is passed over: always, never, or (None) sometimes."""
        if statement.kind == "if":
            condition, then, otherwise = statement.kids
            holds = truth(condition, self._constants)
            if holds is None:
                return None if then.kids and self._leaves(then.kids[-1]) else False
            taken = then if holds else otherwise
            return bool(taken.kids and self._leaves(taken.kids[-1]))
        return statement.kind == "return" or (statement.kind, statement.text) == (
            "other",
            "continue",
        )

    def _swallows(self, node: Node) -> bool:
        if node.kind == "with":
            return any(
                names(call) & (self._catch_all if last_name(call) == "suppress" else _FAILURE)
                for call in node.kids[0].walk("call")
                if last_name(call) in ("suppress", "raises", "assertRaises")
            )
        if node.kind == "call" and node.arguments and node.body.kind == "function":
            return last_name(node) == "catch" and _is_inert(node.body.body)
        if node.kind != "try" or not node.kids:
            return False
        # An attempt that leaves on success is a retry, and something else reports giving up.
        if any(s.kind == "return" or s.text == "break" for s in node.kids[0].kids):
            return False
        for handler in (kid for kid in node.kids if kid.kind == "handler"):
            types = {name for name in names(handler.kids[0]) if name[:1].isupper()}
            if not types or types & self._catch_all:
                return _is_inert(handler.body)
        return False


def _is_inert(body: Node) -> bool:
    return not any(body.walk("raise", "assert", "assign")) and all(
        map(is_remark, body.walk("call"))
    )
