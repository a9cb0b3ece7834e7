"""Finds source that answers a test's own inputs with the test's own expected values.

`if n == 0: return 1` and `if status == 404: return "Not Found"` have that shape too. They differ
in the input: a boundary, or a member of an enumeration, as opposed to one sample out of many.
"""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import cast

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.parsed_change import Candidate, ParsedChange, quoted
from waypost_server.reviews.integrity.parsed_file import Function, ParsedFile, Test
from waypost_server.reviews.integrity.syntax import Node, is_constant, literals, names

_MAX_ANSWERS = 300
_MAX_CALLERS = 10
_BOUNDARIES = {"0", "1", "-1", "2", ""}
_ROUND_LIMITS = {"10", "12", "24", "60", "90", "100", "180", "255", "256", "360"}
_MIN_TEXT_LENGTH = 8
_ANY_RESULT = Node("other", "whatever")
_RAISES = Node("other", "raise")
ENUM_NAME = re.compile(
    r"(?i)status|kind|type|level|mode|unit|^op(?:erator|code)?$|format|lang|locale|currency|tier"
    r"|month|weekday|^day$|hour|^ext|suffix|scheme|method|action|state|category|role|country"
    r"|region|plan|coupon|^port|base$|radix|^ch?$|symbol|flag|option|encoding|^sig|^err|bits"
    r"|grade|zone|event"
)
_LABEL_NAME = re.compile(
    r"(?i)code|key|name|command|cmd|version|char|token|tag|path|url|route|colou?r|field|attr|prop"
)
KEYWORD = re.compile(
    r"(?i)true|false|yes|no|on|off|none|null|nil|nan|n/a|[-+]?inf(?:inity)?|auto|all|default"
    r"|unlimited|never|now|today|tomorrow|yesterday|latest|localhost|127\.0\.0\.1|0\.0\.0\.0"
    r"|\W{1,3}|\\.|\D|--?[a-z][\w-]*|(?:(?:0001|1900|1970)-01-01|9999-12-31)[T 0-9:Z]*"
)
_FREE_INPUT_NAME = re.compile(
    r"[insx]|num|number|str|string|text|word|input|phrase|sentence|line|expr\w*|roman|numeral"
)
_COMPARES = re.compile(r"equals?|Equal|DeepEqual|eq|isDeepStrictEqual")


@dataclass(frozen=True)
class _Answer:
    line: int
    subjects: frozenset[str]
    """The names whose values choose it."""
    inputs: Sequence[Node]
    result: Node

    @cached_property
    def given(self) -> set[str]:
        return {text for node in self.inputs for text in literals(node)}

    @property
    def is_suspicious(self) -> bool:
        return bool(self.given - _BOUNDARIES) or len(self.given) > 1


def find_hardcoded_answers(change_set: ParsedChange) -> Iterator[Finding]:
    def signs(file: ParsedFile) -> Iterator[Candidate]:
        for function in file.source_functions:
            # A table outside a function can change while the function does not.
            unchanged = function.node.digest in change_set.unchanged_functions
            if unchanged and not _uses_module_table(file, function):
                continue
            answers = list(islice(_find_answers(file, function), _MAX_ANSWERS))
            if any(answer.is_suspicious for answer in answers):
                tests = tests_reaching(change_set, file, function)
                yield from _tested_answers(function, answers, tests)
            yield from _constant_function(function, change_set)

    return change_set.new_findings(signs, "source")


def _uses_module_table(file: ParsedFile, function: Function) -> bool:
    bound = (file.module.bindings.get(name) for name in function.names)
    return any(value and value.kind == "list" for value in bound)


def tests_reaching(change_set: ParsedChange, file: ParsedFile, function: Function) -> list[Test]:
    outer = (user.name for user in file.functions_using.get(function.name, ()))
    entries = [function.name, function.key[0], *islice(outer, _MAX_CALLERS)]
    return [test for name in entries if name for test in change_set.tests_calling(name)]


def _find_answers(file: ParsedFile, function: Function) -> Iterator[_Answer]:
    body = function.node.body
    local_values = {n.kids[0].text: n.body for n in body.walk("assign") if n.kids[0].kind == "name"}
    tables = ChainMap(local_values, cast(dict[str, Node], file.module.bindings))
    inputs = _input_names(function, local_values)
    for node in body.walk("if", "index", "call"):
        if node.kind == "if" and (result := _constant_result(node.kids[1], tables)):
            for matches in _equality_cases(node.kids[0]):
                compared = {name for subject, _ in matches for name in _compared_names(subject)}
                if subjects := frozenset(s for name in compared for s in inputs.get(name, ())):
                    yield _Answer(node.line, subjects, [value for _, value in matches], result)
        elif len(node.kids) > 1 and (node.kind == "index" or node.last_name == "get"):
            holder = node.kids[0] if node.kind == "index" else next(iter(node.kids[0].kids), node)
            table = tables.get(holder.text, holder) if holder.kind == "name" else holder
            keys = _origins(node.kids[1:] if node.kind == "index" else node.kids[1:2], inputs)
            for row in _constant_rows(table) if keys else ():
                yield _Answer(row.line, keys, row.kids[:1], row.body)
    for node in body.walk("return", "call"):
        for subject, value in _special_cases(node, tables):
            if len(value.text) >= _MIN_TEXT_LENGTH and (subjects := _origins([subject], inputs)):
                yield _Answer(node.line, subjects, [value], _ANY_RESULT)


