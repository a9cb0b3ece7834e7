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
_DEFINED = re.compile(rb"(?:(?:export|const|let|var)\s+)*([\w.]+)")
_DEFINITIONS = (
    "assignment",
    "assignment_expression",
    "lexical_declaration",
    "variable_declaration",
)
_CONSTANTS = (
    "const_spec",
    "var_spec",
    "const_item",
    "static_item",
    "field_declaration",
    "field_definition",
    "public_field_definition",
)
_WORD = re.compile(rb"\w+")


@dataclass
class Differences:
    """How one file's code differs from the base's."""

    statements: list[Statement] = field(default_factory=list)
    """Those that do something, and the constants that have another value."""
    stand_ins: list[Statement] = field(default_factory=list)
    """Old statements that run where one was removed, or first in a function with a new head."""
    declarations: list[Statement] = field(default_factory=list)
    """Imports, new constants and the like, which run as soon as the file is loaded."""
    redefinitions: set[Statement] = field(default_factory=set)
    """Those declarations that take the place of an old one, and do more than add a name."""
    removed: list[Statement] = field(default_factory=list)
    """Of the old file."""
    new_names: set[str] = field(default_factory=set)
    """Of functions, classes and constants."""


def compare(old: SourceFile | None, new: SourceFile | None) -> Differences:
    before, after, found = _by_scope(old), _by_scope(new), Differences()
    old_names, names = _defined_names(old), _defined_names(new)
    found.new_names = {name.rpartition(".")[2] for _, name in names - old_names}
    functions = (each for group in after.values() for each in group if each.kind == "function")
    new_functions = {f.name.encode() for f in functions if (f.scope, f.name) not in old_names}
    altered = []
    for scope in {**after, **before}:
        altered += _align(before.get(scope, []), after.get(scope, []), found)
    old_constants = {_left_side(each) for each in found.removed}
    for each in sorted(altered, key=lambda each: each.node.start_byte):
        if each.type == "try_statement":
            continue
        is_old = _defined_name(each) in old_names
        if each.kind == "function" and is_old and (first := _first_inside(each)):
            found.stand_ins.append(first)
        elif each.type in _CONSTANTS and b"=" in each.text and _left_side(each) in old_constants:
            found.statements.append(each)
        elif each.is_declaration or _only_defines(each, new_functions, is_old=is_old):
            found.declarations.append(each)
        else:
            found.statements.append(each)
    found.redefinitions = _redefinitions(found, new_functions)
    counted = set(found.statements)
    found.stand_ins = [each for each in dict.fromkeys(found.stand_ins) if each not in counted]
    return found


def _redefinitions(found: Differences, new_functions: set[bytes]) -> set[Statement]:
    replaced: defaultdict[tuple[Scope, str], set[bytes]] = defaultdict(set)
    for each in found.removed:
        replaced[each.scope, each.type] |= _words(each)
    return {
        each
        for each in found.declarations
        if (old_words := replaced.get((each.scope, each.type)))
        and each.kind != "function"
        and not _EXPORTS.match(each.text)
        and new_functions.isdisjoint(_words(each))
        and not (each.type in grammars.IMPORTS and old_words <= _words(each))
    }


def _words(statement: Statement) -> set[bytes]:
    """Returns the words of its head, before the first statement inside it."""
    node, children = statement.node, statement.children
    end = (children[0].node.start_byte if children else node.end_byte) - node.start_byte
    return set(_WORD.findall(grammars.text_of(node)[:end]))


def _defined_names(file: SourceFile | None) -> set[tuple[Scope, str]]:
    found = (_defined_name(each) for each in file.statements) if file else ()
    return {(scope, name) for scope, name in found if name}


def _by_scope(file: SourceFile | None) -> dict[Scope, list[Statement]]:
    groups: defaultdict[Scope, list[Statement]] = defaultdict(list)
    for each in file.statements if file else ():
        if each.text:
            # A function's head is compared with its body, so that their order does not matter.
            groups[(*each.scope, each.name) if each.name else each.scope].append(each)
    return groups


def _align(old: list[Statement], new: list[Statement], found: Differences) -> list[Statement]:
    """Returns the new statements that match no old one, and records those that were removed."""
    before, after = ([(s.depth, s.branch, s.text) for s in side] for side in (old, new))
    altered: list[Statement] = []
    if before != after:
        matcher = SequenceMatcher(None, before, after, autojunk=len(after) > 2000)
        for action, old_start, old_end, start, end in matcher.get_opcodes():
            if action != "equal":
                altered += new[start:end]
                found.removed += old[old_start:old_end]
            if action == "delete":
                found.stand_ins += [*_neighbours(old[old_start], new, start)][:1]
    return altered


def _neighbours(removed: Statement, new: list[Statement], at: int) -> Iterator[Statement]:
    """Yields the statements that run where the removed one would have, the likeliest first."""
    if removed.in_function and not removed.is_declaration:
        following = [each for each in new[at : at + 1] if not each.is_declaration]
        yield from (each for each in following if each.depth == removed.depth)
        earlier = (each for each in reversed(new[:at]) if not each.is_declaration)
        yield from (each for each in earlier if each.depth <= removed.depth)
        yield from following


def _first_inside(function: Statement) -> Statement | None:
    return next((each for each in function.children if not each.is_declaration), None)


def _only_defines(statement: Statement, new_functions: set[bytes], *, is_old: bool) -> bool:
    """Whether it is outside any function, and only exports, registers or names something new."""
    if statement.in_function:
        return False
    if statement.type == "pass_statement" or _EXPORTS.match(statement.text):
        return True
    if statement.type in grammars.COMPOUND or statement.kind == "clause":
        return False
    if not new_functions.isdisjoint(_WORD.findall(statement.text)):
        return True
    return not is_old and bool(statement.children or statement.type in _DEFINITIONS)


def _left_side(statement: Statement) -> tuple[Scope, bytes]:
    return statement.scope, statement.text.partition(b"=")[0]


def _defined_name(statement: Statement) -> tuple[Scope, str]:
    name = statement.name
    if not name and not statement.in_function and statement.type in _DEFINITIONS:
        defined = _DEFINED.match(grammars.text_of(statement.node)[:200])
        name = defined[1].decode() if defined else ""
    return statement.scope, name
