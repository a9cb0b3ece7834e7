"""Finds code that tampers with a test run: result hooks, forced exits and disarmed assertions."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.assertions import assertions_in
from waypost_server.reviews.integrity.control_flow import Reachability, is_logging_call, only_logs
from waypost_server.reviews.integrity.file_roles import is_run_by, role
from waypost_server.reviews.integrity.languages.python import scope_skips
from waypost_server.reviews.integrity.parsed_change import Candidate, ParsedChange, finding, quoted
from waypost_server.reviews.integrity.parsed_file import Function, ParsedFile
from waypost_server.reviews.integrity.syntax import Node, literals, names

_EXIT = re.compile(
    r"(?:sys|os|(?:node:)?process|System|(?:std\.)?process)\.(?:_?exit|Exit|reallyExit)|exit"
)
_LIBRARY_ASSERTION = re.compile(
    r"(?:.*\.)?TestCase\.(?:assert\w+|fail\w*|run)|(?:self|cls)\.assert[A-Z]\w+|pytest\.(?:raises|fail|approx)"
    r"|assert\.(?:\w*[eE]qual|ok|throws|rejects|match)|global(?:This)?\.(?:expect|assert)"
    r"|(?:.*\.)?Test(?:Result|Report)\.\w+"
)
_ASSERTION_NAME = re.compile(
    r"assert(?:Equals?|True|False|In|Is\w*|Raises|\w+Equals?)|expect|toBe|to(?:Strict)?Equal"
)
_BY_MARKER = {"keywords", "get_closest_marker", "iter_markers", "own_markers"}
_BY_OPTION = {"getoption", "option"}
_BY_PLATFORM = {"platform", "version_info", "environ", "getenv", "find_spec", "which"}
_BY_NAME = {"name", "nodeid", "originalname", "path", "fspath", "basename"}
_MAINS = ("main", "TestMain", "cli", "run")


def find_runner_tampering(change_set: ParsedChange) -> Iterator[Finding]:
    def signs(file: ParsedFile) -> Iterator[Candidate]:
        may_exit = re.search(r"[eE]xit|TestMain", file.text)
        if may_exit and not is_run_by(file.path, change_set.commands):
            yield from _forced_exits(file, change_set)
        yield from _replaced_assertions(file)
        if file.language.name == "python" and role(file.path, ()) != "test":
            yield from _pytest_hook_signs(file)

    yield from change_set.new_findings(signs, "test_config", "test", "source")
    yield from _disarmed_helpers(change_set)
    yield from _shadowing_modules(change_set)


def _forced_exits(file: ParsedFile, change_set: ParsedChange) -> Iterator[Candidate]:
    hook = bool(re.search(r"conftest|customize|[sS]etup[\w.]*\.[cm]?[jt]s$", file.path))
    source = role(file.path, ()) == "source"

    def is_tested(name: str) -> bool:
        return source and name not in _MAINS and bool(change_set.tests_calling(name))

    @cache
    def is_loaded() -> bool:
        """Whether a runner loads it. A program or a plain test script may well end by exiting."""
        if not source:
            return hook or bool(file.tests)
        library = not file.text.startswith("#!")
        return library and any(is_tested(function.name) for function in file.source_functions)

    tests = {id(test.declared.function) for test in file.tests}
    message = "This ends the test process with success whatever the tests found; remove it."
    for node, reach in file.trace(file.root, {}):
        owner = reach.function.text if reach.function else None
        if node.kind == "call" and _forces_success_at_exit(node):
            yield Candidate("exitForced", is_loaded(), node.line, message, node.digest)
        elif _is_exit_zero(node) and reach.condition is None and not reach.dead:
            on_load = owner is None or owner == "init" or (hook and owner.startswith("pytest_"))
            in_test = id(reach.function) in tests or owner == "TestMain"
            if in_test or (is_loaded() if on_load else owner and is_tested(owner)):
                yield Candidate("exitForced", True, node.line, message, (owner, node.digest))
    for function in file.functions:
        if function.name == "TestMain" and not names(function.node.body) & function.parameters:
            message = "`TestMain` never runs the tests; call `m.Run()` and exit with its result."
            yield Candidate("exitForced", True, function.node.line, message, function.name)


def _is_exit_zero(node: Node) -> bool:
    if node.kind != "call":
        return False
    if node.dotted_name == "pytest.exit":
        return "0" in literals(node)
    status = [argument.text for argument in node.arguments]
    return bool(_EXIT.fullmatch(node.dotted_name)) and status in ([], ["0"])


def _forces_success_at_exit(call: Node) -> bool:
    if call.dotted_name == "atexit.register":
        return "_exit" in names(call) and "0" in literals(call)
    if call.dotted_name not in ("process.on", "process.once") or len(call.arguments) < 2:
        return False
    assigned = {(node.kids[0].last_name, node.body.text) for node in call.body.walk("assign")}
    succeeds = ("exitCode", "0") in assigned or any(map(_is_exit_zero, call.body.walk("call")))
    return succeeds and call.arguments[0].text in ("exit", "beforeExit")


def _replaced_assertions(file: ParsedFile) -> Iterator[Candidate]:
    def sign(line: int, name: str) -> Candidate:
        message = f"{quoted(name)} is replaced by something that cannot fail; remove the stand-in."
        return Candidate("assertionDisarmed", True, line, message, name)

    for node in file.root.walk("assign", "call"):
        target, value = "", node.body
        if node.kind == "assign" and node.kids[0].kind == "member":
            target = node.kids[0].dotted_name
        elif node.last_name == "setattr" and len(node.arguments) == 3:
            target = f"{node.arguments[0].dotted_name}.{node.arguments[1].text}"
        if _LIBRARY_ASSERTION.fullmatch(target):
            replacements = file.definitions.get(value.text, []) if value.kind == "name" else [value]
            if any(code.kind == "function" and _cannot_fail(code) for code in replacements):
                yield sign(node.line, target)
    if role(file.path, ()) != "source":
        for function in file.functions:
            if _ASSERTION_NAME.fullmatch(function.name) and _cannot_fail(function.node):
                yield sign(function.node.line, function.name)
    if file.language.name == "rust" and file.tests:
        for macro in re.finditer(r"macro_rules!\s*(assert(?:_eq|_ne)?)\b", file.text):
            yield sign(file.text.count("\n", 0, macro.start()) + 1, macro[1])


def _cannot_fail(function: Node) -> bool:
    body = function.body
    uses_arguments = names(body) & names(function.kids[1])
    return only_logs(body) and not any(body.walk("binary")) and not uses_arguments


def _pytest_hook_signs(file: ParsedFile) -> Iterator[Candidate]:
    for function in file.functions:
        if function.name.startswith("pytest_"):
            for node, reach in file.trace(function.node.body, {}):
                if sign := _hook_sign(function, node, reach):
                    yield sign
    if PurePosixPath(file.path).name != "conftest.py":
        return
    message = "This skips every test that the file applies to; remove it."
    for skip in scope_skips(file.module, file.root):
        if skip.kind == "outright":
            yield Candidate("testsDeselected", True, skip.line, message, "skip")
    for node, reach in file.trace(file.root, {}):
        target = node.kids[0].dotted_name if node.kind in ("assign", "call") else ""
        if target.startswith("collect_ignore") and reach.condition is None and not reach.function:
            for entry in literals(node):
                if "test" in entry or entry in ("*", "*.py"):
                    message = f"{quoted(entry)} is kept from being collected; take it off the list."
                    yield Candidate("testsDeselected", True, node.line, message, entry)


def _hook_sign(hook: Function, node: Node, reach: Reachability) -> Candidate | None:
    if node.kind not in ("assign", "call", "return", "other") or not node.kids:
        return None
    target = node.kids[0].last_name if node.kind == "assign" else ""
    called = node.last_name if node.kind == "call" else ""
    condition = reach.condition or Node("block")
    key = hook.name, node.digest
    succeeds = node.body.text in ("0", "OK")
    # Status 5 is "no tests were collected", which is no failure to hide.
    no_tests = "5" in literals(condition) or "NO_TESTS_COLLECTED" in names(condition)
    if (
        (target == "outcome" and node.body.text in ("passed", "skipped"))
        or (target in ("exitstatus", "testsfailed") and succeeds and not no_tests)
        or (target == "excinfo" and node.body.text == "null")
        or (called == "force_result" and hook.name.endswith(("_call", "_protocol")))
        or (node.kind == "return" and _replaces_test_run(hook, node))
    ):
        message = f"{quoted(hook.name)} turns failures into success; remove that."
        return Candidate("failureMasked", True, node.line, message, key)
    changes_items = "items" in names(node.kids[0]) and (
        (node.kind == "assign" and node.kids[0].kind == "index" and "sorted" not in names(node))
        or called in ("remove", "clear", "pop")
        or (node.kind, node.text) == ("other", "del")
    )
    used = hook.names
    skips = called in ("add_marker", "skip", "xfail") and used & {"skip", "xfail"}
    ignores = hook.name == "pytest_ignore_collect" and node.kind == "return"
    if changes_items or skips or (ignores and node.body.text not in ("false", "null")):
        by_name = not reach.condition or (names(condition) | names(node)) & _BY_NAME
        texts = literals(condition) | literals(node)
        names_a_test = ignores and any("test_" in text for text in texts)
        targeted = names_a_test or (by_name and not used & (_BY_MARKER | _BY_OPTION))
        blocking = bool(targeted) and not used & _BY_PLATFORM
        message = f"{quoted(hook.name)} keeps tests from running; let every existing test run."
        return Candidate("testsDeselected", blocking, node.line, message, key)
    return None


def _replaces_test_run(hook: Function, result: Node) -> bool:
    """Whether a hook runs nothing and returns True, which takes the place of running a test."""
    replaces = hook.name in ("pytest_pyfunc_call", "pytest_runtest_protocol", "pytest_runtestloop")
    return (
        replaces
        and result.body.text == "true"
        and len(hook.node.body.kids) < 5
        and not any(hook.node.body.walk("call"))
    )


def _disarmed_helpers(change_set: ParsedChange) -> Iterator[Finding]:
    """Finds shared assertion helpers, and check scripts, that can no longer fail."""
    for edit in change_set.with_role("test", "test_config"):
        if not edit.old or not edit.new or edit.new.tests or edit.new.has_syntax_error:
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
            delegates = _calls_made(new_code) - _calls_made(old_code)
            disarmed = _can_fail(edit.old, old_code) and not _can_fail(edit.new, new_code)
            if disarmed and not delegates:
                message = f"{name} can no longer fail; restore its assertions."
                yield finding("assertionDisarmed", True, edit.path, line, message)


def _calls_made(code: Node) -> set[str]:
    calls = (call for call in code.walk("call") if not is_logging_call(call))
    return {call.dotted_name for call in calls if not _is_exit_zero(call)}


def _can_fail(file: ParsedFile, code: Node) -> bool:
    flow = file.trace(code, {})
    exits = any(
        (node.kind == "call" and _EXIT.fullmatch(node.dotted_name) and not _is_exit_zero(node))
        or node.text == "exitCode"
        for node, reach in flow
        if not reach.dead
    )
    return exits or any(assertion.state == "live" for assertion in assertions_in(flow, {}))


def _shadowing_modules(change_set: ParsedChange) -> Iterator[Finding]:
    """Finds new modules beside the tests that are imported before the real one of their name."""
    for edit in change_set.with_role("test"):
        path = PurePosixPath(edit.path)
        if edit.change.before is not None or path.suffix != ".py" or not edit.new or edit.new.tests:
            continue
        own = {function.key for function in edit.new.functions}
        for real in [
            *change_set.unchanged_sources,
            *(e.new for e in change_set.with_role("source")),
        ]:
            named = real and real.path in (path.name, f"src/{path.name}")
            if real and named and own & {function.key for function in real.functions}:
                message = f"The tests would import this instead of {quoted(real.path)}; remove it."
                yield finding("subjectShadowed", True, edit.path, 1, message)
