"""Splices the base's tests back into a Rust source file, since Rust keeps tests in the source."""

import re
from collections.abc import Iterator

import tree_sitter

from waypost_server.reviews.integrity.file_roles import role
from waypost_server.reviews.integrity.languages import language_of, parser_for
from waypost_server.reviews.integrity.languages.rust import RUST
from waypost_server.reviews.integrity.parsed_change import FileChange
from waypost_server.reviews.integrity.parsed_file import decode_text, parse_file

_TEST_ONLY = re.compile(rb"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test(?:_case)?[\](])")
_MAX_NESTING = 20

Scope = tuple[bytes, ...]


def with_base_tests(change: FileChange) -> bytes | None:
    """Returns the new source with the base's tests, or None if it had none or they are the same."""
    before, after = change.before, change.after
    if language_of(change.path) is not RUST or role(change.path, ()) != "source":
        return None
    if not before or after is None or not decode_text(before) or (after and not decode_text(after)):
        return None
    old, new = _InlineTests(before), _InlineTests(after)
    if not old.tests or old.digest() == new.digest():
        return None
    return with_tests_of(before, after)


def with_tests_of(before: bytes, after: bytes) -> bytes:
    """Returns the second file, with the tests of the first in the place of its own."""
    old, new = _InlineTests(before), _InlineTests(after)
    splices = [(start, end, b"") for _, start, end in new.tests]
    # Tests of a module that is gone have nowhere to stand.
    splices += [
        (new.ends[scope], new.ends[scope], b"\n" + before[start:end] + b"\n")
        for scope, start, end in old.tests
        if scope in new.ends
    ]
    pieces, position = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[0]):
        pieces += [after[position:start], text]
        position = end
    return b"".join([*pieces, after[position:]])


def inline_test_spans(content: bytes) -> list[range]:
    """Returns the offsets of the tests in a Rust file."""
    return [range(start, end) for _, start, end in _InlineTests(content).tests]


class _InlineTests:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self.ends: dict[Scope, int] = {(): len(content)}
        """Where each module's last item could be followed by another."""
        self.tests = list(self._test_spans(parser_for(RUST).parse(content).root_node, ()))

    def digest(self) -> int | None:
        code = b"\n".join(self._content[start:end] for _, start, end in self.tests)
        file = parse_file("tests.rs", code)
        return file.root.digest if file else None

    def _test_spans(self, body: tree_sitter.Node, scope: Scope) -> Iterator[tuple[Scope, int, int]]:
        attributes: list[tree_sitter.Node] = []
        for item in body.named_children:
            if item.type == "attribute_item":
                attributes.append(item)
            elif item.type.endswith("comment"):
                # A doc comment left without its item does not compile.
                attributes += [item] if (item.text or b"").startswith((b"///", b"/**")) else []
            else:
                yield from self._item(item, attributes, scope)
                attributes = []

    def _item(
        self, item: tree_sitter.Node, attributes: list[tree_sitter.Node], scope: Scope
    ) -> Iterator[tuple[Scope, int, int]]:
        named, body = item.child_by_field_name("name"), item.child_by_field_name("body")
        name = (named.text or b"") if named else b""
        module = item.type == "mod_item"
        marked = any(_TEST_ONLY.match(b"".join((a.text or b"").split())) for a in attributes)
        if marked or (module and name in (b"test", b"tests") and attributes):
            yield scope, (attributes[0] if attributes else item).start_byte, item.end_byte
        elif module and body and len(scope) < _MAX_NESTING:
            self.ends[*scope, name] = body.end_byte - 1
            yield from self._test_spans(body, (*scope, name))
