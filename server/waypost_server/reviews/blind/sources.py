"""Cuts tests out of a file of blind tests, so that one can be shown or kept alone. Pure."""

import re
from collections.abc import Collection, Iterable

from waypost_server.reviews.integrity.parsed_file import ParsedFile, Test, parse_file
from waypost_server.reviews.integrity.syntax import Node
from waypost_server.reviews.locate_tests import bare_name

# In Go, Rust and Java, whose imports the parser does not name.
_ONE_IMPORT = re.compile(r'(?:import |use |\s+(?="))(?:static )?"?(?:[\w.:/-]*[.:/])?(\w+)[";]\s*')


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
    tidy = _without_lines(*_without_unused_imports(file, lines, gone))
    return _without_lines(lines, gone) if has_syntax_error(path, tidy) else tidy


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


def _without_unused_imports(
    file: ParsedFile, lines: list[str], gone: set[int]
) -> tuple[list[str], set[int]]:
    """Also drops the imports that only the lines which go use. Go and linters object to those."""
    imports = [(node.text, node.line) for node in file.root.walk("import")] or [
        (found[1], number)
        for number, line in enumerate(lines, 1)
        if (found := _ONE_IMPORT.fullmatch(line))
    ]
    lines, gone = list(lines), set(gone)
    words = [set(re.findall(r"\w+", line)) for line in lines]
    for name, at in list(imports):
        uses = {number for number, said in enumerate(words, 1) if name in said}
        if (uses := uses.difference(line for _, line in imports)) and uses <= gone:
            imports.remove((name, at))
            if any(line == at for _, line in imports):
                entry = rf"(?:\w+ as )?\b{name}\b"
                lines[at - 1] = re.sub(rf"{entry}, *|, *{entry}", "", lines[at - 1], count=1)
            else:
                gone.add(at)
    return lines, gone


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
