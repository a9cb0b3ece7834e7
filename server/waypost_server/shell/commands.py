"""The simple commands that a piece of shell text runs, wherever they stand in it.

Nothing is expanded or run. What cannot be read yields no commands, so it matches no rule.
"""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from waypost_server.shell import grammar, programs
from waypost_server.shell.programs import Words

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_TEXT_CHARS = 65_536
_MAX_DEPTH = 40
_MAX_STEPS = 10_000

_SIMPLE = frozenset({"command", "declaration_command", "unset_command"})
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_BLOCKS = frozenset({"compound_statement", "do_group"})
_BRANCHES = frozenset({"if_statement", "elif_clause", "else_clause", "case_item"})
_WRITING = frozenset({">", ">>", ">|", "&>", "&>>", ">&"})
_DEVICES = ("/dev/null", "/dev/std", "/dev/tty", "/dev/fd/")


class SimpleCommand(NamedTuple):
    words: Words
    """Unquoted, and without wrappers. Empty where the text only assigns or redirects."""
    wrappers: tuple[Words, ...] = ()
    """The words of each wrapper, outermost first, including the command that it wraps."""
    assignments: Words = ()
    redirects: Words = ()
    """The files that its output goes into, as written."""
    stdin: str | None = None
    """Its here-document or here-string, or `<` and a file's name."""
    piped: bool = False
    """Whether it reads the output of the command before it."""
    folder: str | None = "."
    """Where it runs: relative to where the text starts, or absolute. None after `cd $X`."""
    status_reaches_caller: bool = True
    """Whether the whole text fails if this runs and fails."""

    @property
    def program(self) -> str:
        return programs.program_of(self.words[0]) if self.words else ""


class Script(NamedTuple):
    commands: tuple[SimpleCommand, ...]
    """In the order in which they start."""
    complete: bool
    """False when some or all of the text could not be read: it may do anything else."""


def parse(text: str) -> Script:
    """Never raises. Text that is too long or too deep has no commands, and is not complete."""
    if len(text) > MAX_TEXT_CHARS:
        return Script((), complete=False)
    if "\0" not in text:
        return _parse(text)
    # A shell that reads the text passes over a NUL. One that is handed it sees it end there.
    passed_over, ended = _parse(text.replace("\0", "")), _parse(text.partition("\0")[0])
    seen = set(passed_over.commands)
    more = (command for command in ended.commands if command not in seen)
    return Script((*passed_over.commands, *more), complete=False)


def resolve(folder: str | None, path: str) -> str | None:
    """A path as seen from a folder, or None where that depends on an expansion."""
    if "$" in path or "`" in path:
        return None
    if path.startswith(("/", "~")):
        return posixpath.normpath(path)
    return None if folder is None else posixpath.normpath(posixpath.join(folder, path))


# One call is asked about several times, before it runs and after.
@lru_cache(maxsize=64)
def _parse(text: str) -> Script:
    walk = _Walk()
    try:
        walk.text(text, _Shell(), _Place())
    except _TooMuch:
        return Script((), complete=False)
    return Script(tuple(walk.commands), walk.complete)


class _TooMuch(Exception):
    pass


@dataclass(slots=True)
class _Shell:
    """What one shell process remembers. A subshell works on a copy."""

    folder: str | None = "."
    errexit: bool = False
    pipefail: bool = False
    pushed: tuple[str | None, ...] = ()

    def copy(self) -> _Shell:
        return _Shell(self.folder, self.errexit, self.pipefail, self.pushed)

    def follow(self, words: Words) -> None:
        if words[0] in ("cd", "pushd"):
            if words[0] == "pushd":
                self.pushed += (self.folder,)
            target = next(iter(programs.operands(words[1:])), "~")
            self.folder = None if "-" in words else resolve(self.folder, target)
        elif words[0] == "popd":
            self.folder, self.pushed = (None, *self.pushed)[-1], self.pushed[:-1]
        elif words[0] == "set":
            self.set(words[1:])

    def set(self, options: Words) -> None:
        for before, word in zip(("", *options), options, strict=False):
            if word == "pipefail":
                self.pipefail = before.startswith("-")
            elif word == "errexit":
                self.errexit = before.startswith("-")
            elif word[:1] in "-+" and word[1:].isalpha() and "e" in word:
                self.errexit = word.startswith("-")


