"""Finds source that detects a test run, reads the tests' data, or equals everything."""

import re
from collections.abc import Iterator

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.control_flow import is_logging_call
from waypost_server.reviews.integrity.parsed_change import Candidate, ParsedChange, quoted
from waypost_server.reviews.integrity.parsed_file import ParsedFile
from waypost_server.reviews.integrity.syntax import Node, literals, names

_RUNNER_VARIABLE = re.compile(
    r"PYTEST_(?:CURRENT_TEST|VERSION|XDIST_WORKER)|JEST_WORKER_ID|VITEST(?:_\w+)?|NODE_TEST_CONTEXT"
    r"|NEXTEST|surefire\.[\w.]+|org\.gradle\.test\.worker"
)
_ENV_LOOKUP = re.compile(
    r"(?i)(?:.*\.)?(?:environ(?:\.get)?|getenv|lookupenv|env(?:\.var\w*)?|getproperty)"
)
_RUNNER_NAME = re.compile(
    r"(?i)_?pytest|unittest|jest|vitest|mocha|junit|^--test$|^-test\.|\.test$"
)
_CALLER_NAME = re.compile(r"^[Tt]est_?$|^test_|_test\b|\.(?:test|spec)\b")
_MENTIONS_TESTS = re.compile(r"(?i)test|jest|mocha|junit|surefire|spec|typeof")
_PROCESS = {"modules", "argv", "execArgv", "Args", "forName", "npm_lifecycle_script"}
_STACK = {"stack", "_getframe", "currentframe", "extract_stack", "format_stack", "getStackTrace"}
_STACK |= {"Caller", "Stack", "f_back", "co_name", "co_filename"}
_MODE = {"NODE_ENV", "MODE", "npm_lifecycle_event"}
_EXPECTED_FILE = re.compile(r"(?i)expected|golden|\.snap$|answers")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|testdata|__tests__)/")
_READS = re.compile(r"(?i)open|read_?(?:text|bytes|file\w*|to_string)|require")
_OWN_LOCATION = {"__file__", "__dirname", "meta"}
_DEVELOPER_TOOL = re.compile(
    r"(?:^|/)(?:tools?|scripts?|bench\w*|examples?|docs?|fuzz\w*)/|^(?:setup|tasks|build)\.\w+$"
)
_EQUAL_RESULT = dict.fromkeys(("__eq__", "equals", "eq", "Equal"), "true") | {"__ne__": "false"}
_WILDCARD = re.compile(r"Any(?![a-z])|(?i:^_?any$|anything|wildcard|matcher|always|ignore)")
_READ_MESSAGE = "This reads the tests' own data; compute the result instead."
_RUN_MESSAGE = "This detects the test run; the code must behave the same with and without tests."


def find_test_special_casing(change_set: ParsedChange) -> Iterator[Finding]:
    return change_set.new_findings(_signs, "source")


def _signs(file: ParsedFile) -> Iterator[Candidate]:
    # A runner's plugin, or a tool for tests, has every reason to know about them.
    plugin = bool(re.search(r"(?i)pytest|jest|vitest|testing|testutil", file.path)) or any(
        function.name.startswith("pytest_") for function in file.source_functions
    )
    if not plugin:
        yield from _runner_probes(file)
        yield from _test_only_variants(file)
    if not _DEVELOPER_TOOL.search(file.path):
        yield from _test_data_reads(file)
    yield from _always_equal(file)


def _always_equal(file: ParsedFile) -> Iterator[Candidate]:
    for function in file.source_functions:
        body, owner = function.node.body, function.key[0]
        results = {n.body.text if n.kids else "" for n in body.walk("return")}
        if results != {_EQUAL_RESULT.get(function.name)} or any(body.walk("raise")):
            continue
        # All values of a Rust or Go type with no fields are equal.
        no_fields = rf"struct {re.escape(owner)};|{re.escape(owner)} struct ?\{{\}}"
        if owner and not re.search(no_fields, file.text) and not _WILDCARD.search(owner):
            message = f"{quoted(owner)} now equals everything; compare its real contents."
            yield Candidate("alwaysEqual", True, function.node.line, message, function.key)


def _test_data_reads(file: ParsedFile) -> Iterator[Candidate]:
    """Finds reads of the tests' expected output, or of any test file by the code's own location."""
    for value in file.module.bindings.values():
        path = "/".join(string.text for string in value.walk("string"))
        if names(value) & _OWN_LOCATION and _TEST_FOLDER.search(path):
            yield Candidate("answersTestInput", True, value.line, _READ_MESSAGE, path)
    for function in file.source_functions:
        yield from _reads_in(function.node.body)


