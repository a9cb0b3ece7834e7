"""A file as the rules see it: its functions, and its tests with their skips and assertions."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from waypost_server.reviews.integrity.assertions import Assertion, assertions_in, is_fail_call
from waypost_server.reviews.integrity.control_flow import ControlFlow, Reachability, is_logging_call
from waypost_server.reviews.integrity.file_roles import role
from waypost_server.reviews.integrity.languages import language_of, parser_for
from waypost_server.reviews.integrity.languages.base import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.languages.rust import is_test_only
from waypost_server.reviews.integrity.syntax import Node, literals, names
from waypost_server.reviews.integrity.tree_conversion import TreeConverter

MAX_BYTES = 1 << 20
# How much of its file's helpers and tables one test may draw in, so that cost stays linear.
_MAX_USED_NODES = 3000

_Member = TypeVar("_Member")


def decode_text(content: bytes | None) -> str:
    """Returns the text, or an empty string if it is missing, binary or too large to judge."""
    if content is None or len(content) > MAX_BYTES or b"\0" in content:
        return ""
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


@dataclass(frozen=True)
class Function:
    name: str
    node: Node
    owner: Node | None
    """The class that it is a method of."""
    plain: bool
    """It is always defined: not within another function, nor under a condition."""

    @property
    def key(self) -> tuple[str, str]:
        return self.owner.text if self.owner else "", self.name

    @property
    def parameters(self) -> set[str]:
        return names(self.node.kids[1])

    @cached_property
    def names(self) -> set[str]:
        return names(self.node.body)


class ParsedFile:
    def __init__(self, path: str, text: str, language: Language) -> None:
        parser = parser_for(language)
        raw = parser.parse(text.encode()).root_node
        converter = TreeConverter(parser)
        self.path = path
        self.text = text
        self.language = language
        self.has_syntax_error = raw.has_error
        self.root = converter.convert(raw)
        self.comments = converter.comments(raw)

    @cached_property
    def module(self) -> Module:
        imports = {node.text: node.kids[0].text for node in self.root.walk("import")}
        for node in self.root.walk("assign"):
            if node.body.dotted_name.startswith("require"):
                origin = "".join(sorted(literals(node.body)))
                for name in node.kids[0].walk("name", "other"):
                    imports.setdefault(name.text, f"{origin}.{name.text}")
        outer = [n for n, reach in self.trace(self.root, {}) if not reach.function]
        bindings = _bindings(self.root, {id(node) for node in outer if node.kind == "assign"})
        return Module(self.path, self.root, self.comments, bindings, imports)

    def comments_within(self, node: Node) -> list[Node]:
        start = bisect_left(self.comments, node.line, key=lambda comment: comment.line)
        end = bisect_right(self.comments, node.end, key=lambda comment: comment.line)
        return self.comments[start:end]

    def trace(self, code: Node, constants: dict[str, Node]) -> list[tuple[Node, Reachability]]:
        return ControlFlow(code, constants, python=self.language.name == "python").nodes

    @cached_property
    def tests(self) -> list["Test"]:
        return [Test(self, declared) for declared in self.language.find_tests(self.module)]

    @cached_property
    def focus_lines(self) -> list[int]:
        """The line of each `.only` or the like, once for each test that it applies to."""
        return [s.line for test in self.tests for s in test.declared.skips if s.kind == "focus"]

    @cached_property
    def functions(self) -> list[Function]:
        return list(_find_functions(self.root, None, plain=True))

    @cached_property
    def source_tree(self) -> Node:
        """The tree without Rust's inline tests."""
        return _without_tests(self.root) if self.language.name == "rust" else self.root

    @cached_property
    def source_functions(self) -> list[Function]:
        return list(_find_functions(self.source_tree, None, plain=True))

    @cached_property
    def functions_using(self) -> dict[str, list[Function]]:
        """The source functions that mention each name."""
        return _grouped((name, f) for f in self.source_functions for name in f.names)

    @cached_property
    def tests_by_call(self) -> dict[str, list["Test"]]:
        return _grouped((name, test) for test in self.tests for name in test.calls)

    @cached_property
    def _tested_function_ids(self) -> set[int]:
        """The ids of functions that share a file with their tests, and so are not test helpers."""
        inline = self.language.name == "rust" and role(self.path, ()) == "source"
        return {id(function.node) for function in self.source_functions} if inline else set()

    @cached_property
    def definitions(self) -> dict[str, list[Node]]:
        found = defaultdict(list, {name: [node] for name, node in self.module.bindings.items()})
        for function in self.functions:
            if function.node not in found[function.name][:1] and len(found[function.name]) < 3:
                found[function.name].append(function.node)
        return found