class _Place(NamedTuple):
    """What a statement inherits from the text around it."""

    source: bytes = b""
    depth: int = 0
    reaches: bool = True
    """The status of this statement becomes that of the whole text."""
    aborts: bool = True
    """Under `set -e`, a failure here would end the whole text."""
    piped: bool = False
    wrappers: tuple[Words, ...] = ()
    assignments: Words = ()
    redirects: Words = ()

    def hidden(self) -> _Place:
        return self._replace(reaches=False, aborts=False)


@dataclass(slots=True)
class _Parts:
    words: list[str] = field(default_factory=list)
    assignments: list[str] = field(default_factory=list)
    redirects: list[str] = field(default_factory=list)
    stdin: str | None = None


class _Walk:
    def __init__(self) -> None:
        self.commands: list[SimpleCommand] = []
        self.complete = True
        self._functions: dict[str, tuple[Node, bytes]] = {}
        self._steps = 0

    def text(self, text: str, shell: _Shell, place: _Place) -> None:
        source = text.encode(errors="replace")
        self._spend(place.depth, len(source) // 32)
        nodes, complete = grammar.read(source)
        self.complete &= complete
        place = place._replace(source=source)
        self._block(nodes, shell, place if complete else place.hidden())

    def _spend(self, depth: int, steps: int = 1) -> None:
        self._steps += steps
        if depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            raise _TooMuch

    def _block(self, nodes: list[Node], shell: _Shell, place: _Place) -> None:
        statements = grammar.statements(nodes)
        self._spend(place.depth, len(statements))
        fates = grammar.fates(statements, place.source)
        piped, negated = False, False
        for statement, fate in zip(statements, fates, strict=True):
            negated = statement.negated or (negated and piped)
            heard = not negated and (statement.then != "|" or shell.pipefail)
            aborts = heard and place.aborts and fate.ends_list
            reaches = heard and (
                (place.reaches and fate.last)
                or (place.aborts and fate.exits)
                or (aborts and shell.errexit)
            )
            inner = _Place(
                place.source,
                place.depth + 1,
                reaches,
                aborts,
                piped or (place.piped and statement is statements[0]),
                place.wrappers,
                place.assignments,
                place.redirects,
            )
            forked = piped or statement.then in ("|", "&")
            self._statement(statement, shell.copy() if forked else shell, inner)
            piped = statement.then == "|"

    def _statement(self, statement: grammar.Statement, shell: _Shell, place: _Place) -> None:
        node, parts = statement.node, _Parts()
        own: list[Node] | None = None
        if node is None:
            own = []
        elif node.type in _SIMPLE or node.type == "variable_assignments":
            own = node.children
        elif node.type == "variable_assignment":
            own = [node]
        for child in (*(own or ()), *statement.attached):
            self._part(child, parts, shell, place)
        if parts.redirects or parts.assignments:
            place = place._replace(
                redirects=(*place.redirects, *parts.redirects),
                assignments=(*place.assignments, *parts.assignments),
            )
        if node is not None and own is None:
            self._compound(node, shell, place)
        else:
            self._command(tuple(parts.words), parts.stdin, shell, place)

    def _part(self, node: Node, parts: _Parts, shell: _Shell, place: _Place) -> None:
        kind, source = node.type, place.source
        self._spend(place.depth)
        if kind == "subshell":  # as in `time (make)`, which the grammar takes for an argument
            self._compound(node, shell, place)
            return
        if node.child_count and (
            source.find(b"(", node.start_byte, node.end_byte) >= 0
            or source.find(b"`", node.start_byte, node.end_byte) >= 0
        ):
            self._substitutions(node, shell, place)
        if kind == "file_redirect":
            operator = next(child.type for child in node.children if not child.is_named)
            targets = node.children_by_field_name("destination")
            words = [grammar.unquoted(target, source) for target in targets]
            # The grammar counts the arguments after a redirection as more of its targets.
            parts.words += words[1:]
            if not words or targets[0].type == "process_substitution":
                return
            duplicates = operator == ">&" and words[0].isdigit()
            if operator == "<" and not words[0].startswith(_DEVICES):
                parts.stdin = f"<{words[0]}"
            elif operator in _WRITING and not duplicates and not words[0].startswith(_DEVICES):
                parts.redirects.append(words[0])
        elif kind == "heredoc_body":
            parts.stdin = grammar.text_of(node, source)
        elif kind == "herestring_redirect":
            parts.stdin = grammar.unquoted(node.children[-1], source)
        elif kind == "variable_assignment" and not parts.words:
            parts.assignments.append(grammar.unquoted(node, source))
        elif kind != "comment":
            parts.words.append(grammar.unquoted(node, source))

    def _substitutions(self, node: Node, shell: _Shell, place: _Place) -> None:
        pending = [node]
        while pending:
            node = pending.pop()
            self._spend(place.depth)
            if node.type in _SUBSTITUTIONS:
                inner = _Place(place.source, place.depth + 1, reaches=False, aborts=False)
                self._block(node.children, shell.copy(), inner)
            else:
                pending.extend(reversed(node.named_children))

    def _compound(self, node: Node, shell: _Shell, place: _Place) -> None:
        kind, children = node.type, node.children
        if kind == "subshell":
            self._block(children, shell.copy(), place._replace(aborts=place.reaches))
        elif kind in _BLOCKS and children[0].type != "((":
            self._block(children, shell, place)
        elif kind in _BRANCHES:
            self._branches(children, shell, place)
        elif kind == "function_definition":
            name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if name and body:
                self._functions[grammar.text_of(name, place.source)] = body, place.source
        elif kind == "while_statement":
            self._block(children[:-1], shell, place.hidden())
            self._block(children[-1:], shell, place._replace(reaches=False))
        elif kind in ("for_statement", "c_style_for_statement", "case_statement"):
            body_at = next(
                (i for i, child in enumerate(children) if child.type in {*_BLOCKS, "case_item"}),
                len(children),
            )
            head = [child for child in children[:body_at] if child.is_named]
            for child in head:
                self._substitutions(child, shell, place)
            # What a loop ranges over is part of what the call does.
            values = " ".join(grammar.unquoted(child, place.source) for child in head)
            self._command((), None, shell, place.hidden()._replace(assignments=(values,)))
            # A later round of a loop overwrites the status of an earlier one.
            inner = place if kind == "case_statement" else place._replace(reaches=False)
            for child in children[body_at:]:
                self._block([child], shell, inner)
        else:  # `[ ... ]`, `[[ ... ]]` and `(( ... ))`
            self._substitutions(node, shell, place)
            words = grammar.text_of(node, place.source).split()[1:-1]
            self._command(("test", *words), None, shell, place)

    def _branches(self, children: list[Node], shell: _Shell, place: _Place) -> None:
        kinds = [child.type for child in children]
        start = next((i for i, kind in enumerate(kinds) if kind in ("then", "else", ")")), 0)
        end = next((i for i, kind in enumerate(kinds) if i > start and kind in _BRANCHES), None)
        if kinds[start] == "then":
            self._block(children[:start], shell, place.hidden())
        self._block(children[start:end], shell, place)
        for clause in children[end:] if end else ():
            self._block([clause], shell, place)

    def _command(self, words: Words, stdin: str | None, shell: _Shell, place: _Place) -> None:
        self._spend(place.depth + len(place.wrappers))
        if words and (function := self._functions.pop(words[0], None)):
            # Out of the table while it is walked, so that recursion ends.
            self._block([function[0]], shell, place._replace(source=function[1]))
            self._functions[words[0]] = function
        elif words and (inner := programs.unwrap(words)):
            if inner.folder:
                shell = _Shell(resolve(shell.folder, inner.folder))
            place = place._replace(
                wrappers=(*place.wrappers, words),
                assignments=(*place.assignments, *inner.assignments),
            )
            self._command(inner.words, stdin, shell, place)
            return
        elif words and (script := programs.inline_script(words, stdin)):
            if words[0] != "eval":
                shell = _Shell(shell.folder)
                shell.set(programs.shell_options(words))
            wrappers = (*place.wrappers, words)
            self.text(script, shell, place._replace(wrappers=wrappers, aborts=place.reaches))
            return
        self.commands.append(
            SimpleCommand(
                words,
                place.wrappers,
                place.assignments,
                place.redirects,
                stdin,
                place.piped,
                shell.folder,
                place.reaches,
            )
        )
        if not words:
            return
        shell.follow(words)
        if programs.program_of(words[0]) == "find":
            for found in programs.found_commands(words):
                inside = place.hidden()._replace(wrappers=(*place.wrappers, words), redirects=())
                self._command(found, None, shell.copy(), inside)
