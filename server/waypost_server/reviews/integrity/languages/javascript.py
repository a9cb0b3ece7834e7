"""Finds the tests and skips of node:test, jest, vitest, mocha and the like, in TypeScript too."""

import re
from collections.abc import Iterator
from dataclasses import replace

from waypost_server.reviews.integrity.file_roles import role
from waypost_server.reviews.integrity.languages.base import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.syntax import Node

_DECLARES = re.compile(
    r"(?:node:test\.|vitest\.|@[\w/-]+\.|t\.|tap\.)?(?:test\.(?=describe|it\b|test))?"
    r"([xf]?)(it|test|specify|describe|suite|context)"
    r"((?:\.(?:skip|only|todo|each|for|concurrent|serial|sequential|fail\w*|fixme|skipIf|runIf))*)"
)
_SKIP_CALL = re.compile(r"(?:(?:this|t|ctx|context|test)\.)(?:skip|todo|fixme)|pending")
_SKIP_WORDS = {"skip", "todo", "fixme"}
_NO_BODY = Node("function", "", [Node("list"), Node("list"), Node("block")])


def _find_tests(module: Module) -> Iterator[Declaration]:
    if role(module.path, ()) == "test":
        yield from _tests_under(module, module.root, "", [], [])


def _tests_under(
    module: Module, node: Node, prefix: str, skips: list[Skip], tables: list[Node]
) -> Iterator[Declaration]:
    declares = node.kind == "call" and node.arguments and _match_declaration(module, node)
    if declares:
        yield from _tests_of_call(module, node, declares, prefix, skips, tables)
    elif node.kind == "if":
        for holds, branch in zip((False, True), node.kids[1:], strict=True):
            branch_skips = module.skip_if(node.line, node.kids[0], holds=holds)
            yield from _tests_under(module, branch, prefix, skips + branch_skips, tables)
    else:
        if node.kind == "loop":
            tables = [*tables, node.kids[0]]
        elif node.kind == "call" and node.kids[0].text == "forEach":
            tables = [*tables, *node.kids[0].kids]
        for kid in node.kids:
            if kid.kids:
                yield from _tests_under(module, kid, prefix, skips, tables)
            if node.kind == "block" and kid.kind == "return":
                skips = [*skips[:10], Skip(kid.line, "outright")]


def _match_declaration(module: Module, call: Node) -> re.Match[str] | None:
    return _DECLARES.fullmatch(module.resolve(call)) or _DECLARES.fullmatch(call.dotted_name)


def _tests_of_call(
    module: Module,
    call: Node,
    declares: re.Match[str],
    prefix: str,
    outer: list[Skip],
    tables: list[Node],
) -> Iterator[Declaration]:
    letter, word, chain = declares.groups()
    modifiers = set(chain.split("."))
    skips = outer + _option_skips(module, call)
    if letter == "x" or modifiers & _SKIP_WORDS:
        skips.append(Skip(call.line, "outright"))
    if letter == "f" or "only" in modifiers:
        skips.append(Skip(call.line, "focus"))
    if modifiers & {"fails", "failing"}:
        skips.append(Skip(call.line, "inverted"))
    if given := call.kids[0].arguments:
        if modifiers & {"skipIf", "runIf"}:
            skips += module.skip_if(call.line, given[0], holds="skipIf" in modifiers)
        else:
            tables = [*tables, given[0]]
    title = prefix + call.arguments[0].text
    function = next((a for a in call.arguments if a.kind == "function"), None)
    if function is None and len(call.arguments) == 1:
        skips.append(Skip(call.line, "outright"))
    elif function is None:
        body = Node("block", "", [Node("call", "", call.arguments[1:], call.line)])
        function = Node("function", "", [Node("list"), Node("list"), body], call.line)
    function = function or _NO_BODY
    if word in ("it", "test", "specify"):
        yield Declaration(title, call.line, function, skips, tables)
    else:
        hooks = [n for n in function.body.kids if n.dotted_name in ("before", "beforeEach")]
        for code in (function.body, *(hook.body.body for hook in hooks if hook.body.kids)):
            skips += [s for node in code.kids for s in _skip_call(module, node)]
        yield from _tests_under(module, function.body, f"{title} > ", skips, tables)


def _option_skips(module: Module, call: Node) -> list[Skip]:
    skips = []
    for pair in (p for a in call.arguments if a.kind == "list" for p in a.kids if p.kind == "pair"):
        if pair.kids[0].text in _SKIP_WORDS:
            skips += module.skip_if(pair.line, pair.body)
        elif pair.kids[0].text == "only" and pair.body.text == "true":
            skips.append(Skip(pair.line, "focus"))
    return skips


def _skip_call(module: Module, call: Node) -> list[Skip]:
    if call.kind == "call" and _SKIP_CALL.fullmatch(call.dotted_name):
        return module.skip_if(call.line, next(iter(call.arguments), None))
    return []


JAVASCRIPT = Language("javascript", ("tree_sitter_javascript", "language"), _find_tests, _skip_call)
TYPESCRIPT = replace(JAVASCRIPT, grammar=("tree_sitter_typescript", "language_typescript"))
TSX = replace(JAVASCRIPT, grammar=("tree_sitter_typescript", "language_tsx"))
