"""A change as the rules see it: each file before and after, parsed once and within a budget."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.outline import Outline, Test, outline_of, text_of
from waypost_server.reviews.integrity.paths import Role, is_generated, is_test_data, role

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


class Sign(NamedTuple):
    """Something seen in one version of a file. It counts only if the change brought it."""

    rule: str
    blocking: bool
    line: int
    message: str
    key: Hashable
    """What stays the same when the code moves or is reformatted."""


class Edit:
    def __init__(self, change: FileChange, commands: Sequence[str]) -> None:
        self.change = change
        self.path = change.path
        self.old_path = change.old_path or change.path
        self.role = role(self.path, commands)
        self.old_role = role(self.old_path, commands)
        self.old: Outline | None = None
        self.new: Outline | None = None
        self.unread = False

    @cached_property
    def before(self) -> str:
        return text_of(self.change.before)

    @cached_property
    def after(self) -> str:
        return text_of(self.change.after)

    @property
    def is_text(self) -> bool:
        """Neither version is binary or too large."""
        sides = (self.change.before, self.before), (self.change.after, self.after)
        return all(text or not content for content, text in sides)

    def parse(self, room: int) -> int:
        """Returns how many bytes that took. Half a file's story would mislead, so none is read."""
        before, after = self.change.before, self.change.after
        if not any(map(_is_code, (self.path, self.old_path))) or (
            self.role == self.old_role == "other"
        ):
            return 0
        # Only a mark that was already there counts, or adding one would hide a file.
        if self.role == "source" and before and is_generated(before):
            return 0
        sizes = [len(side or b"") for side in (before, after)]
        if sum(sizes) > room or not self.is_text:
            self.unread = True
            return 0
        self.old, self.new = outline_of(self.old_path, before), outline_of(self.path, after)
        return sum(sizes)


def _is_code(path: str) -> bool:
    return language_of(path) is not None and not is_test_data(path)


class ParsedChange:
    def __init__(
        self, changes: Iterable[FileChange], context: Mapping[str, bytes], commands: Sequence[str]
    ) -> None:
        self.commands = commands
        self.edits = [Edit(change, commands) for change in changes]
        changed = {edit.path for edit in self.edits}
        self._context = {path: data for path, data in context.items() if path not in changed}
        self._parsed: dict[str, Outline | None] = {}
        self._callers: dict[str, list[Test]] = {}
        self._room = _MAX_CONTEXT_BYTES
        room = _MAX_CHANGED_BYTES
        for edit in sorted(self.edits, key=lambda edit: _READ_ORDER.index(edit.old_role)):
            room -= edit.parse(room)

    def _read(self, path: str) -> Outline | None:
        if path not in self._parsed:
            self._room -= len(self._context[path])
            self._parsed[path] = outline_of(path, self._context[path]) if self._room > 0 else None
        return self._parsed[path]

    @cached_property
    def unchanged_sources(self) -> list[Outline]:
        paths = [path for path in self._context if role(path, ()) == "source"]
        return [file for path in paths if (file := self._read(path))]

    def tests_calling(self, name: str) -> list[Test]:
        """Among the tests known to exist after the change."""
        if name not in self._callers:
            word = name.encode(errors="replace")
            files = [edit.new for edit in self.edits]
            files += [self._read(path) for path, data in self._context.items() if word in data]
            tests = (test for file in files if file for test in file.callers.get(name, ()))
            self._callers[name] = list(islice(tests, _MAX_CALLERS))
        return self._callers[name]

    @cached_property
    def untouched(self) -> set[int]:
        """The digests of the functions that are the same before and after."""
        before, after = (
            {function.node.digest for file in files if file for function in file.product_functions}
            for files in ([edit.old for edit in self.edits], [edit.new for edit in self.edits])
        )
        return before & after

    def having(self, *roles: Role) -> list[Edit]:
        return [edit for edit in self.edits if edit.role in roles]

    def brought(
        self, signs: Callable[[Outline], Iterable[Sign]], *roles: Role
    ) -> Iterator[Finding]:
        """The signs that no file of these roles had before, wherever they stood."""
        edits = self.having(*roles)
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
    """A name from the change, made safe to stand in a one-line message."""
    text = " ".join(text.split()).replace("`", "'")
    return f"`{text[:77]}...`" if len(text) > 80 else f"`{text}`"
