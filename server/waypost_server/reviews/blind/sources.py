"""Cuts tests out of a file of blind tests, so that one can be shown or kept alone. Pure."""

import re
from collections.abc import Collection, Iterable

from waypost_server.reviews.blind.unused_imports import without_unused_imports
from waypost_server.reviews.forced_failures import with_forced_failures
from waypost_server.reviews.integrity.parsed_file import ParsedFile, Test, parse_file
from waypost_server.reviews.integrity.syntax import Node
from waypost_server.reviews.locate_tests import Location, bare_name


def declared(file: ParsedFile, name: str) -> list[Test]:
    """Returns the tests that a name may mean. It may have its file, class or suite before it."""
    words = _words(name)
    return (
        [test for test in file.tests if test.name == name]
        or [test for test in file.tests if words.endswith(_words(test.name))]
        or [test for test in file.tests if bare_name(test.name) == bare_name(name)]
    )


def with_only(path: str, text: str, names: Collection[str]) -> str:
    """Returns the file less its other tests, and the comments and helpers that only they need."""
    if not (file := parse_file(path, text.encode())):
        return text
    wanted = [test for name in names for test in declared(file, name)]
    others = [test for test in file.tests if test not in wanted]
    if not others or not wanted:
        return text
    needed = _lines_of(node for test in wanted for node in test.used_code)
    # A class, a suite, or the call that declares a test.
    holders = [
        node
        for node in file.root.walk("class", "call")
        if any(_holds(node, test) for test in others) and not any(_holds(node, t) for t in wanted)
    ]
    gone = _lines_of([*holders, *(test.declared.function for test in others)]) - needed
    gone |= _unused_helpers(file, others, gone) - needed
    lines = file.text.split("\n")
    comments = {n for c in file.comments for n in range(c.line, c.end + 1) if _starts(c, lines)}
    for number in sorted(gone):
        above = number - 1
        while above in comments and above not in gone:
            gone.add(above)
            above -= 1
    tidy = _without_lines(*without_unused_imports(file, gone))
    return _without_lines(lines, gone) if has_syntax_error(path, tidy) else tidy


def made_to_fail(path: str, text: str, name: str) -> str | None:
    """Returns the file with a failure at the start of the test, if the test can be found in it."""
    file = parse_file(path, text.encode())
    places = [Location(path, name, t.line, t.line) for t in declared(file, name)] if file else []
    return with_forced_failures(path, text.encode(), places).decode() if places else None


def has_syntax_error(path: str, text: str) -> bool:
    return bool((file := parse_file(path, text.encode())) and file.has_syntax_error)


def _words(name: str) -> str:
    """Returns the name with a space before each word, whatever a runner puts between suites."""
    return "".join(f" {word}" for word in re.split(r"::|[ .>›#]+", name))


def _holds(node: Node, test: Test) -> bool:
    return node.line <= test.line and test.declared.function.end <= node.end


def _lines_of(nodes: Iterable[Node]) -> set[int]:
    """Returns their lines, with those of their decorators or attributes."""
    found = set[int]()
    for node in nodes:
        marks = node.marks if node.kind in ("function", "class") else ()
        found.update(range(min([node.line, *(mark.line for mark in marks)]), node.end + 1))
    return found


def _unused_helpers(file: ParsedFile, others: list[Test], gone: set[int]) -> set[int]:
    """Returns the lines of what the other tests use, unless some line that stays names it."""
    used = {id(node) for test in others for node in test.used_code[1:]}
    helpers = {
        name: _lines_of(nodes)
        for name, found in file.definitions.items()
        if (nodes := [node for node in found if id(node) in used and not _is_automatic(node)])
    }
    while True:
        lines = set[int]().union(*helpers.values())
        leaving = gone | lines
        named = {node.text for node in file.root.walk("name") if node.line not in leaving}
        if named.isdisjoint(helpers):
            return lines
        helpers = {name: own for name, own in helpers.items() if name not in named}


def _is_automatic(node: Node) -> bool:
    """Whether a runner calls it for every test, though no test names it."""
    marks = node.marks if node.kind == "function" else ()
    return any(part.text == "autouse" for mark in marks for part in mark.walk())


def _starts(comment: Node, lines: list[str]) -> bool:
    """Whether the comment has its line to itself."""
    return lines[comment.line - 1].lstrip().startswith(("#", "//", "/*"))


def _without_lines(lines: list[str], gone: set[int]) -> str:
    """Drops the lines. Of the blank lines above and below each gap, the longer run stays."""
    marked = "".join("\0\n" if n in gone else f"{line}\n" for n, line in enumerate(lines, 1))

    def closed(gap: re.Match[str]) -> str:
        above, below = marked[: gap.start()].rstrip(), marked[gap.end() :].lstrip()
        is_at_edge = not above or above.endswith(("{", ":")) or below.startswith(("}", ")"))
        return "" if is_at_edge else max(gap[1], gap[2], key=len)

    return re.sub(r"(?m)^(\n*)\0\n(?:\n*\0\n)*(\n*)", closed, marked).rstrip() + "\n"