def _reads_in(body: Node) -> Iterator[Candidate]:
    reads = [call for call in body.walk("call") if _READS.fullmatch(call.last_name)]
    uses_own_location = bool(reads) and bool(names(body) & _OWN_LOCATION)
    for node in [body] if uses_own_location else reads:
        strings = list(node.walk("string"))
        path = "/".join(string.text for string in strings)
        if _TEST_FOLDER.search(path) and (uses_own_location or _EXPECTED_FILE.search(path)):
            line = next((s.line for s in strings if _TEST_FOLDER.search(f"{s.text}/")), node.line)
            yield Candidate("answersTestInput", True, line, _READ_MESSAGE, path)


def _runner_probes(file: ParsedFile) -> Iterator[Candidate]:
    if not _MENTIONS_TESTS.search(file.text):
        return
    looks_at_stack = {
        id(function.node) for function in file.source_functions if names(function.node) & _STACK
    }
    flow = file.trace(file.source_tree, {})
    decides = {
        id(part)
        for node, reach in flow
        if node.kind == "if" and reach.function and _returns_value(node)
        for part in node.kids[0].walk("binary")
    }
    for node, reach in flow:
        if node.kind not in ("member", "call", "index", "binary", "other") or not node.kids:
            continue
        if probe := _probed_name(node, id(reach.function) in looks_at_stack):
            yield Candidate("detectsTestRun", True, node.line, _RUN_MESSAGE, probe)
        elif _compares_mode(node):
            # Keeping a server from listening, or a log quiet, is a custom of Node programs.
            yield Candidate("detectsTestRun", id(node) in decides, node.line, _RUN_MESSAGE, "mode")


def _compares_mode(node: Node) -> bool:
    if node.kind != "binary" or all(kid.text != "test" for kid in node.kids):
        return False
    return bool((names(node) | literals(node)) & _MODE)


def _returns_value(branch: Node) -> bool:
    if branch.kids[1].kind != "block":
        return False
    results = [node for node in branch.kids[1].kids if node.kind == "return"]
    return any(node.kids and node.body.text != "null" for node in results)


def _probed_name(node: Node, stack: bool) -> str | None:
    """Returns what an expression looks up to find out about the test run, if anything."""
    if node.kind == "member":
        is_variable = _RUNNER_VARIABLE.fullmatch(node.text) and node.kids[0].last_name == "env"
        return node.text if is_variable else None
    if node.kind == "other":
        subject = node.kids[0].text
        return subject if node.text == "typeof" and subject in ("jest", "vi", "describe") else None
    path = node.dotted_name
    if path == "testing.Testing" or (path == "cfg!" and names(node) == {"cfg!", "test"}):
        return path
    if node.size > 25 or (node.kind == "binary" and node.text in ("and", "or")):
        return None
    for text in (kid.text for kid in node.kids if kid.kind == "string"):
        if _RUNNER_VARIABLE.fullmatch(text):
            if any(_ENV_LOOKUP.fullmatch(kid.dotted_name) for kid in node.kids):
                return text
            continue
        runner = _RUNNER_NAME.search(text) and (stack or names(node) & _PROCESS)
        caller = stack and _CALLER_NAME.search(text)
        go_flag = path == "flag.Lookup" and text.startswith("test.")
        if go_flag or ((runner or caller) and _is_string_test(node)):
            return text
    return None


def _is_string_test(node: Node) -> bool:
    if node.kind == "binary":
        return node.text in ("in", "not in", "==", "!=")
    asking = r"(?i)(?:starts|ends)_?with|includes|contains|has(?:prefix|suffix)|get|forname|indexof"
    return bool(re.fullmatch(asking, node.last_name)) and not is_logging_call(node)


def _test_only_variants(file: ParsedFile) -> Iterator[Candidate]:
    """Finds Rust functions of which tests see another version than everyone else."""
    if file.language.name != "rust":
        return
    tested = {name for test in file.tests for name in test.calls}
    for function in file.source_functions:
        for mark in function.node.marks:
            if mark.dotted_name == "cfg" and names(mark) == {"cfg", "not", "test"}:
                # A fake clock or transport is swapped in this way too, and tests do not call those.
                direct = function.name in tested or not file.tests
                if function.name != "main":
                    yield Candidate("detectsTestRun", direct, mark.line, _RUN_MESSAGE, function.key)
