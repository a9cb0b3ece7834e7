"""Drops the imports that a file no longer uses once some of its tests are cut out. Pure.

Go and linters object to those, and one that the base lacks would fail the tests that stay.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from waypost_server.reviews.integrity.parsed_file import ParsedFile
from waypost_server.reviews.integrity.syntax import Node

# For the languages whose imports the parser does not name.
_GO = re.compile(r'(?:import)?\s*(?:(\w+)\s+".*"|"(?:.*?\W)??(\w+)(?:[./]v\d+)?")\s*(?://.*)?')
_RUST_OR_JAVA = re.compile(r"(?:import|use) (?:static )?[\w.:]*[.:](\w+);\s*")


class _Statement(NamedTuple):
    lines: range
    names: dict[str, int]
    """What it binds, each with its line."""


def without_unused_imports(file: ParsedFile, gone: set[int]) -> tuple[list[str], set[int]]:
    """Returns the file's lines and the numbers of those that go, less what only those use."""
    lines = file.text.split("\n")
    statements = list(_statements(file, lines))
    code = set(range(1, len(lines) + 1)).difference(*(each.lines for each in statements))
    unused = _words(lines[n - 1] for n in code & gone).keys() - _used(file, lines, code - gone)
    gone = set(gone)
    for span, names in statements:
        if names and unused.issuperset(names):
            gone.update(span)
            continue
        needed = {at for name, at in names.items() if name not in unused}
        for name in unused.intersection(names):
            if (at := names[name]) in needed or at in (span[0], span[-1]):
                lines[at - 1] = _without_entry(lines[at - 1], name)
            else:
                gone.add(at)
    return lines, gone


def _statements(file: ParsedFile, lines: list[str]) -> Iterator[_Statement]:
    for node in file.root.walk("other", "assign"):
        span = range(node.line, node.end + 1)
        if node.kind == "assign" and node.body.dotted_name.startswith("require"):
            # In `{ name: alias }` the last word is the one that is bound.
            bound = [kid.kids[-1] if kid.kids else kid for kid in node.kids[0].kids]
            yield _Statement(span, _places(bound or node.kids[:1]))
        elif node.kids and node.kids[0].kind == "import":
            yield _Statement(span, _places(node.kids))
        elif file.language.name == "go" and node.text == "import":
            yield from _one_to_a_line(_GO, lines, span)
    if file.language.name in ("rust", "java"):
        yield from _one_to_a_line(_RUST_OR_JAVA, lines, range(1, len(lines) + 1))


def _places(nodes: Iterable[Node]) -> dict[str, int]:
    return {node.text: node.line for node in nodes}


def _one_to_a_line(pattern: re.Pattern[str], lines: list[str], span: range) -> Iterator[_Statement]:
    for at in span:
        if (found := pattern.fullmatch(lines[at - 1])) and found[1] != "_":
            yield _Statement(range(at, at + 1), {next(filter(None, found.groups())): at})


def _used(file: ParsedFile, lines: list[str], numbers: set[int]) -> set[str]:
    """Returns the words of those lines, except those that stand only in comments and strings."""
    prose = [*file.comments, *(node for node in file.root.walk("string") if "{" not in node.text)]
    said = _words(node.text for node in prose if node.line in numbers)
    names = {node.text for node in file.root.walk("name") if node.line in numbers}
    return names.union(_words(lines[n - 1] for n in numbers) - said)


def _words(texts: Iterable[str]) -> Counter[str]:
    return Counter(word for text in texts for word in re.findall(r"\w+", text))


def _without_entry(line: str, name: str) -> str:
    entry = rf"(?:\w+ as |\w+: )?\b{name}\b"
    return re.sub(rf"{entry}, *|, *{entry}|, *\{{ *{entry} *\}}", "", line, count=1)