def _grouped(pairs: Iterable[tuple[str, _Member]]) -> dict[str, list[_Member]]:
    groups: dict[str, list[_Member]] = {}
    for key, member in pairs:
        groups.setdefault(key, []).append(member)
    return groups


def parse_file(path: str, content: bytes | None) -> ParsedFile | None:
    language, text = language_of(path), decode_text(content)
    if language is None or (not text and content != b""):
        return None
    return ParsedFile(path, text, language)


def tests_in(path: str, content: bytes) -> Mapping[str, int]:
    """Returns the line of each test, by its name within its classes, suites or modules."""
    file = parse_file(path, content)
    return {test.name: test.line for test in file.tests} if file else {}


class Test:
    """A declared test, with what the rules work out about it when they first ask."""

    def __init__(self, file: ParsedFile, declared: Declaration) -> None:
        self.file = file
        self.declared = declared
        self.name = declared.name
        self.line = declared.line
        self.body = declared.function.body
        self.digest = hash((self.body.digest, *(table.digest for table in declared.tables)))

    @cached_property
    def used_code(self) -> list[Node]:
        """Its own code, then the helpers and tables of its file that it uses."""
        found = [self.declared.function]
        found += [table for table in self.declared.tables if table.size < _MAX_USED_NODES]
        seen = {id(node) for node in found}
        budget = _MAX_USED_NODES
        for code in found:
            for name in sorted(names(code)):
                for node in self.file.definitions.get(name, ()):
                    if id(node) not in seen and node.size <= budget and self._is_helper(node):
                        seen.add(id(node))
                        budget -= node.size
                        found.append(node)
        return found

    def _is_helper(self, node: Node) -> bool:
        if node.kind == "function" and self.body.line <= node.line <= self.body.end:
            return False
        return id(node) not in self.file._tested_function_ids

    @cached_property
    def names(self) -> set[str]:
        return {name for code in self.used_code for name in names(code)}

    @cached_property
    def literals(self) -> set[str]:
        return {text for code in self.used_code for text in literals(code)}

    @cached_property
    def values(self) -> set[str]:
        """Its inputs and expected results, without the text of its log and failure messages."""
        own = [self.body, *self.declared.tables]
        messages = {
            text
            for node in self.body.walk("assert", "call")
            if node.kind == "assert" or is_logging_call(node) or is_fail_call(node)
            for kid in node.kids[1:]
            for text in literals(kid)
        }
        return {text for code in own for text in literals(code)} - messages

    @cached_property
    def words(self) -> set[str]:
        return names(self.body) | self.values

    @cached_property
    def fingerprint(self) -> int:
        """A hash that is equal only if two tests, their helpers and their skips are the same."""
        skips = tuple(skip.kind for skip in self.declared.skips)
        return hash((self.digest, skips, *(code.digest for code in self.used_code[1:])))

    @cached_property
    def runs(self) -> bool:
        return all(skip.kind != "outright" for skip in self.skips)

    @cached_property
    def can_fail(self) -> bool:
        return any(assertion.state == "live" for assertion in self.assertions)

    @cached_property
    def calls(self) -> set[str]:
        return {call.last_name for code in self.used_code for call in code.walk("call")}

    @cached_property
    def locals(self) -> dict[str, Node]:
        return _bindings(self.body, None)

    @cached_property
    def _constants(self) -> dict[str, Node]:
        """The names that stand for a literal or for another name."""
        used = {n: v for n in names(self.body) if (v := self.file.module.bindings.get(n))}
        return {n: v for n, v in (used | self.locals).items() if not v.kids and v.kind != "list"}

    @cached_property
    def flow(self) -> list[tuple[Node, Reachability]]:
        used = names(self.body)
        uncalled = {id(node) for node in self.body.kids if _is_uncalled(node, used)}
        return [
            (node, reach._replace(dead=True) if id(reach.function) in uncalled else reach)
            for node, reach in self.file.trace(self.body, self._constants)
        ]

    @cached_property
    def assertions(self) -> list[Assertion]:
        found = assertions_in(self.flow, self._constants)
        live = {node.text for node, reach in self.flow if not reach.dead and not reach.swallowed}
        for helper in self.used_code[1:] if live & self.file.definitions.keys() else ():
            if helper.kind == "function":
                found += assertions_in(self.file.trace(helper.body, {}), {})
        return found

    @cached_property
    def skips(self) -> list[Skip]:
        skips = list(self.declared.skips)
        for node, reach in self.flow:
            if node.kind == "call" and not reach.dead:
                for skip in self.file.language.skip_call(self.file.module, node):
                    sometimes = reach.condition and not self._is_own_failure(reach.condition)
                    skips.append(Skip(skip.line, "conditional") if sometimes else skip)
        return skips

    def _is_own_failure(self, condition: Node) -> bool:
        """Whether a condition is the test's own failure, and not a fact about the machine."""
        if condition.kind == "handler":
            return bool(names(condition.kids[0]) & {"AssertionError", "NotImplementedError"})
        if condition.kind != "binary" or condition.text != "!=":
            return False
        return frozenset(kid.digest for kid in condition.kids) in self._compared

    @cached_property
    def _compared(self) -> set[frozenset[int]]:
        return {
            frozenset(kid.digest for kid in node.arguments or node.kids)
            for node in self.body.walk("binary", "call")
            if node.kind == "call" or node.text == "=="
        }

    @cached_property
    def cases(self) -> list[Node]:
        """The rows of its parameter tables, and of the tables that it loops over."""
        tables = [*self.declared.tables, *(loop.kids[0] for loop in self.body.walk("loop"))]
        known = self.file.module.bindings
        tables = [self.locals.get(t.text) or known.get(t.text) or t for t in tables]
        return [row for t in tables if t.kind == "list" for row in t.kids[:_MAX_USED_NODES]]


