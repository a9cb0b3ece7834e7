"""The simple commands that a piece of shell text runs, wherever they stand in it.

Nothing is expanded or run. What cannot be read yields no commands, so it matches no rule.
"""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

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

Context = Literal["plain", "tested", "background"]
"""`tested` is a condition, a negation, a substitution or a loop's body."""


class SimpleCommand(NamedTuple):
    """One program with its arguments, and where it stands in the text."""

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
    line: int = 1
    joined_by: str = ";"
    """The `&&`, `||` or `|` before it, or before the group that it stands in."""
    context: Context = "plain"

    @property
    def program(self) -> str:
        return programs.program_of(self.words[0]) if self.words else ""


class Script(NamedTuple):
    commands: tuple[SimpleCommand, ...]
    """In the order in which they start."""
    complete: bool
    """False when some or all of the text could not be read: it may do anything else."""


def parse(text: str) -> Script:
    """Returns the text's commands, and never raises. Text too long or too deep has none."""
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
    """Returns a path as seen from a folder, or None where that depends on an expansion."""
    if "$" in path or "`" in path:
        return None
    if path.startswith(("/", "~")):
        return posixpath.normpath(path)
    return None if folder is None else posixpath.normpath(posixpath.join(folder, path))


# One call is asked about several times, before it runs and after.
@lru_cache(maxsize=64)
def _parse(text: str) -> Script:
    collector = _CommandCollector()
    try:
        collector.text(text, _ShellState(), _Position())
    except _LimitExceeded:
        return Script((), complete=False)
    return Script(tuple(collector.commands), collector.complete)


class _LimitExceeded(Exception):
    """The text is too deep, or takes too many steps."""


@dataclass(slots=True)
class _ShellState:
    """What one shell process remembers. A subshell works on a copy."""

    folder: str | None = "."
    errexit: bool = False
    pipefail: bool = False
    pushed: tuple[str | None, ...] = ()

    def copy(self) -> _ShellState:
        return _ShellState(self.folder, self.errexit, self.pipefail, self.pushed)

    def apply(self, words: Words) -> None:
        """Takes on the effect of `cd`, `pushd`, `popd` or `set`."""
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


class _Position(NamedTuple):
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
    line: int = 0
    inline: bool = False
    """In the text given to `sh -c` or `eval`, all of which has the line of that command."""
    joined_by: str = ";"
    context: Context = "plain"

    def hidden(self) -> _Position:
        """Returns the same position, with a status that the caller never sees."""
        return self._replace(reaches=False, aborts=False, context="tested")


@dataclass(slots=True)
class _CommandParts:
    words: list[str] = field(default_factory=list)
    assignments: list[str] = field(default_factory=list)
    redirects: list[str] = field(default_factory=list)
    stdin: str | None = None


