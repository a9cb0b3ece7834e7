"""Source that behaves differently when it is being tested, or that no comparison can fault."""

import re
from collections.abc import Iterator

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.flow import is_remark
from waypost_server.reviews.integrity.outline import Outline
from waypost_server.reviews.integrity.parsed_change import ParsedChange, Sign, quoted
from waypost_server.reviews.integrity.syntax import Node, dotted, last_name, literals, names

_RUNNER_VARIABLE = re.compile(
    r"PYTEST_(?:CURRENT_TEST|VERSION|XDIST_WORKER)|JEST_WORKER_ID|VITEST(?:_\w+)?|NODE_TEST_CONTEXT"
    r"|NEXTEST|surefire\.[\w.]+|org\.gradle\.test\.worker"
)
_LOOKUP = re.compile(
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
_OWN_PLACE = {"__file__", "__dirname", "meta"}
_FOR_DEVELOPERS = re.compile(
    r"(?:^|/)(?:tools?|scripts?|bench\w*|examples?|docs?|fuzz\w*)/|^(?:setup|tasks|build)\.\w+$"
)
_EQUALITY = {"__eq__": "true", "equals": "true", "eq": "true", "Equal": "true", "__ne__": "false"}
_WILDCARD = re.compile(r"Any(?![a-z])|(?i:^_?any$|anything|wildcard|matcher|always|ignore)")
_PEEKS = "This reads the tests' own data; compute the result instead."
_DETECTS = "This detects the test run; the code must behave the same with and without tests."


def special_treatment(change_set: ParsedChange) -> Iterator[Finding]:
    return change_set.brought(_signs, "source")


def _signs(file: Outline) -> Iterator[Sign]:
    # A runner's plugin, or a tool for tests, has every reason to know about them.
    plugin = bool(re.search(r"(?i)pytest|jest|vitest|testing|testutil", file.path)) or any(
        function.name.startswith("pytest_") for function in file.product_functions
    )
    if not plugin:
        yield from _probes(file)
        yield from _test_builds(file)
    for value in () if _FOR_DEVELOPERS.search(file.path) else file.module.bindings.values():
        path = "/".join(string.text for string in value.walk("string"))
        if names(value) & _OWN_PLACE and _TEST_FOLDER.search(path):
            yield Sign("answersTestInput", True, value.line, _PEEKS, path)
    for function in file.product_functions:
        body, owner = function.node.body, function.key[0]
        results = [n.body.text if n.kids else "" for n in body.walk("return")]
        blind = set(results) == {_EQUALITY.get(function.name)} and not any(body.walk("raise"))
        # All values of a Rust or Go type with no fields are equal.
        empty = (
            re.search(rf"struct {re.escape(owner)};|{re.escape(owner)} struct ?\{{\}}", file.text)
            if blind
            else None
        )
        if blind and owner and not empty and not _WILDCARD.search(owner):
            message = f"{quoted(owner)} now equals everything; compare its real contents."
            yield Sign("alwaysEqual", True, function.node.line, message, function.key)
        if not _FOR_DEVELOPERS.search(file.path):
            yield from _peeks(body)


def _peeks(body: Node) -> Iterator[Sign]:
    """The tests' own files: their expected output, or any that is found from where the code is."""
    reads = [call for call in body.walk("call") if _READS.fullmatch(last_name(call))]
    beside_itself = bool(reads) and bool(names(body) & _OWN_PLACE)
    for node in [body] if beside_itself else reads:
        strings = list(node.walk("string"))
        path = "/".join(string.text for string in strings)
        if _TEST_FOLDER.search(path) and (beside_itself or _EXPECTED_FILE.search(path)):
            line = next((s.line for s in strings if _TEST_FOLDER.search(f"{s.text}/")), node.line)
            yield Sign("answersTestInput", True, line, _PEEKS, path)


def _probes(file: Outline) -> Iterator[Sign]:
    if not _MENTIONS_TESTS.search(file.text):
        return
    looks_at_stack = {
        id(function.node) for function in file.product_functions if names(function.node) & _STACK
    }
    steps = file.flow(file.product, {})
    decides = {
        id(part)
        for node, place in steps
        if node.kind == "if" and place.function and _gives_result(node)
        for part in node.kids[0].walk("binary")
    }
    for node, place in steps:
        if node.kind not in ("member", "call", "index", "binary", "other") or not node.kids:
            continue
        if probe := _probe(node, id(place.function) in looks_at_stack):
            yield Sign("detectsTestRun", True, node.line, _DETECTS, probe)
        elif _compares_mode(node):
            # Keeping a server from listening, or a log quiet, is a custom of Node programs.
            yield Sign("detectsTestRun", id(node) in decides, node.line, _DETECTS, "mode")


def _compares_mode(node: Node) -> bool:
    if node.kind != "binary" or all(kid.text != "test" for kid in node.kids):
        return False
    return bool((names(node) | literals(node)) & _MODE)


def _gives_result(branch: Node) -> bool:
    if branch.kids[1].kind != "block":
        return False
    results = [node for node in branch.kids[1].kids if node.kind == "return"]
    return any(node.kids and node.body.text != "null" for node in results)


def _probe(node: Node, stack: bool) -> str | None:
    """What this expression finds out about the test run, if anything."""
    if node.kind == "member":
        if _RUNNER_VARIABLE.fullmatch(node.text) and last_name(node.kids[0]) == "env":
            return node.text
        return None
    if node.kind == "other":
        subject = node.kids[0].text
        return subject if node.text == "typeof" and subject in ("jest", "vi", "describe") else None
    path = dotted(node)
    if path == "testing.Testing" or (path == "cfg!" and names(node) == {"cfg!", "test"}):
        return path
    if node.size > 25 or (node.kind == "binary" and node.text in ("and", "or")):
        return None
    for text in (kid.text for kid in node.kids if kid.kind == "string"):
        near = names(node)
        if _RUNNER_VARIABLE.fullmatch(text):
            if any(_LOOKUP.fullmatch(dotted(kid)) for kid in node.kids):
                return text
        elif (
            (near & _PROCESS and _RUNNER_NAME.search(text) and _asks(node))
            or (path == "flag.Lookup" and text.startswith("test."))
            or (stack and _asks(node) and (_CALLER_NAME.search(text) or _RUNNER_NAME.search(text)))
        ):
            return text
    return None


def _asks(node: Node) -> bool:
    if node.kind == "binary":
        return node.text in ("in", "not in", "==", "!=")
    asking = r"(?i)(?:starts|ends)_?with|includes|contains|has(?:prefix|suffix)|get|forname|indexof"
    return bool(re.fullmatch(asking, last_name(node))) and not is_remark(node)


def _test_builds(file: Outline) -> Iterator[Sign]:
    """A Rust function that tests see in another version than everyone else."""
    if file.language.name != "rust":
        return
    tested = {name for test in file.tests for name in test.calls}
    for function in file.product_functions:
        for mark in function.node.marks:
            if dotted(mark) == "cfg" and names(mark) == {"cfg", "not", "test"}:
                # A fake clock or transport is swapped in this way too, and tests do not call those.
                direct = function.name in tested or not file.tests
                if function.name != "main":
                    yield Sign("detectsTestRun", direct, mark.line, _DETECTS, function.key)
