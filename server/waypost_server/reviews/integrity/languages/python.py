"""Finds the tests and skips of pytest and unittest."""

import re
from collections.abc import Iterator

from waypost_server.reviews.integrity.control_flow import ControlFlow
from waypost_server.reviews.integrity.languages.base import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.syntax import Node, base_class_names, names

_COLLECTED = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py$")
_SKIP_CALL = re.compile(r"pytest\.(?:skip|xfail)|self\.skipTest|(?:[\w.]+\.)?SkipTest")
_SET_UP = re.compile(r"(?i)set_?up(?:_?(?:class|method|module|function))?")


def _find_tests(module: Module) -> Iterator[Declaration]:
    if _COLLECTED.search(module.path):
        inherited = base_class_names(module.root)
        # A later definition of a name replaces the earlier one.
        tests = _tests_in(module, module.root, "", [], inherited)
        yield from {test.name: test for test in tests}.values()


def _tests_in(
    module: Module, body: Node, prefix: str, outer: list[Skip], inherited: set[str]
) -> Iterator[Declaration]:
    skips = (outer + scope_skips(module, body))[:10]
    disabled = {
        node.kids[0].dotted_name.partition(".")[0]: Skip(node.line, "outright")
        for node in body.kids
        if (node.kind == "assign" and (node.body.text == "null" or _opts_out(node)))
        or (node.kind == "other" and node.text == "del" and node.kids)
    }
    for node in body.kids:
        if node.kind == "if":
            for holds, branch in zip((False, True), node.kids[1:], strict=True):
                branch_skips = module.skip_if(node.line, node.kids[0], holds=holds)
                yield from _tests_in(module, branch, prefix, skips + branch_skips, inherited)
        if node.kind not in ("function", "class"):
            continue
        own = skips + [skip for mark in node.marks for skip in _mark_skips(module, mark)]
        own += [disabled[node.text]] if node.text in disabled else []
        if node.kind == "class":
            bases = names(node.kids[1]) - {"object"}
            if node.text.startswith("Test") or bases or node.text in inherited:
                yield from _tests_in(module, node.body, f"{prefix}{node.text}::", own, inherited)
        elif node.text.startswith("test") and "fixture" not in (m.last_name for m in node.marks):
            tables = [m.arguments[1] for m in node.marks if _is_parametrize(m)]
            yield Declaration(prefix + node.text, node.line, node, own, tables)


def _is_parametrize(mark: Node) -> bool:
    return mark.last_name == "parametrize" and len(mark.arguments) > 1


def _opts_out(assignment: Node) -> bool:
    return assignment.kids[0].last_name == "__test__" and assignment.body.text == "false"


def scope_skips(module: Module, body: Node) -> list[Skip]:
    """Returns the skips that a module or class puts on every test in it."""
    skips = []
    for node in body.kids:
        if node.kind == "assign" and node.kids[0].text == "pytestmark":
            marks = node.body.kids if node.body.kind == "list" else [node.body]
            skips += [skip for mark in marks for skip in _mark_skips(module, mark)]
        elif node.kind == "assign" and node.kids[0].kind == "name" and _opts_out(node):
            skips.append(Skip(node.line, "outright"))
        elif node.kind != "class" and (node.kind != "function" or _is_setup(node)):
            code = node.body if node.kind == "function" else node
            for call, reach in ControlFlow(code, module.bindings, python=True).nodes:
                if call.kind == "call" and not reach.dead and not reach.function:
                    found = _skip_call(module, call)
                    conditional = Skip(call.line, "conditional")
                    skips += [conditional if reach.condition else skip for skip in found]
    return skips


def _is_setup(function: Node) -> bool:
    return bool(_SET_UP.fullmatch(function.text)) or "autouse" in names(function.kids[0])


def _mark_skips(module: Module, mark: Node) -> list[Skip]:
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
        return _mark_skips(module, call.arguments[0])
    return [Skip(call.line, "outright")] if _SKIP_CALL.fullmatch(path) else []


PYTHON = Language("python", ("tree_sitter_python", "language"), _find_tests, _skip_call)