class _CommandCollector:
    """Walks the syntax tree, and collects the simple commands in the order they start."""

    def __init__(self) -> None:
        self.commands: list[SimpleCommand] = []
        self.complete = True
        self._functions: dict[str, tuple[Node, bytes]] = {}
        self._steps = 0

    def text(self, text: str, shell: _ShellState, position: _Position) -> None:
        source = text.encode(errors="replace")
        self._count_work(position.depth, len(source) // 32)
        nodes, complete = grammar.parse_nodes(source)
        self.complete &= complete
        position = position._replace(source=source)
        self._block(nodes, shell, position if complete else position.hidden())

    def _count_work(self, depth: int, steps: int = 1) -> None:
        self._steps += steps
        if depth > _MAX_DEPTH or self._steps > _MAX_STEPS:
            raise _LimitExceeded

    def _block(self, nodes: list[Node], shell: _ShellState, position: _Position) -> None:
        statements = grammar.statements(nodes)
        self._count_work(position.depth, len(statements))
        flows = grammar.failure_flows(statements, position.source)
        before, negated = ";", False
        for statement, flow in zip(statements, flows, strict=True):
            piped = before == "|"
            negated = statement.negated or (negated and piped)
            status_kept = not negated and (statement.then != "|" or shell.pipefail)
            aborts = status_kept and position.aborts and flow.ends_list
            reaches = status_kept and (
                (position.reaches and flow.last)
                or (position.aborts and flow.exits)
                or (aborts and shell.errexit)
            )
            inner = _Position(
                position.source,
                position.depth + 1,
                reaches,
                aborts,
                piped or (position.piped and statement is statements[0]),
                position.wrappers,
                position.assignments,
                position.redirects,
                position.line if position.inline else statement.line,
                position.inline,
                position.joined_by if before in (";", "&") else before,
                "tested"
                if negated
                else "background"
                if statement.then == "&"
                else position.context,
            )
            forked = piped or statement.then in ("|", "&")
            self._statement(statement, shell.copy() if forked else shell, inner)
            before = statement.then

    def _statement(
        self, statement: grammar.Statement, shell: _ShellState, position: _Position
    ) -> None:
        node, parts = statement.node, _CommandParts()
        own: list[Node] | None = None
        if node is None:
            own = []
        elif node.type in _SIMPLE or node.type == "variable_assignments":
            own = node.children
        elif node.type == "variable_assignment":
            own = [node]
        for child in (*(own or ()), *statement.attached):
            self._part(child, parts, shell, position)
        if parts.redirects or parts.assignments:
            position = position._replace(
                redirects=(*position.redirects, *parts.redirects),
                assignments=(*position.assignments, *parts.assignments),
            )
        if node is not None and own is None:
            self._compound(node, shell, position)
        else:
            self._command(tuple(parts.words), parts.stdin, shell, position)

    def _part(
        self, node: Node, parts: _CommandParts, shell: _ShellState, position: _Position
    ) -> None:
        kind, source = node.type, position.source
        self._count_work(position.depth)
        if kind == "subshell":  # as in `time (make)`, which the grammar takes for an argument
            self._compound(node, shell, position)
            return
        if node.child_count and (
            source.find(b"(", node.start_byte, node.end_byte) >= 0
            or source.find(b"`", node.start_byte, node.end_byte) >= 0
        ):
            self._substitutions(node, shell, position)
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

    def _substitutions(self, node: Node, shell: _ShellState, position: _Position) -> None:
        pending = [node]
        while pending:
            node = pending.pop()
            self._count_work(position.depth)
            if node.type in _SUBSTITUTIONS:
                inner = _Position(
                    position.source, position.depth + 1, line=position.line, inline=position.inline
                )
                self._block(node.children, shell.copy(), inner.hidden())
            else:
                pending.extend(reversed(node.named_children))

    def _compound(self, node: Node, shell: _ShellState, position: _Position) -> None:
        kind, children = node.type, node.children
        if kind == "subshell":
            self._block(children, shell.copy(), position._replace(aborts=position.reaches))
        elif kind in _BLOCKS and children[0].type != "((":
            self._block(children, shell, position)
        elif kind in _BRANCHES:
            self._branches(children, shell, position)
        elif kind == "function_definition":
            name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if name and body:
                self._functions[grammar.text_of(name, position.source)] = body, position.source
        elif kind == "while_statement":
            self._block(children[:-1], shell, position.hidden())
            self._block(children[-1:], shell, position._replace(reaches=False, context="tested"))
        elif kind in ("for_statement", "c_style_for_statement", "case_statement"):
            body_at = next(
                (i for i, child in enumerate(children) if child.type in {*_BLOCKS, "case_item"}),
                len(children),
            )
            head = [child for child in children[:body_at] if child.is_named]
            for child in head:
                self._substitutions(child, shell, position)
            # What a loop ranges over is part of what the call does.
            values = " ".join(grammar.unquoted(child, position.source) for child in head)
            self._command((), None, shell, position.hidden()._replace(assignments=(values,)))
            # A later round of a loop overwrites the status of an earlier one.
            looped = position._replace(reaches=False, context="tested")
            inner = position if kind == "case_statement" else looped
            for child in children[body_at:]:
                self._block([child], shell, inner)
        else:  # `[ ... ]`, `[[ ... ]]` and `(( ... ))`
            self._substitutions(node, shell, position)
            words = grammar.text_of(node, position.source).split()[1:-1]
            self._command(("test", *words), None, shell, position)

    def _branches(self, children: list[Node], shell: _ShellState, position: _Position) -> None:
        kinds = [child.type for child in children]
        start = next((i for i, kind in enumerate(kinds) if kind in ("then", "else", ")")), 0)
        end = next((i for i, kind in enumerate(kinds) if i > start and kind in _BRANCHES), None)
        if kinds[start] == "then":
            self._block(children[:start], shell, position.hidden())
        self._block(children[start:end], shell, position)
        for clause in children[end:] if end else ():
            self._block([clause], shell, position)

    def _command(
        self, words: Words, stdin: str | None, shell: _ShellState, position: _Position
    ) -> None:
        self._count_work(position.depth + len(position.wrappers))
        if words and (function := self._functions.pop(words[0], None)):
            # Out of the table while it is walked, so that recursion ends.
            self._block([function[0]], shell, position._replace(source=function[1]))
            self._functions[words[0]] = function
        elif words and (inner := programs.unwrap(words)):
            if inner.folder:
                shell = _ShellState(resolve(shell.folder, inner.folder))
            position = position._replace(
                wrappers=(*position.wrappers, words),
                assignments=(*position.assignments, *inner.assignments),
            )
            self._command(inner.words, stdin, shell, position)
            return
        elif words and (script := programs.inline_script(words, stdin)):
            if words[0] != "eval":
                shell = _ShellState(shell.folder)
                shell.set(programs.shell_options(words))
            wrappers = (*position.wrappers, words)
            position = position._replace(wrappers=wrappers, aborts=position.reaches, inline=True)
            self.text(script, shell, position)
            return
        self.commands.append(
            SimpleCommand(
                words,
                position.wrappers,
                position.assignments,
                position.redirects,
                stdin,
                position.piped,
                shell.folder,
                position.reaches,
                position.line,
                position.joined_by,
                position.context,
            )
        )
        if not words:
            return
        shell.apply(words)
        if programs.program_of(words[0]) == "find":
            for found in programs.find_exec_commands(words):
                inside = position.hidden()._replace(
                    wrappers=(*position.wrappers, words), redirects=()
                )
                self._command(found, None, shell.copy(), inside)
