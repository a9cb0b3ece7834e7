"""Reads what the author of blind tests left in its copy, and drops what cannot be used."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, Field, OnErrorOmit, ValidationError

from waypost_protocol.checks import Command, NameOfTest
from waypost_protocol.reviews import BlindTestKind
from waypost_server.config.toml_files import describe_errors
from waypost_server.redaction import Redactor
from waypost_server.reviews.blind import sources
from waypost_server.reviews.blind.trials import is_inside
from waypost_server.reviews.integrity import role
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.parsed_file import parse_file
from waypost_server.tasks.record import StoredBlindTest
from waypost_server.text import one_line

LIST_FILE = "blind-tests.json"
MAX_TESTS = 12
MAX_LISTED = 100
MAX_BYTES = 64_000
"""Of the list, and of all test files together."""
MAX_NAME_CHARS = 200


class NoDelivery(Exception):
    """The author left no list that can be read. The message is a sentence for a person."""


class Listed(BaseModel):
    kind: BlindTestKind
    file: NameOfTest
    name: NameOfTest
    command: Command


class Listing(BaseModel):
    tests: list[OnErrorOmit[Listed]] = Field(max_length=MAX_LISTED)
    """One entry that cannot be read does not cost the others."""


@dataclass
class Delivery:
    root: Path
    new_files: Collection[str]
    """Those that the base lacks, and git does not ignore."""
    redact: Redactor
    files: dict[str, str] = field(default_factory=dict)
    tests: list[StoredBlindTest] = field(default_factory=list)
    _listed: set[str] = field(default_factory=set)

    def read(self) -> None:
        """Fills in the files and the tests, or raises NoDelivery."""
        listed = self._listing().tests
        if not listed:
            raise NoDelivery(
                f"Their author's {LIST_FILE} has no test with a kind, file, name and command."
            )
        self._listed = {LIST_FILE, *(self._relative(entry.file) for entry in listed)}
        for number, entry in enumerate(listed, 1):
            path = self._relative(entry.file)
            test = StoredBlindTest(
                id=f"b{number}",
                kind=entry.kind,
                name=entry.name,
                path=path,
                command=entry.command.replace(f"{self.root}/", "./").replace(str(self.root), "."),
            )
            if why := self._fault_of_entry(test) or self._take(path) or self._fault_in_file(test):
                test.state, test.reason = "dropped", why
            test.name = self.redact.keys(test.name[:MAX_NAME_CHARS])
            test.command = self.redact.keys(test.command)
            self.tests.append(test)

    def _listing(self) -> Listing:
        file = self.root / LIST_FILE
        if not file.is_file():
            raise NoDelivery(f"Their author left no {LIST_FILE}.")
        if file.stat().st_size > MAX_BYTES:
            raise NoDelivery(f"Their author's {LIST_FILE} has more than {MAX_BYTES:,} bytes.")
        try:
            return Listing.model_validate_json(file.read_text("utf-8-sig", errors="replace"))
        except ValidationError as error:
            faults = one_line(self.redact(describe_errors(error, Listing)), 300)
            raise NoDelivery(f"Their author's {LIST_FILE} cannot be read: {faults}") from None

    def _relative(self, path: str) -> str:
        return str(PurePosixPath(path.removeprefix(f"{self.root}/")))

    def _fault_of_entry(self, test: StoredBlindTest) -> str | None:
        live = [other for other in self.tests if other.is_live]
        if len(live) >= MAX_TESTS:
            return f"Only {MAX_TESTS} tests are taken."
        if any((other.path, other.name) == (test.path, test.name) for other in live):
            return "It is listed twice."
        if len(test.name) > MAX_NAME_CHARS:
            return f"Its name has more than {MAX_NAME_CHARS} characters."
        if self.redact.keys(test.command) != test.command:
            return "Its command holds a secret key."
        return None

    def _take(self, path: str) -> str | None:
        """Takes the file, or returns why not."""
        file = self.root / path
        if path in self.files:
            return None
        if path not in self.new_files or file.is_symlink() or not is_inside(self.root, path):
            return "Its file is missing, is ignored by git, or is not a new one."
        if not _is_test_file(path):
            return "Its file is not named or placed as a test file."
        if file.stat().st_size + sum(map(len, self.files.values())) > MAX_BYTES:
            return f"The files have more than {MAX_BYTES:,} bytes in all."
        try:
            text = file.read_text("utf-8-sig")
        except UnicodeDecodeError:
            return "Its file is not UTF-8 text."
        if self.redact.keys(text) != text:
            return "Its file holds a secret key."
        if sources.has_syntax_error(path, text):
            return "Its file has a syntax error."
        self.files[path] = text
        return None

    def _fault_in_file(self, test: StoredBlindTest) -> str | None:
        """Says so if the test could not be run, shown or dropped by itself."""
        text = self.files[test.path]
        if self._names_a_file_left_behind(sources.with_only(test.path, text, [test.name])):
            return "It needs another new file, and only a test's own is taken."
        file = parse_file(test.path, text.encode())
        if file and file.tests:
            found = len(sources.declared(file, test.name))
            return None if found == 1 else f"Its file has {found or 'no'} tests of that name."
        is_shared = any(other.is_live and other.path == test.path for other in self.tests)
        return "It cannot be told from the other tests of its file." if is_shared else None

    def _names_a_file_left_behind(self, source: str) -> bool:
        """Whether it names new data or a new helper. New source is for the worker to write."""
        others = map(PurePosixPath, {*self.new_files} - self._listed)
        names = {
            other.stem if language_of(other.name) else other.name
            for other in others
            if _is_test_file(str(other)) and not other.name.startswith("__")
        }
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source) for name in names)


def _is_test_file(path: str) -> bool:
    """A project with one `tests.js` gets a `tests-blind.js`, which no runner's pattern has."""
    kind, name = role(path, ()), PurePosixPath(path).name
    return kind == "test" or (kind == "source" and bool(re.search("(?i)test|spec", name)))
