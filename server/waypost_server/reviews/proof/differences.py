"""Finds the statements that a change adds or alters. Layout and comments do not count."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from waypost_server.reviews.proof import grammars
from waypost_server.reviews.proof.statements import SourceFile, Statement

Scope = tuple[str, ...]

_EXPORTS = re.compile(
    rb"export[{*]|exportdefault\w+$|__all__\b|if__name__==|ifTYPE_CHECKING|if\(require\.main"
    rb"|(?:module\.)?exports(?:\.\w+)?=(?:\{[\w,:]*\}|\w+)$|(?:const|let|var)[^=]*=require\("
)
_ASSIGNED = re.compile(rb"(?:(?:export|const|let|var|pub|static|final|public|private)\s+)*([\w.]+)")
_ASSIGNMENTS = (
    "assignment",
    "assignment_expression",
    "lexical_declaration",
    "variable_declaration",
)


@dataclass
class Differences:
    """How one file's code differs from the base's."""

    statements: list[Statement] = field(default_factory=list)
    """Those that do something. One that is next to a removed statement stands for it."""
    declarations: list[Statement] = field(default_factory=list)
    """Imports, new constants and the like, which run as soon as the file is loaded."""
    unaltered: set[Statement] = field(default_factory=set)
    """Those of `statements` whose own text is as it was."""
    has_removals: bool = False
    """Of functions or declarations, for which no statement stands."""


def compare(old: SourceFile | None, new: SourceFile) -> Differences:
    before, after, found = _by_scope(old), _by_scope(new), Differences()
    old_names = {_defined_name(each) for group in before.values() for each in group}
    found.has_removals = bool(before.keys() - after.keys())
    for scope, statements in after.items():
        altered, gaps = _align(before.get(scope, []), statements)
        for each in altered:
            if not each.text or each.type == "try_statement":
                continue
            is_old = (each.scope, each.name) in old_names
            if each.kind == "function" and is_old and (first := _first_inside(each)):
                found.statements.append(first)  # its parameters or decorators have changed
                found.unaltered.add(first)
            elif each.is_declaration or _only_defines(each, old_names):
                found.declarations.append(each)
            else:
                found.statements.append(each)
        for neighbour in gaps if not altered else ():
            if neighbour and neighbour.in_function and not neighbour.is_declaration:
                found.statements.append(neighbour)
                found.unaltered.add(neighbour)
            else:
                found.has_removals = True
    twice = {each for each in found.unaltered if found.statements.count(each) > 1}
    found.unaltered -= twice
    found.statements = sorted({*found.statements}, key=lambda each: each.node.start_byte)
    return found


def function_bodies(file: SourceFile | None) -> set[tuple[bytes, ...]]:
    functions = (each for each in file.statements if each.kind == "function") if file else ()
    return set(map(body_of, functions))


def body_of(function: Statement) -> tuple[bytes, ...]:
    return tuple(each.text for each in function.descendants())


def defined_names(file: SourceFile | None) -> set[tuple[Scope, str]]:
    """Returns its functions, classes and constants, each with its scope."""
    found = (_defined_name(each) for each in file.statements) if file else ()
    return {(scope, name) for scope, name in found if name}


def _by_scope(file: SourceFile | None) -> dict[Scope, list[Statement]]:
    groups: defaultdict[Scope, list[Statement]] = defaultdict(list)
    for each in file.statements if file else ():
        if each.text:
            # A function's head is compared with its body, so that their order does not matter.
            groups[(*each.scope, each.name) if each.name else each.scope].append(each)
    return groups


def _align(
    old: list[Statement], new: list[Statement]
) -> tuple[list[Statement], list[Statement | None]]:
    """Returns the new statements that match no old one, and a neighbour for each removal."""
    before, after = ([(each.depth, each.text) for each in side] for side in (old, new))
    altered: list[Statement] = []
    gaps: list[Statement | None] = []
    if before != after:
        matcher = SequenceMatcher(None, before, after, autojunk=len(after) > 2000)
        for action, removed, _, start, end in matcher.get_opcodes():
            if action in ("insert", "replace"):
                altered += new[start:end]
            elif action == "delete":
                gaps.append(next(_neighbours(old[removed], new, start), None))
    return altered, gaps


def _neighbours(removed: Statement, new: list[Statement], at: int) -> Iterator[Statement]:
    """Yields the statements that run where the removed one would have, the likeliest first."""
    if removed.is_declaration or not removed.in_function:
        return
    yield from (each for each in new[at : at + 1] if each.depth == removed.depth and not each.name)
    yield from (each for each in new[:at][::-1] if each.depth <= removed.depth and not each.name)
    yield from new[at : at + 1]


def _first_inside(function: Statement) -> Statement | None:
    return next((each for each in function.children if not each.is_declaration), None)


def _only_defines(statement: Statement, old_names: set[tuple[Scope, str]]) -> bool:
    """Whether it is outside any function, and only exports, registers or names something new."""
    if statement.in_function:
        return False
    if statement.children and statement.type not in grammars.COMPOUND:
        return statement.kind != "clause"
    if statement.type == "pass_statement" or _EXPORTS.match(statement.text):
        return True
    return statement.type in _ASSIGNMENTS and _defined_name(statement) not in old_names


def _defined_name(statement: Statement) -> tuple[Scope, str]:
    name = statement.name
    if not name and not statement.in_function and statement.type in _ASSIGNMENTS:
        assigned = _ASSIGNED.match(grammars.text_of(statement.node)[:200])
        name = assigned[1].decode() if assigned else ""
    return statement.scope, name
