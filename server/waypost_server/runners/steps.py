"""Splits shell text into its top-level steps, each as it is written, so it can be rewritten."""

from typing import NamedTuple

from waypost_server.shell import grammar
from waypost_server.shell.commands import MAX_TEXT_CHARS


class Word(NamedTuple):
    value: str
    written: str
    """With its quotes."""


class Step(NamedTuple):
    """A command, a pipeline, a compound command, or a whole list that has an `||`."""

    text: str
    words: tuple[Word, ...] = ()
    """Only of a lone simple command without redirections. Its assignments come first."""


def split(text: str) -> list[list[Step]] | None:
    """Returns the `&&` lists of the text, or None if it cannot be put together again."""
    source = text.encode(errors="replace")
    if len(text) > MAX_TEXT_CHARS or "<<" in text or "\0" in text:
        return None
    nodes, complete = grammar.parse_nodes(source)
    statements = grammar.statements(nodes)
    if not complete or any(s.negated or s.then == "&" or not s.node for s in statements):
        return None
    lists: list[list[grammar.Statement]] = [[]]
    for statement in statements:
        lists[-1].append(statement)
        lists += [[]] if statement.then == ";" else []
    return [_steps(each, source) for each in lists if each]


def _steps(statements: list[grammar.Statement], source: bytes) -> list[Step]:
    if any(statement.then == "||" for statement in statements):
        return [_step(statements, source)]
    ends = [at + 1 for at, statement in enumerate(statements) if statement.then != "|"]
    return [_step(statements[a:b], source) for a, b in zip([0, *ends], ends, strict=False)]


def _step(statements: list[grammar.Statement], source: bytes) -> Step:
    nodes = [node for each in statements for node in (each.node, *each.attached) if node]
    text = source[nodes[0].start_byte : max(node.end_byte for node in nodes)].decode()
    parts = nodes[0].children if len(nodes) == 1 and nodes[0].type == "command" else []
    if any(part.type.endswith("redirect") for part in parts):
        return Step(text)
    return Step(
        text, tuple(Word(grammar.unquoted(p, source), grammar.text_of(p, source)) for p in parts)
    )
