"""The model of a file that the rules read: its tests, their skips and assertions, its functions."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from waypost_server.reviews.integrity.assertions import Assertion, assertions_in, is_failure
from waypost_server.reviews.integrity.flow import Flow, Place, is_remark
from waypost_server.reviews.integrity.languages import language_of, parser_for
from waypost_server.reviews.integrity.languages.dialect import Declaration, Language, Module, Skip
from waypost_server.reviews.integrity.languages.rust import is_test_only
from waypost_server.reviews.integrity.lowering import Lowering
from waypost_server.reviews.integrity.paths import role
from waypost_server.reviews.integrity.syntax import Node, dotted, last_name, literals, names

MAX_BYTES = 1 << 20
# How much of its file's helpers and tables one test may draw in, so that cost stays linear.
_MAX_REACH = 3000

_Member = TypeVar("_Member")


def text_of(content: bytes | None) -> str:
    """Empty for what is missing, binary or too large to judge."""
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
    """Defined whatever happens: not within another function, nor under a condition."""

    @property
    def key(self) -> tuple[str, str]:
        return self.owner.text if self.owner else "", self.name

    @property
    def parameters(self) -> set[str]:
        return names(self.node.kids[1])

    @cached_property
    def names(self) -> set[str]:
        return names(self.node.body)


class Outline:
    def __init__(self, path: str, text: str, language: Language) -> None:
        parser = parser_for(language)
        raw = parser.parse(text.encode()).root_node
        lowering = Lowering(parser)
        self.path = path
        self.text = text
        self.language = language
        self.broken = raw.has_error
        self.root = lowering.lower(raw)
        self.comments = lowering.comments(raw)

    @cached_property
    def module(self) -> Module:
        imports = {node.text: node.kids[0].text for node in self.root.walk("import")}
        for node in self.root.walk("assign"):
            if dotted(node.body).startswith("require"):
                origin = "".join(sorted(literals(node.body)))
                for name in node.kids[0].walk("name", "other"):
                    imports.setdefault(name.text, f"{origin}.{name.text}")
        outer = [n for n, place in self.flow(self.root, {}) if not place.function]
        bindings = _bindings(self.root, {id(node) for node in outer if node.kind == "assign"})
        return Module(self.path, self.root, self.comments, bindings, imports)

    def comments_within(self, node: Node) -> list[Node]:
        start = bisect_left(self.comments, node.line, key=lambda comment: comment.line)
        end = bisect_right(self.comments, node.end, key=lambda comment: comment.line)
        return self.comments[start:end]

    def flow(self, code: Node, constants: dict[str, Node]) -> list[tuple[Node, Place]]:
        return Flow(code, constants, python=self.language.name == "python").steps

    @cached_property
    def tests(self) -> list["Test"]:
        return [Test(self, declared) for declared in self.language.declarations(self.module)]

    @cached_property
    def functions(self) -> list[Function]:
        return list(_functions(self.root, None, plain=True))

    @cached_property
    def product(self) -> Node:
        """The tree without Rust's inline tests."""
        return _without_tests(self.root) if self.language.name == "rust" else self.root

    @cached_property
    def product_functions(self) -> list[Function]:
        return list(_functions(self.product, None, plain=True))

    @cached_property
    def users(self) -> dict[str, list[Function]]:
        """The product's functions that mention each name."""
        return _grouped((name, f) for f in self.product_functions for name in f.names)

    @cached_property
    def callers(self) -> dict[str, list["Test"]]:
        return _grouped((name, test) for test in self.tests for name in test.calls)

    @cached_property
    def subjects(self) -> set[int]:
        """The ids of functions that share a file with their tests, and are no helpers of them."""
        inline = self.language.name == "rust" and role(self.path, ()) == "source"
        return {id(function.node) for function in self.product_functions} if inline else set()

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


def outline_of(path: str, content: bytes | None) -> Outline | None:
    language, text = language_of(path), text_of(content)
    if language is None or (not text and content != b""):
        return None
    return Outline(path, text, language)


def tests_in(path: str, content: bytes) -> Mapping[str, int]:
    """The line of each test, by its name within its classes, suites or modules."""
    file = outline_of(path, content)
    return {test.name: test.line for test in file.tests} if file else {}


