"""Works out whether a piece of code runs, and whether its failure would be noticed."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from waypost_server.reviews.integrity.syntax import Node, names, static_truth

_FAILURE = {"AssertionError"}
_CATCH_ALL = {*_FAILURE, "AssertionFailedError", "BaseException", "Throwable", "Error"}
_LOGGING_CALL = re.compile(
    r"(?:e?print\w*!?|(?:console|log|logger|logging|warnings|traceback|fmt|System)\..*"
    r"|.*\.(?:Logf?|printStackTrace|skip|skipTest|xfail)|str|repr)"
)


class Reachability(NamedTuple):
    """Whether a node runs, and whether a failure in it would be swallowed."""

    condition: Node | None = None
    """The nearest condition that decides whether this runs."""
    dead: bool = False
    swallowed: bool = False
    function: Node | None = None
    """The nearest function around it, within the code that was traced."""


def is_logging_call(call: Node) -> bool:
    return bool(_LOGGING_CALL.fullmatch(call.dotted_name))


class ControlFlow:
    """Lists every node of some code in `nodes`, each with its reachability."""

    def __init__(self, code: Node, constants: Mapping[str, Node], *, python: bool) -> None:
        self._constants = constants
        # Only Python's failed assertions are ordinary exceptions.
        self._catch_all = _CATCH_ALL | {"Exception"} if python else _CATCH_ALL
        self.nodes: list[tuple[Node, Reachability]] = []
        self._visit(code, Reachability())

    def _visit(self, node: Node, reach: Reachability) -> None:
        self.nodes.append((node, reach))
        if node.kind == "block":
            for statement in node.kids:
                self._visit(statement, reach)
                skips_rest = self._skips_rest(statement)
                if skips_rest:
                    reach = reach._replace(dead=True)
                elif skips_rest is None:
                    reach = reach._replace(condition=statement.kids[0])
        elif node.kids:
            for kid, inner in zip(node.kids, self._child_reachability(node, reach), strict=True):
                self._visit(kid, inner)

    def _child_reachability(self, node: Node, reach: Reachability) -> list[Reachability]:
        reaches = [reach] * len(node.kids)
        if node.kind in ("if", "loop"):
            holds = static_truth(node.kids[0], self._constants)
            if holds is None and node.kind == "if":
                reaches[1:] = [reach._replace(condition=node.kids[0])] * 2
            elif holds is False:
                reaches[1] = reach._replace(dead=True)
            elif node.kind == "if":
                reaches[2] = reach._replace(dead=True)
        elif node.kind == "function":
            reaches[-1] = reach._replace(function=node)
        elif node.kind == "handler":
            reaches[-1] = reach._replace(condition=node)
        elif self._swallows(node):
            covered = 0 if node.kind == "try" or node.last_name == "catch" else -1
            reaches[covered] = reach._replace(swallowed=True)
        return reaches

    def _skips_rest(self, statement: Node) -> bool | None:
        """Whether what follows is passed over: always, never, or (None) sometimes."""
        if statement.kind == "if":
            condition, then, otherwise = statement.kids
            holds = static_truth(condition, self._constants)
            if holds is None:
                return None if then.kids and self._skips_rest(then.kids[-1]) else False
            taken = then if holds else otherwise
            return bool(taken.kids and self._skips_rest(taken.kids[-1]))
        continues = statement.kind == "other" and statement.text == "continue"
        return continues or statement.kind == "return"

    def _swallows(self, node: Node) -> bool:
        if node.kind == "with":
            return any(
                names(call) & (self._catch_all if call.last_name == "suppress" else _FAILURE)
                for call in node.kids[0].walk("call")
                if call.last_name in ("suppress", "raises", "assertRaises")
            )
        if node.kind == "call" and node.arguments and node.body.kind == "function":
            return node.last_name == "catch" and only_logs(node.body.body)
        if node.kind != "try" or not node.kids:
            return False
        # An attempt that leaves on success is a retry, and something else reports giving up.
        if any(s.kind == "return" or s.text == "break" for s in node.kids[0].kids):
            return False
        for handler in (kid for kid in node.kids if kid.kind == "handler"):
            types = {name for name in names(handler.kids[0]) if name[:1].isupper()}
            if not types or types & self._catch_all:
                return only_logs(handler.body)
        return False


def only_logs(body: Node) -> bool:
    acts = any(body.walk("raise", "assert", "assign"))
    return not acts and all(map(is_logging_call, body.walk("call")))
