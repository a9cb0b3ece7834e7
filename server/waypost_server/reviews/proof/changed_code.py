"""What a proof needs to know of a change: its statements, probes, mutants and tests."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import count

from waypost_server.reviews.integrity import FileChange, Role
from waypost_server.reviews.integrity.file_roles import is_generated, is_test_data
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.parsed_file import decode_text
from waypost_server.reviews.integrity.rust_inline_tests import inline_test_spans
from waypost_server.reviews.proof import differences, probes, stubs
from waypost_server.reviews.proof.declared_tests import TestCode, changed_tests
from waypost_server.reviews.proof.differences import Differences
from waypost_server.reviews.proof.mutants import Mutation, mutation_of
from waypost_server.reviews.proof.probes import ProbedFile
from waypost_server.reviews.proof.side_effects import SideEffects
from waypost_server.reviews.proof.statements import SourceFile, Statement

MAX_BYTES = 4 * 2**20
MAX_MUTATIONS_PER_FILE = 200

_ONLY_TYPES = (".pyi", ".d.ts", ".d.mts", ".d.cts")
_OTHER_LANGUAGE = re.compile(
    r"\.(?:astro|bash|clj[cs]?|coffee|cu|cxx|dart|elm|erl|exs?|f90|fs|groovy|hs|jl|kts|lua|ml|mm?"
    r"|nim|p[lm]|ps1|pyx|[rR]|scala|sol|svelte|tcl|zig|zsh)$"
)


@dataclass(frozen=True, eq=False)
class ChangedStatement:
    path: str
    line: int
    """0 for a change that has no statement, such as a function that was removed."""
    end_line: int
    probe: int | None
    """None if no probe can show that it ran."""
    function: str = ""
    """The one that it is in. Empty for what runs when the file is loaded."""
    mutation: Mutation | None = None
    beside_effects: bool = False
    """Some code in its file deletes, spawns or sends, and may use its values."""


@dataclass
class ChangedCode:
    statements: list[ChangedStatement] = field(default_factory=list)
    """Stand-ins are among them only if nothing else changed, and then so are declarations."""
    stand_ins: list[ChangedStatement] = field(default_factory=list)
    """Old statements through which a test can reach a removal, or a function's new head."""
    sources: dict[str, ProbedFile] = field(default_factory=dict)
    test_files: dict[str, ProbedFile] = field(default_factory=dict)
    tests: list[TestCode] = field(default_factory=list)
    """Those that were added or edited."""
    test_probes: dict[TestCode, int] = field(default_factory=dict)
    new_names: set[str] = field(default_factory=set)
    """Of the functions, classes and constants that the base lacks."""
    unmeasured: list[str] = field(default_factory=list)
    """Source files in a language that has no probes, or too large to read."""

    @property
    def has_code(self) -> bool:
        return bool(self.statements or self.unmeasured)

    @property
    def probed(self) -> dict[str, ProbedFile]:
        return self.sources | self.test_files


def read_changed_code(files: Sequence[FileChange], roles: Mapping[str, Role]) -> ChangedCode:
    reader, bytes_left = _Reader(), MAX_BYTES
    parsed: list[tuple[FileChange, SourceFile | None, SourceFile | None]] = []
    for file in sorted(files, key=lambda file: roles[file.path] != "source"):
        role, language, content = roles[file.path], language_of(file.path), file.after or b""
        is_code = role in ("source", "test") and not is_test_data(file.path)
        if file.path.endswith(_ONLY_TYPES) or is_generated(content):
            continue
        bytes_left -= len(content) + len(file.before or b"") if is_code and language else 0
        if is_code and language and bytes_left >= 0 and (decode_text(content) or not content):
            old, new = (
                None if text is None else SourceFile(text, language)
                for text in (file.before, file.after)
            )
            parsed.append((file, old, new))
        elif content and (role == "source" or (role == "other" and _is_other_code(file))):
            reader.code.unmeasured.append(file.path)
    found = {
        file.path: differences.compare(old, new)
        for file, old, new in parsed
        if roles[file.path] == "source"
    }
    reader.removed = {each.text for changes in found.values() for each in changes.removed}
    for file, old, new in parsed:
        if new:
            reader.add(file, old, new, found.get(file.path))
    code = reader.code
    if not code.statements:
        code.statements, code.stand_ins = code.stand_ins or reader.declarations, []
    return code