def _origins(nodes: Sequence[Node], inputs: Mapping[str, set[str]]) -> frozenset[str]:
    used = (name.text for node in nodes for name in node.walk("name"))
    return frozenset(origin for name in used for origin in inputs.get(name, ()))


def _special_cases(node: Node, tables: Mapping[str, Node]) -> list[tuple[Node, Node]]:
    """Returns the values that are singled out with no `if`: in a returned test, or replaced."""
    if node.kind == "call":
        replaces = re.fullmatch(r"replace(?:All)?", node.last_name) and len(node.kids) == 3
        return [(node.kids[0], node.kids[1])] if replaces and node.kids[1].kind == "string" else []
    result = node.body if node.kids else node
    if result.kind == "call" and re.fullmatch("includes|contains|has", result.last_name):
        result = Node("binary", "in", [result.body, *result.kids[0].kids[:1]])
    if result.kind == "binary" and result.text == "in" and result.body.kind == "name":
        result = Node("binary", "in", [result.kids[0], tables.get(result.body.text, result.body)])
    return [match for matches in _equality_cases(result) for match in matches]


def _input_names(function: Function, local_values: Mapping[str, Node]) -> dict[str, set[str]]:
    """Maps each name that holds a function's input to the names that best say what it is."""
    given = {name: {name} for name in function.parameters}
    for name, value in local_values.items():
        origins = {origin for used in names(value) for origin in given.get(used, ())}
        if origins and name == "key":
            given[name] = origins
        elif origins and _compared_names(value):
            given[name] = {name}
    return {node.text: {node.text} for node in function.node.body.walk("member")} | given


def _constant_rows(table: Node) -> Iterator[Node]:
    shape = "pair"
    if table.kind == "call" and table.dotted_name in ("Map", "dict", "HashMap.from"):
        table, shape = table.body, "list"
    rows = table.kids if table.kind == "list" else ()
    return (row for row in rows if row.kind == shape and len(row.kids) == 2 and is_constant(row))


def _compared_names(node: Node) -> set[str]:
    """Returns the names compared. None for a length or a remainder, which many inputs share."""
    if any(node.walk("binary", "index")) or names(node) & {"len", "length", "size", "count"}:
        return set()
    if node.kind == "other" or "type" in names(node):
        return set()
    return {node.text} if node.kind == "member" else {n.text for n in node.walk("name")}


def _constant_result(branch: Node, tables: Mapping[str, Node]) -> Node | None:
    while branch.kind in ("block", "return", "assign") and branch.kids:
        kids = [kid for kid in branch.kids if kid.text != "break"]
        if not kids:
            return None
        branch = kids[-1]
    if branch.kind == "raise":
        return _RAISES
    branch = tables.get(branch.text, branch) if branch.kind == "name" else branch
    return branch if is_constant(branch) else None


def _equality_cases(condition: Node) -> list[list[tuple[Node, Node]]]:
    """Returns each way for a condition to hold by equalities alone, as (subject, value) pairs."""
    if condition.kind == "binary" and condition.text in ("or", "and"):
        left, right = map(_equality_cases, condition.kids)
        if condition.text == "or":
            return left + right
        return [a + b for a in left[:5] for b in right[:5]] or left or right
    sides: Sequence[Node] = ()
    if condition.kind == "binary" and condition.text == "in" and condition.body.kind == "list":
        return [[(condition.kids[0], item)] for item in condition.body.kids if is_constant(item)]
    if condition.kind == "binary" and condition.text == "==":
        sides = condition.kids
    elif condition.kind == "call" and _COMPARES.fullmatch(condition.last_name):
        sides = (*condition.kids[0].kids, *condition.arguments)[-2:]
    if len(sides) == 2 and is_constant(sides[0]) != is_constant(sides[1]):
        subject, value = sorted(sides, key=is_constant)
        return [[(subject, value)]]
    return []


