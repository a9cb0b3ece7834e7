"""A change set as the rules see it: each file before and after, parsed once, within a budget."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.file_roles import Role, is_generated, is_test_data, role
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.parsed_file import ParsedFile, Test, decode_text, parse_file
from waypost_server.reviews.integrity.syntax import Node, base_class_names

_MAX_CHANGED_BYTES = 8 << 20
_MAX_CONTEXT_BYTES = 2 << 20
_MAX_CALLERS = 200
_READ_ORDER = ("test_config", "test", "source", "other")


@dataclass(frozen=True)
class FileChange:
    path: str
    old_path: str | None
    """Set for a rename."""
    before: bytes | None
    """None if the file was added."""
    after: bytes | None
    """None if the file was deleted."""


class Candidate(NamedTuple):
    """A possible finding in one version of a file. It counts only if the change introduced it."""

    rule: str
    blocking: bool
    line: int
    message: str
    key: Hashable
    """Identifies it even when the code moves or is reformatted."""


class ChangedFile:
    """One changed file with its role, and both of its versions parsed if the budget allowed."""

    def __init__(self, change: FileChange, commands: Sequence[str]) -> None:
        self.change = change
        self.path = change.path
        self.old_path = change.old_path or change.path
        self.role = role(self.path, commands)
        self.old_role = role(self.old_path, commands)
        self.old: ParsedFile | None = None
        self.new: ParsedFile | None = None
        self.unread = False

    @cached_property
    def before(self) -> str:
        return decode_text(self.change.before)

    @cached_property
    def after(self) -> str:
        return decode_text(self.change.after)

    @property
    def is_text(self) -> bool:
        """Whether neither version is binary or too large."""
        sides = (self.change.before, self.before), (self.change.after, self.after)
        return all(text or not content for content, text in sides)

    def parse(self, budget: int) -> int:
        """Parses both versions or, as one alone would mislead, neither. Returns the bytes used."""
        before, after = self.change.before, self.change.after
        is_code = any(map(_is_code, (self.path, self.old_path)))
        if not is_code or self.role == self.old_role == "other":
            return 0
        # Only a mark that was already there counts, or adding one would hide a file.
        if self.role == "source" and before and is_generated(before):
            return 0
        sizes = [len(side or b"") for side in (before, after)]
        if sum(sizes) > budget or not self.is_text:
            self.unread = True
            return 0
        self.old, self.new = parse_file(self.old_path, before), parse_file(self.path, after)
        return sum(sizes)


def _is_code(path: str) -> bool:
    return language_of(path) is not None and not is_test_data(path)


class ParsedChange:
    def __init__(
        self, changes: Iterable[FileChange], context: Mapping[str, bytes], commands: Sequence[str]
    ) -> None:
        self.commands = commands
        self.edits = [ChangedFile(change, commands) for change in changes]
        changed = {edit.path for edit in self.edits}
        self._context = {path: data for path, data in context.items() if path not in changed}
        self._parsed: dict[str, ParsedFile | None] = {}
        self._callers: dict[str, list[Test]] = {}
        self._context_budget = _MAX_CONTEXT_BYTES
        budget = _MAX_CHANGED_BYTES
        for edit in sorted(self.edits, key=lambda edit: _READ_ORDER.index(edit.old_role)):
            budget -= edit.parse(budget)
        self.old_files = [edit.old for edit in self.edits if edit.old]
        self.new_files = [edit.new for edit in self.edits if edit.new]

    def _parse_context(self, path: str) -> ParsedFile | None:
        if path not in self._parsed:
            content = self._context[path]
            self._context_budget -= len(content)
            self._parsed[path] = parse_file(path, content) if self._context_budget > 0 else None
        return self._parsed[path]

    @cached_property
    def unchanged_sources(self) -> list[ParsedFile]:
        paths = [path for path in self._context if role(path, ()) == "source"]
        return [file for path in paths if (file := self._parse_context(path))]

    @cached_property
    def shared_fixtures(self) -> dict[str, Node]:
        """The functions of the unchanged `conftest.py` files, by name."""
        files = (self._parse_context(p) for p in self._context if p.endswith("conftest.py"))
        return {f.name: f.node for file in files if file for f in file.functions}

    def tests_calling(self, name: str) -> list[Test]:
        """Returns the tests that call a name, among those known to exist after the change."""
        if name not in self._callers:
            word = name.encode(errors="replace")
            paths = [path for path, content in self._context.items() if word in content]
            files = [*self.new_files, *filter(None, map(self._parse_context, paths))]
            tests = (test for file in files for test in file.tests_by_call.get(name, ()))
            self._callers[name] = list(islice(tests, _MAX_CALLERS))
        return self._callers[name]

    @cached_property
    def unchanged_functions(self) -> set[int]:
        """The digests of the functions that are the same before and after."""
        before, after = (
            {function.node.digest for file in files for function in file.source_functions}
            for files in (self.old_files, self.new_files)
        )
        return before & after

    @cached_property
    def base_classes(self) -> set[str]:
        """The names that classes derive from, in the changed files as they are now."""
        return {name for file in self.new_files for name in base_class_names(file.root)}

    def with_role(self, *roles: Role) -> list[ChangedFile]:
        return [edit for edit in self.edits if edit.role in roles]

    def new_findings(
        self, signs: Callable[[ParsedFile], Iterable[Candidate]], *roles: Role
    ) -> Iterator[Finding]:
        """Yields a finding for each sign that no file of these roles had before, in any place."""
        edits = self.with_role(*roles)
        found = [(edit, sign) for edit in edits if edit.new for sign in signs(edit.new)]
        if not found:
            return
        known = Counter(
            (sign.rule, sign.key) for edit in edits if edit.old for sign in signs(edit.old)
        )
        for edit, sign in found:
            known[sign.rule, sign.key] -= 1
            if known[sign.rule, sign.key] < 0:
                yield finding(sign.rule, sign.blocking, edit.path, sign.line, sign.message)


def finding(rule: str, blocking: bool, path: str, line: int, message: str) -> Finding:
    return Finding(rule=rule, blocking=blocking, path=path, line=line, message=message)


def quoted(text: str) -> str:
    """Returns a name from the change in backticks, safe to put in a one-line message."""
    text = " ".join(text.split()).replace("`", "'")
    return f"`{text[:77]}...`" if len(text) > 80 else f"`{text}`"