def _is_other_code(file: FileChange) -> bool:
    is_script = "." not in file.path.rpartition("/")[2] and (file.after or b"").startswith(b"#!")
    return is_script or bool(_OTHER_LANGUAGE.search(file.path))


class _Reader:
    """Adds one file after another, and numbers their probes."""

    def __init__(self) -> None:
        self.code = ChangedCode()
        self.declarations: list[ChangedStatement] = []
        self.removed: set[bytes] = set()
        """The text of the statements that the change takes away, perhaps to put them elsewhere."""
        self._numbers = count(1)
        self._load_probe = 0
        self._probes: dict[Statement, int] = {}

    def add(
        self, file: FileChange, old: SourceFile | None, new: SourceFile, found: Differences | None
    ) -> None:
        """Adds a source file with its differences, or a test file."""
        self._load_probe, self._probes = next(self._numbers), {}
        has_code = found is not None and self._add_source(file, old, new, found)
        tests = changed_tests(file) if not found or new.language == "rust" else []
        self.code.tests += tests
        for test in tests:
            if first := _first_statement(new, test):
                self.code.test_probes[test] = self._probes.setdefault(first, next(self._numbers))
        if has_code or tests:
            probed = probes.add_probes(new, self._load_probe, self._probes)
            (self.code.sources if has_code else self.code.test_files)[file.path] = probed

    def _add_source(
        self, file: FileChange, old: SourceFile | None, new: SourceFile, found: Differences
    ) -> bool:
        """Returns whether any code changed in it."""
        tests = inline_test_spans(new.content) if new.language == "rust" else []
        statements, stand_ins, declarations = (
            [each for each in group if not any(each.node.start_byte in span for span in tests)]
            for group in (found.statements, found.stand_ins, found.declarations)
        )
        self.code.new_names |= found.new_names
        can_tell = new.language not in ("rust", "java") or probes.function_starts(new)
        loaded = self._load_probe if can_tell else None
        self.code.stand_ins += [self._probed(file.path, new, each, loaded) for each in stand_ins]
        if statements:
            effects = SideEffects(new)
            safe = [each for each in statements if not effects.surround(each)]
            mutations = self._mutations(new, safe, file.before or b"")
            for each in statements:
                probed = self._probed(file.path, new, each, loaded)
                self.code.statements.append(
                    replace(probed, mutation=mutations.get(each), beside_effects=effects.in_file)
                )
        places = [(each.line, each.end_line) for each in declarations]
        differs = new.code != (old.code if old else b"") and not tests
        if not places and (differs or (file.old_path and new.statements)):
            places = [(0, 0)]
        self.declarations += [ChangedStatement(file.path, *place, loaded) for place in places]
        return bool(statements or stand_ins or places)

    def _probed(
        self, path: str, file: SourceFile, statement: Statement, loaded: int | None
    ) -> ChangedStatement:
        probe = loaded if statement.kind == "member" else None
        if statement.kind != "member" and (host := probes.probed_by(file, statement)):
            probe = self._probes.setdefault(host, next(self._numbers))
        function = (statement.scope or ("()",))[-1] if statement.in_function else ""
        return ChangedStatement(path, statement.line, statement.end_line, probe, function)

    def _mutations(
        self, file: SourceFile, statements: list[Statement], old_text: bytes
    ) -> dict[Statement, Mutation]:
        """Returns one for each line that can have one. Code that was only moved has none."""
        is_stub = cache(partial(stubs.is_stub, file, old_text=old_text))
        by_line = {}
        for each in statements[:MAX_MUTATIONS_PER_FILE]:
            if each.line in by_line or each.text in self.removed:
                continue
            if not (each.function and is_stub(each.function)) and (
                found := mutation_of(file, each)
            ):
                by_line[each.line] = each, found
        return dict(by_line.values())


def _first_statement(file: SourceFile, test: TestCode) -> Statement | None:
    """Returns the statement whose probe shows that a test has begun."""
    for each in file.statements:
        body = each.node.parent
        if each.line < test.body_line or not each.in_function or each.is_declaration or not body:
            continue
        if each.line > test.end_line:
            break
        if body.end_point[0] + 1 <= test.end_line and body.start_point[0] + 1 >= test.line:
            return probes.probed_by(file, each)
    return None