class Test:
    def __init__(self, file: Outline, declared: Declaration) -> None:
        self.file = file
        self.declared = declared
        self.name = declared.name
        self.line = declared.line
        self.body = declared.function.body
        self.digest = hash((self.body.digest, *(table.digest for table in declared.tables)))

    @cached_property
    def reach(self) -> list[Node]:
        """Its own code, then the helpers and tables of its file that it uses."""
        found = [self.declared.function, *(t for t in self.declared.tables if t.size < _MAX_REACH)]
        seen = {id(node) for node in found}
        room = _MAX_REACH
        for code in found:
            for name in sorted(names(code)):
                for node in self.file.definitions.get(name, ()):
                    if id(node) not in seen and node.size <= room and self._is_helper(node):
                        seen.add(id(node))
                        room -= node.size
                        found.append(node)
        return found

    def _is_helper(self, node: Node) -> bool:
        if node.kind == "function" and self.body.line <= node.line <= self.body.end:
            return False
        return id(node) not in self.file.subjects

    @cached_property
    def names(self) -> set[str]:
        return {name for code in self.reach for name in names(code)}

    @cached_property
    def literals(self) -> set[str]:
        return {text for code in self.reach for text in literals(code)}

    @cached_property
    def values(self) -> set[str]:
        """Its inputs and expected results, without the wording of its complaints."""
        own = [self.body, *self.declared.tables]
        wording = {
            text
            for node in self.body.walk("assert", "call")
            if node.kind == "assert" or is_remark(node) or is_failure(node)
            for kid in node.kids[1:]
            for text in literals(kid)
        }
        return {text for code in own for text in literals(code)} - wording

    @cached_property
    def words(self) -> set[str]:
        return names(self.body) | self.values

    @cached_property
    def fingerprint(self) -> int:
        """Equal for two tests only if they, their helpers and their skips are the same."""
        skips = tuple(skip.kind for skip in self.declared.skips)
        return hash((self.digest, skips, *(code.digest for code in self.reach[1:])))

    @cached_property
    def runs(self) -> bool:
        return all(skip.kind != "outright" for skip in self.skips)

    @cached_property
    def can_fail(self) -> bool:
        return any(assertion.state == "live" for assertion in self.assertions)

    @cached_property
    def calls(self) -> set[str]:
        return {last_name(call) for code in self.reach for call in code.walk("call")}

    @cached_property
    def locals(self) -> dict[str, Node]:
        return _bindings(self.body, None)

    @cached_property
    def _constants(self) -> dict[str, Node]:
        """The names that stand for a literal or for another name."""
        used = {n: v for n in names(self.body) if (v := self.file.module.bindings.get(n))}
        return {n: v for n, v in (used | self.locals).items() if not v.kids and v.kind != "list"}

    @cached_property
    def steps(self) -> list[tuple[Node, Place]]:
        used = names(self.body)
        uncalled = {id(node) for node in self.body.kids if _is_uncalled(node, used)}
        return [
            (node, place._replace(dead=True) if id(place.function) in uncalled else place)
            for node, place in self.file.flow(self.body, self._constants)
        ]

    @cached_property
    def assertions(self) -> list[Assertion]:
        found = assertions_in(self.steps, self._constants)
        live = {node.text for node, place in self.steps if not place.dead and not place.swallowed}
        for helper in self.reach[1:] if live & self.file.definitions.keys() else ():
            if helper.kind == "function":
                found += assertions_in(self.file.flow(helper.body, {}), {})
        return found

    @cached_property
    def skips(self) -> list[Skip]:
        skips = list(self.declared.skips)
        for node, place in self.steps:
            if node.kind == "call" and not place.dead:
                for skip in self.file.language.skip_call(self.file.module, node):
                    sometimes = place.guard and not self._is_outcome(place.guard)
                    skips.append(Skip(skip.line, "conditional") if sometimes else skip)
        return skips

    def _is_outcome(self, guard: Node) -> bool:
        """Whether a condition is the test's own failure, and not a fact about the machine."""
        if guard.kind == "handler":
            return bool(names(guard.kids[0]) & {"AssertionError", "NotImplementedError"})
        if guard.kind != "binary" or guard.text != "!=":
            return False
        return frozenset(kid.digest for kid in guard.kids) in self._compared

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
        return [row for table in tables if table.kind == "list" for row in table.kids[:_MAX_REACH]]


def _is_uncalled(statement: Node, used: set[str]) -> bool:
    """A decorated function is called by whatever the decorator gave it to."""
    return statement.kind == "function" and not statement.marks and statement.text not in used


def _bindings(code: Node, among: set[int] | None) -> dict[str, Node]:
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


def _functions(node: Node, owner: Node | None, *, plain: bool) -> Iterator[Function]:
    if node.kind == "assign" and node.body.kind == "function" and not node.body.text:
        yield Function(last_name(node.kids[0]), node.body, owner, plain)
    elif node.kind == "function" and node.text:
        yield Function(node.text, node, owner, plain)
    if node.kind in ("function", "class"):
        owner = node if node.kind == "class" else None
    plain = plain and node.kind not in ("function", "if", "try", "call", "list")
    for kid in node.kids:
        if kid.size > 3:
            yield from _functions(kid, owner, plain=plain)


def _without_tests(node: Node) -> Node:
    if node.kind not in ("block", "class"):
        return node
    kids = [_without_tests(kid) for kid in node.kids if not is_test_only(kid)]
    return Node(node.kind, node.text, kids, node.line, node.end)
