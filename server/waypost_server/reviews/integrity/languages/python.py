"""pytest and unittest."""

import re
from collections.abc import Iterator

from waypost_server.reviews.integrity.flow import Flow
from waypost_server.reviews.integrity.languages.dialect import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.syntax import Node, dotted, last_name, names

_COLLECTED = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$")
_SKIP_CALL = re.compile(r"pytest\.(?:skip|xfail)|self\.skipTest|(?:[\w.]+\.)?SkipTest")
_SET_UP = re.compile(r"(?i)set_?up(?:_?(?:class|method|module|function))?")


def _declarations(module: Module) -> Iterator[Declaration]:
    if _COLLECTED.search(module.path):
        inherited = {name for c in module.root.walk("class") for name in names(c.kids[1])}
        # A later definition of a name replaces the earlier one.
        yield from {d.name: d for d in _scope(module, module.root, "", [], inherited)}.values()


def _scope(
    module: Module, body: Node, prefix: str, outer: list[Skip], inherited: set[str]
) -> Iterator[Declaration]:
    skips = (outer + scope_skips(module, body))[:10]
    withdrawn = {
        dotted(node.kids[0]).partition(".")[0]: Skip(node.line, "outright")
        for node in body.kids
        if (node.kind == "assign" and (node.body.text == "null" or _opts_out(node)))
        or (node.kind == "other" and node.text == "del" and node.kids)
    }
    for node in body.kids:
        if node.kind == "if":
            for holds, branch in zip((False, True), node.kids[1:], strict=True):
                gate = module.skip_if(node.line, node.kids[0], holds=holds)
                yield from _scope(module, branch, prefix, skips + gate, inherited)
        if node.kind not in ("function", "class"):
            continue
        own = skips + [skip for mark in node.marks for skip in _mark(module, mark)]
        own += [withdrawn[node.text]] if node.text in withdrawn else []
        if node.kind == "class":
            bases = names(node.kids[1]) - {"object"}
            if node.text.startswith("Test") or bases or node.text in inherited:
                yield from _scope(module, node.body, f"{prefix}{node.text}::", own, inherited)
        elif node.text.startswith("test") and "fixture" not in map(last_name, node.marks):
            tables = [m.arguments[1] for m in node.marks if _is_table(m)]
            yield Declaration(prefix + node.text, node.line, node, own, tables)


def _is_table(mark: Node) -> bool:
    return last_name(mark) == "parametrize" and len(mark.arguments) > 1


def _opts_out(assignment: Node) -> bool:
    return last_name(assignment.kids[0]) == "__test__" and assignment.body.text == "false"


def scope_skips(module: Module, body: Node) -> list[Skip]:
    """The skips that a module or class puts on every test in it."""
    skips = []
    for node in body.kids:
        if node.kind == "assign" and node.kids[0].text == "pytestmark":
            marks = node.body.kids if node.body.kind == "list" else [node.body]
            skips += [skip for mark in marks for skip in _mark(module, mark)]
        elif node.kind == "assign" and node.kids[0].kind == "name" and _opts_out(node):
            skips.append(Skip(node.line, "outright"))
        elif node.kind != "class" and (node.kind != "function" or _runs_first(node)):
            code = node.body if node.kind == "function" else node
            for call, place in Flow(code, module.bindings, python=True).steps:
                if call.kind == "call" and not place.dead and not place.function:
                    found = _skip_call(module, call)
                    skips += [Skip(call.line, "conditional") if place.guard else s for s in found]
    return skips


def _runs_first(function: Node) -> bool:
    return bool(_SET_UP.fullmatch(function.text)) or "autouse" in names(function.kids[0])


def _mark(module: Module, mark: Node) -> list[Skip]:
    verb = module.resolve(mark).rpartition(".")[2]
    call = module.bindings.get(mark.text, mark) if mark.kind == "name" else mark
    given = [a for a in call.arguments if a.kind != "keyword" or a.text == "condition"]
    condition = next((a.body if a.kind == "keyword" else a for a in given), None)
    if verb in ("skip", "expectedFailure"):
        return [Skip(mark.line, "outright")]
    if verb in ("skipif", "skipIf", "xfail", "skipUnless"):
        if condition and condition.kind == "string":  # pytest evaluates it
            condition = None if condition.text == "True" else Node("other")
        return module.skip_if(mark.line, condition, holds=verb != "skipUnless")
    return []


def _skip_call(module: Module, call: Node) -> list[Skip]:
    path = module.resolve(call)
    if path == "pytest.importorskip":
        return [Skip(call.line, "conditional")]
    if path.endswith((".add_marker", ".applymarker")) and call.arguments:
        return _mark(module, call.arguments[0])
    return [Skip(call.line, "outright")] if _SKIP_CALL.fullmatch(path) else []


PYTHON = Language("python", ("tree_sitter_python", "language"), _declarations, _skip_call)