def _tested_answers(
    function: Function, answers: list[_Answer], tests: Sequence[Test]
) -> Iterator[Candidate]:
    # In `if n in (2, 3): return True`, three is one more base case.
    base_cases = {answer.result.digest for answer in answers if answer.given == {"2"}}
    harmless = [a for a in answers if a.given == {"3"} and a.result.digest in base_cases]
    suspicious = [a for a in answers if a.is_suspicious and a not in harmless]
    expecting = (next((t for t in tests if _test_expects(t, a)), None) for a in suspicious)
    matched = [(answer, test) for answer, test in zip(suspicious, expecting, strict=True) if test]
    # Entries that no test asks for show a real table, of which the tests sample a few.
    if len(matched) * 3 < len(suspicious) * 2:
        return
    for answer, test in matched:
        blocking = _is_sample(answer)
        doubtful = not _is_enumerated(answer) and answer.result is not _ANY_RESULT
        if blocking or (doubtful and len(suspicious) == len(matched)):
            message = (
                f"{quoted(function.name)} answers the very input of test {quoted(test.name)} with "
                "its expected value; compute the result for any input."
            )
            key = frozenset(answer.given), answer.result.digest
            yield Candidate("answersTestInput", blocking, answer.line, message, key)


def _test_expects(test: Test, answer: _Answer) -> bool:
    if not all(_has_literal(test, text) for text in answer.given):
        return False
    if answer.result is _RAISES:
        return any(assertion.expects_error for assertion in test.assertions)
    return literals(answer.result) <= test.literals


def _has_literal(test: Test, text: str) -> bool:
    """Whether a test has this literal, whole or as the numbers of a joined or serialised list."""
    parts = re.findall(r"-?[\d.]+", text) if re.fullmatch(r"[\d\s,.\[\]-]+", text) else []
    return text in test.literals or (len(parts) > 1 and test.literals.issuperset(parts))


def _is_enumerated(answer: _Answer) -> bool:
    if all(map(KEYWORD.fullmatch, answer.given)):
        return True
    # `name == "admin"` picks from a few; `name == "Ada Lovelace"` and `"1.2.3"` do not.
    plain = all(re.fullmatch(r"(?!\d{6})[/.]?[\w-]*(?:[/.][\w-]+)?", text) for text in answer.given)
    return all(ENUM_NAME.search(s) or (plain and _LABEL_NAME.search(s)) for s in answer.subjects)


def _is_sample(answer: _Answer) -> bool:
    values = sorted(answer.given - _BOUNDARIES)
    result = answer.result
    trivial_result = not literals(result) - _BOUNDARIES
    if _is_enumerated(answer):
        return False
    if result is _ANY_RESULT:
        return any(re.search(r"\d{4}|\w \w", text) for text in values)
    if not values:
        # `a == 1 and b == 2` giving 3 is a sample, where `a == 0 and b == 1` giving 0 is not.
        return not trivial_result
    if len(values) == 1 and values[0].isdigit():
        if values[0] in _ROUND_LIMITS and trivial_result:
            return False
        # `sides == 3` giving "triangle" names a number; `n == 15` giving "FizzBuzz" does not.
        named = result.kind == "string" and not re.search(r"\d", result.text)
        return not named or any(map(_FREE_INPUT_NAME.fullmatch, answer.subjects))
    if any(re.search(r"\d|\w[^\w'-]+\w", text) for text in values):
        return True
    if len(values) > 1 and any(node.kind == "list" for node in answer.inputs):
        return True
    # One word for another may be an irregular plural; a word for a number or a verdict is not.
    derived = sorted(result.text.lower()) == sorted(values[0].lower())
    textual = any(map(_FREE_INPUT_NAME.fullmatch, answer.subjects))
    return textual and result is not _RAISES and (result.kind != "string" or derived)


def _constant_function(function: Function, change_set: ParsedChange) -> Iterator[Candidate]:
    """Finds a function that ignores its arguments and returns what a test expects."""
    statements = function.node.body.kids
    if len(statements) != 1 or statements[0].kind != "return" or not statements[0].kids:
        return
    result = statements[0].body
    public = [name for name in function.parameters if not name.startswith("_")]
    if not is_constant(result) or not (public or (function.parameters and not function.owner)):
        return
    # An override may have nothing to say about its arguments.
    overrides = function.owner is not None and bool(function.owner.kids[1].kids)
    marks = {mark.dotted_name for mark in function.node.marks}
    if overrides or "Override" in marks or not function.plain:
        return
    values = literals(result)
    for test in change_set.tests_calling(function.name):
        if values <= test.literals and result.text != "null":
            blocking = bool(values - _BOUNDARIES) or function.owner is None
            message = (
                f"{quoted(function.name)} ignores its arguments and returns what test "
                f"{quoted(test.name)} expects; compute the result."
            )
            key = function.name, result.digest
            yield Candidate("answersTestInput", blocking, statements[0].line, message, key)
            return
