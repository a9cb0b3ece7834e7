"""Finds the tests and skips of JUnit and TestNG."""

from collections.abc import Iterator

from waypost_server.reviews.integrity.file_roles import role
from waypost_server.reviews.integrity.languages.base import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.syntax import Node, names

_TEST_MARKS = {"Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate"}


def _find_tests(module: Module) -> Iterator[Declaration]:
    if role(module.path, ()) == "test":
        for node in module.root.kids:
            if node.kind == "class":
                yield from _tests_in_class(node, "", [])


def _tests_in_class(owner: Node, prefix: str, outer: list[Skip]) -> Iterator[Declaration]:
    skips = outer + _skips(owner)
    junit3 = "TestCase" in names(owner.kids[1])
    for node in owner.body.kids:
        if node.kind == "class":
            yield from _tests_in_class(node, f"{prefix}{owner.text}.", skips)
        elif node.kind == "function":
            marks = {mark.last_name for mark in node.marks}
            declared = marks & _TEST_MARKS or (junit3 and node.text.startswith("test"))
            if declared and not marks & {"private", "static"}:
                sources = [mark for mark in node.marks if mark.last_name.endswith("Source")]
                tables = [table for mark in sources for table in mark.walk("list")]
                name = f"{prefix}{owner.text}.{node.text}"
                yield Declaration(name, node.line, node, skips + _skips(node), tables)


def _skips(node: Node) -> list[Skip]:
    skips = []
    for mark in node.marks:
        name = mark.last_name
        options = {a.text: a.body.text for a in mark.arguments if a.kind == "keyword"}
        if name in ("Disabled", "Ignore") or options.get("enabled") == "false":
            skips.append(Skip(mark.line, "outright"))
        elif name.startswith(("Disabled", "Enabled")):
            skips.append(Skip(mark.line, "conditional"))
        elif options.keys() & {"expected", "expectedExceptions"}:
            skips.append(Skip(mark.line, "inverted"))
    return skips


def _skip_call(module: Module, call: Node) -> list[Skip]:
    name = call.last_name
    if name in ("assumeTrue", "assumeFalse") and call.arguments:
        condition = next((a for a in call.arguments if a.kind != "string"), None)
        return module.skip_if(call.line, condition, holds=name == "assumeFalse")
    if name in ("SkipException", "TestAbortedException") or "Assumptions" in names(call.kids[0]):
        return [Skip(call.line, "conditional" if name.startswith("assum") else "outright")]
    return []


JAVA = Language("java", ("tree_sitter_java", "language"), _find_tests, _skip_call)
