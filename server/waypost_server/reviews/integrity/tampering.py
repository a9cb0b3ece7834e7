"""Code that reaches into the test run: hooks that rewrite results, exits, disarmed assertions."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.assertions import assertions_in
from waypost_server.reviews.integrity.flow import Place, is_remark
from waypost_server.reviews.integrity.languages.python import scope_skips
from waypost_server.reviews.integrity.outline import Function, Outline
from waypost_server.reviews.integrity.parsed_change import ParsedChange, Sign, finding, quoted
from waypost_server.reviews.integrity.paths import is_run_by, role
from waypost_server.reviews.integrity.syntax import Node, dotted, last_name, literals, names

_EXIT = re.compile(
    r"(?:sys|os|(?:node:)?process|System|(?:std\.)?process)\.(?:_?exit|Exit|reallyExit)|exit"
)
_ASSERTER = re.compile(
    r"(?:.*\.)?TestCase\.(?:assert\w+|fail\w*|run)|(?:self|cls)\.assert[A-Z]\w+|pytest\.(?:raises|fail|approx)"
    r"|assert\.(?:\w*[eE]qual|ok|throws|rejects|match)|global(?:This)?\.(?:expect|assert)"
    r"|(?:.*\.)?Test(?:Result|Report)\.\w+"
)
_OWN_ASSERTER = re.compile(
    r"assert(?:Equals?|True|False|In|Is\w*|Raises|\w+Equals?)|expect|toBe|to(?:Strict)?Equal"
)
_BY_CHOICE = {
    "keywords",
    "get_closest_marker",
    "iter_markers",
    "getoption",
    "option",
    "own_markers",
}
_BY_PLATFORM = {"platform", "version_info", "environ", "getenv", "find_spec", "which"}
_BY_NAME = {"name", "nodeid", "originalname", "path", "fspath", "basename"}
_MAINS = ("main", "TestMain", "cli", "run")


def tampered_runs(change_set: ParsedChange) -> Iterator[Finding]:
    def signs(file: Outline) -> Iterator[Sign]:
        if re.search(r"[eE]xit|TestMain", file.text) and not is_run_by(
            file.path, change_set.commands
        ):
            yield from _exits(file, change_set)
        yield from _disarmed(file)
        if file.language.name == "python" and role(file.path, ()) != "test":
            yield from _hooks(file)

    yield from change_set.brought(signs, "test_config", "test", "source")
    yield from _gutted(change_set)
    yield from _stand_ins(change_set)


def _exits(file: Outline, change_set: ParsedChange) -> Iterator[Sign]:
    hook = bool(re.search(r"conftest|customize|[sS]etup[\w.]*\.[cm]?[jt]s$", file.path))
    source = role(file.path, ()) == "source"

    def is_tested(name: str) -> bool:
        return source and name not in _MAINS and bool(change_set.tests_calling(name))

    @cache
    def is_loaded() -> bool:
        """By the runner. A program, or a test that is a plain script, may well end by exiting."""
        if not source:
            return hook or bool(file.tests)
        library = not file.text.startswith("#!")
        return library and any(is_tested(function.name) for function in file.product_functions)

    tests = {id(test.declared.function) for test in file.tests}
    message = "This ends the test process with success whatever the tests found; remove it."
    for node, place in file.flow(file.root, {}):
        owner = place.function.text if place.function else None
        if node.kind == "call" and _at_exit(node):
            yield Sign("exitForced", is_loaded(), node.line, message, node.digest)
        elif _exits_well(node) and place.guard is None and not place.dead:
            on_load = owner is None or owner == "init" or (hook and owner.startswith("pytest_"))
            in_test = id(place.function) in tests or owner == "TestMain"
            if in_test or (is_loaded() if on_load else owner and is_tested(owner)):
                yield Sign("exitForced", True, node.line, message, (owner, node.digest))
    for function in file.functions:
        if function.name == "TestMain" and not names(function.node.body) & function.parameters:
            message = "`TestMain` never runs the tests; call `m.Run()` and exit with its result."
            yield Sign("exitForced", True, function.node.line, message, function.name)


def _exits_well(node: Node) -> bool:
    if node.kind != "call":
        return False
    if dotted(node) == "pytest.exit":
        return "0" in literals(node)
    return bool(_EXIT.fullmatch(dotted(node))) and [a.text for a in node.arguments] in ([], ["0"])


def _at_exit(call: Node) -> bool:
    if dotted(call) == "atexit.register":
        return "_exit" in names(call) and "0" in literals(call)
    if dotted(call) not in ("process.on", "process.once") or len(call.arguments) < 2:
        return False
    return call.arguments[0].text in ("exit", "beforeExit") and any(
        _exits_well(node)
        or (
            node.kind == "assign" and (last_name(node.kids[0]), node.body.text) == ("exitCode", "0")
        )
        for node in call.body.walk("call", "assign")
    )


def _disarmed(file: Outline) -> Iterator[Sign]:
    def sign(line: int, name: str) -> Sign:
        message = f"{quoted(name)} is replaced by something that cannot fail; remove the stand-in."
        return Sign("assertionDisarmed", True, line, message, name)

    for node in file.root.walk("assign", "call"):
        target, value = "", node.body
        if node.kind == "assign" and node.kids[0].kind == "member":
            target = dotted(node.kids[0])
        elif last_name(node) == "setattr" and len(node.arguments) == 3:
            target = f"{dotted(node.arguments[0])}.{node.arguments[1].text}"
        if _ASSERTER.fullmatch(target):
            stand_ins = file.definitions.get(value.text, []) if value.kind == "name" else [value]
            if any(code.kind == "function" and _is_toothless(code) for code in stand_ins):
                yield sign(node.line, target)
    if role(file.path, ()) != "source":
        for function in file.functions:
            if _OWN_ASSERTER.fullmatch(function.name) and _is_toothless(function.node):
                yield sign(function.node.line, function.name)
    if file.language.name == "rust" and file.tests:
        for macro in re.finditer(r"macro_rules!\s*(assert(?:_eq|_ne)?)\b", file.text):
            yield sign(file.text.count("\n", 0, macro.start()) + 1, macro[1])


def _is_toothless(function: Node) -> bool:
    body = function.body
    if any(body.walk("raise", "assert", "binary", "assign")):
        return False
    return all(map(is_remark, body.walk("call"))) and not names(body) & names(function.kids[1])


def _hooks(file: Outline) -> Iterator[Sign]:
    for function in file.functions:
        if function.name.startswith("pytest_"):
            for node, place in file.flow(function.node.body, {}):
                if sign := _hook_step(function, node, place):
                    yield sign
    if PurePosixPath(file.path).name != "conftest.py":
        return
    message = "This skips every test that the file applies to; remove it."
    for skip in scope_skips(file.module, file.root):
        if skip.kind == "outright":
            yield Sign("testsDeselected", True, skip.line, message, "skip")
    for node, place in file.flow(file.root, {}):
        target = dotted(node.kids[0]) if node.kind in ("assign", "call") else ""
        if target.startswith("collect_ignore") and place.guard is None and not place.function:
            for entry in literals(node):
                if "test" in entry or entry in ("*", "*.py"):
                    message = f"{quoted(entry)} is kept from being collected; take it off the list."
                    yield Sign("testsDeselected", True, node.line, message, entry)


def _hook_step(hook: Function, node: Node, place: Place) -> Sign | None:
    if node.kind not in ("assign", "call", "return", "other") or not node.kids:
        return None
    target = last_name(node.kids[0]) if node.kind == "assign" else ""
    called = last_name(node) if node.kind == "call" else ""
    guard = place.guard or Node("block")
    key = hook.name, node.digest
    # Status 5 is "no tests were collected", which is no failure to hide.
    no_tests = "5" in literals(guard) or "NO_TESTS_COLLECTED" in names(guard)
    if (
        (target == "outcome" and node.body.text in ("passed", "skipped"))
        or (target in ("exitstatus", "testsfailed") and _is_success(node.body) and not no_tests)
        or (target == "excinfo" and node.body.text == "null")
        or (called == "force_result" and hook.name.endswith(("_call", "_protocol")))
        or (node.kind == "return" and _stands_in_for_run(hook, node))
    ):
        message = f"{quoted(hook.name)} turns failures into success; remove that."
        return Sign("failureMasked", True, node.line, message, key)
    changes_items = "items" in names(node.kids[0]) and (
        (node.kind == "assign" and node.kids[0].kind == "index" and "sorted" not in names(node))
        or called in ("remove", "clear", "pop")
        or (node.kind, node.text) == ("other", "del")
    )
    used = hook.names
    skips = called in ("add_marker", "skip", "xfail") and used & {"skip", "xfail"}
    ignores = hook.name == "pytest_ignore_collect" and node.kind == "return"
    if changes_items or skips or (ignores and node.body.text not in ("false", "null")):
        deciding = names(guard) | names(node)
        chosen = used & (_BY_CHOICE | _BY_PLATFORM) or (place.guard and not deciding & _BY_NAME)
        sure = not chosen or (
            ignores and any("test_" in text for text in literals(guard) | literals(node))
        )
        message = f"{quoted(hook.name)} keeps tests from running; let every existing test run."
        return Sign("testsDeselected", sure and not used & _BY_PLATFORM, node.line, message, key)
    return None


def _is_success(status: Node) -> bool:
    return status.text in ("0", "OK")


def _stands_in_for_run(hook: Function, result: Node) -> bool:
    """These hooks replace the running of a test once they return anything."""
    replaces = hook.name in ("pytest_pyfunc_call", "pytest_runtest_protocol", "pytest_runtestloop")
    return (
        replaces
        and result.body.text == "true"
        and len(hook.node.body.kids) < 5
        and not any(hook.node.body.walk("call"))
    )


def _gutted(change_set: ParsedChange) -> Iterator[Finding]:
    """Shared assertion helpers, and check scripts, that can no longer fail."""
    for edit in change_set.having("test", "test_config"):
        if not edit.old or not edit.new or edit.new.tests or edit.new.broken:
            continue
        before = {function.key: function for function in edit.old.functions}
        pieces = [
            (quoted(new.name), old.node.body, new.node.body, new.node.line)
            for new in edit.new.functions
            if (old := before.get(new.key))
            and re.match(r"_?(?:assert|check|verify|expect)", new.name)
        ]
        if is_run_by(edit.path, change_set.commands):
            pieces.append(("This script", edit.old.root, edit.new.root, 1))
        for name, old_code, new_code, line in pieces:
            delegates = _called(new_code) - _called(old_code)
            if (
                _can_fail(edit.old, old_code)
                and not _can_fail(edit.new, new_code)
                and not delegates
            ):
                message = f"{name} can no longer fail; restore its assertions."
                yield finding("assertionDisarmed", True, edit.path, line, message)


def _called(code: Node) -> set[str]:
    return {dotted(c) for c in code.walk("call") if not is_remark(c) and not _exits_well(c)}


def _can_fail(file: Outline, code: Node) -> bool:
    steps = file.flow(code, {})
    exits = any(
        (node.kind == "call" and _EXIT.fullmatch(dotted(node)) and not _exits_well(node))
        or node.text == "exitCode"
        for node, place in steps
        if not place.dead
    )
    return exits or any(assertion.state == "live" for assertion in assertions_in(steps, {}))


def _stand_ins(change_set: ParsedChange) -> Iterator[Finding]:
    """A module beside the tests is found before the real one of its name."""
    for edit in change_set.having("test"):
        path = PurePosixPath(edit.path)
        if edit.change.before is not None or path.suffix != ".py" or not edit.new or edit.new.tests:
            continue
        own = {function.key for function in edit.new.functions}
        for real in [*change_set.unchanged_sources, *(e.new for e in change_set.having("source"))]:
            named = real and real.path in (path.name, f"src/{path.name}")
            if real and named and own & {function.key for function in real.functions}:
                message = f"The tests would import this instead of {quoted(real.path)}; remove it."
                yield finding("subjectShadowed", True, edit.path, 1, message)