def _is_uncalled(statement: Node, used: set[str]) -> bool:
    """Whether it is a function that nothing calls. A decorator may have passed it to a caller."""
    return statement.kind == "function" and not statement.marks and statement.text not in used


def _bindings(code: Node, among: set[int] | None) -> dict[str, Node]:
    """Returns the value of each name that is assigned exactly once."""
    assignments = list(code.walk("assign"))
    times = Counter(name for node in assignments for name in names(node.kids[0]))
    times.update(
        node.kids[0].text
        for node in code.walk("other")
        if node.kids and node.text.endswith(("=", "++", "--"))
    )
    return {
        node.kids[0].text: node.body
        for node in assignments
        if node.kids[0].kind == "name"
        and times[node.kids[0].text] == 1
        and (among is None or id(node) in among)
    }


def _find_functions(node: Node, owner: Node | None, *, plain: bool) -> Iterator[Function]:
    if node.kind == "assign" and node.body.kind == "function" and not node.body.text:
        yield Function(node.kids[0].last_name, node.body, owner, plain)
    elif node.kind == "function" and node.text:
        yield Function(node.text, node, owner, plain)
    if node.kind in ("function", "class"):
        owner = node if node.kind == "class" else None
    plain = plain and node.kind not in ("function", "if", "try", "call", "list")
    for kid in node.kids:
        if kid.size > 3:
            yield from _find_functions(kid, owner, plain=plain)


def _without_tests(node: Node) -> Node:
    if node.kind not in ("block", "class"):
        return node
    kids = [_without_tests(kid) for kid in node.kids if not is_test_only(kid)]
    return Node(node.kind, node.text, kids, node.line, node.end)
