"""Finds the tests and skips of cargo test. Tests may stand in any source file."""

from collections.abc import Iterator, Sequence

from waypost_server.reviews.integrity.languages.base import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.syntax import Node, names

_TEST_MARKS = {"test", "rstest", "test_case", "quickcheck", "wasm_bindgen_test"}


def is_test_only(item: Node) -> bool:
    """Whether an item is left out of an ordinary build."""
    marked = item.kind in ("function", "class") or (item.kind, item.text) == ("other", "marked")
    for mark in item.marks if marked else ():
        for_tests = "test" in names(mark) and not names(mark) & {"not", "any"}
        cfg_test = mark.dotted_name == "cfg" and (for_tests or item.text in ("test", "tests"))
        if cfg_test or mark.dotted_name in _TEST_MARKS:
            return True
    return False


def _find_tests(module: Module) -> Iterator[Declaration]:
    return _tests_in(module.root, "", [])


def _tests_in(body: Node, prefix: str, outer: list[Skip]) -> Iterator[Declaration]:
    inner = [item.kids[0] for item in body.kids if item.text == "# !" and item.kids]
    skips = outer + _skips(inner)
    for item in body.kids:
        if item.kind == "class":
            yield from _tests_in(item.body, f"{prefix}{item.text}::", skips + _skips(item.marks))
        elif item.kind == "call" and item.body.kind == "block":
            yield from _tests_in(item.body, prefix, skips)
        elif item.kind == "function" and _TEST_MARKS & {mark.dotted_name for mark in item.marks}:
            cases = [mark for mark in item.marks if mark.dotted_name in ("case", "test_case")]
            tables = [Node("list", "", cases)] if cases else []
            own = skips + _skips(item.marks)
            yield Declaration(prefix + item.text, item.line, item, own, tables)


def _skips(marks: Sequence[Node]) -> list[Skip]:
    skips = []
    for mark in marks:
        name = mark.dotted_name
        built: bool | None = True
        if name == "should_panic":
            skips.append(Skip(mark.line, "inverted"))
        elif name == "ignore":
            built = False
        elif name == "cfg" and mark.arguments:
            built = _cfg_value(mark.arguments[0])
        elif name == "cfg_attr" and "ignore" in names(mark):
            built = _negated(_cfg_value(mark.arguments[0]))
        if not built:
            skips.append(Skip(mark.line, "conditional" if built is None else "outright"))
    return skips


def _cfg_value(predicate: Node) -> bool | None:
    """Returns what a `cfg` predicate comes to in every test build, or None if that varies."""
    parts = [_cfg_value(argument) for argument in predicate.arguments]
    name = predicate.dotted_name or predicate.text
    if name == "not" and parts:
        return _negated(parts[0])
    if name in ("any", "all"):
        decisive = name == "any"
        return decisive if decisive in parts else None if None in parts else not decisive
    if name.lower() in ("false", "never", "ignore", "disabled", "skip"):
        return False
    return True if name in ("test", "true") else None


def _negated(value: bool | None) -> bool | None:
    return None if value is None else not value


RUST = Language("rust", ("tree_sitter_rust", "language"), _find_tests)
