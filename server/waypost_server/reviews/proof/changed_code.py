"""What a proof needs to know of a change: its statements, probes, mutants and tests."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from waypost_server.reviews.integrity import FileChange, Role
from waypost_server.reviews.integrity.file_roles import is_generated, is_test_data
from waypost_server.reviews.integrity.languages import language_of
from waypost_server.reviews.integrity.parsed_file import decode_text
from waypost_server.reviews.integrity.rust_inline_tests import inline_test_spans
from waypost_server.reviews.proof import differences, probes
from waypost_server.reviews.proof.declared_tests import TestCode, changed_tests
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
    """0 for code that was only removed."""
    end_line: int
    probe: int | None
    """None if no probe can show that it ran."""
    function: str = ""
    """The one that it is in. Empty for what runs when the file is loaded."""
    mutation: Mutation | None = None
    beside_effects: bool = False
    """Other code in its file deletes, spawns or sends, and may use its values."""


@dataclass
class ChangedCode:
    statements: list[ChangedStatement] = field(default_factory=list)
    """Declarations are among them only if nothing else changed."""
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
    sources = [each for each in parsed if roles[each[0].path] == "source"]
    reader.old_bodies = {body for _, old, _ in sources for body in differences.function_bodies(old)}
    for file, old, new in parsed:
        if new:
            reader.add(file, old, new, is_source=roles[file.path] == "source")
    reader.code.statements = reader.code.statements or reader.declarations
    return reader.code


def _is_other_code(file: FileChange) -> bool:
    is_script = "." not in file.path.rpartition("/")[2] and (file.after or b"").startswith(b"#!")
    return is_script or bool(_OTHER_LANGUAGE.search(file.path))


class _Reader:
    def __init__(self) -> None:
        self.code = ChangedCode()
        self.declarations: list[ChangedStatement] = []
        self.old_bodies: set[tuple[bytes, ...]] = set()
        self._numbers = count(1)

    def add(
        self, file: FileChange, old: SourceFile | None, new: SourceFile, *, is_source: bool
    ) -> None:
        load_probe = next(self._numbers)
        numbers: dict[Statement, int] = {}
        has_code = is_source and self._add_source(file, old, new, load_probe, numbers)
        tests = changed_tests(file) if not is_source or new.language == "rust" else []
        self.code.tests += tests
        for test in tests:
            if first := _first_statement(new, test):
                self.code.test_probes[test] = numbers.setdefault(first, next(self._numbers))
        if has_code or tests:
            probed = probes.add_probes(new, load_probe, numbers)
            (self.code.sources if has_code else self.code.test_files)[file.path] = probed

    def _add_source(
        self,
        file: FileChange,
        old: SourceFile | None,
        new: SourceFile,
        load_probe: int,
        numbers: dict[Statement, int],
    ) -> bool:
        """Adds the file's statements, and numbers their probes. Returns whether it has any."""
        found = differences.compare(old, new)
        tests = inline_test_spans(new.content) if new.language == "rust" else []
        statements, declarations = (
            [each for each in group if not any(each.node.start_byte in span for span in tests)]
            for group in (found.statements, found.declarations)
        )
        gained = differences.defined_names(new) - differences.defined_names(old)
        self.code.new_names |= {name.rpartition(".")[2] for _, name in gained}
        mutations, effects = self._mutations(
            new, [s for s in statements if s not in found.unaltered]
        )
        for each in statements:
            host = probes.probed_by(new, each)
            probe = numbers.setdefault(host, next(self._numbers)) if host else None
            function = (each.scope or ("()",))[-1] if each.in_function else ""
            place = file.path, each.line, each.end_line
            self.code.statements.append(
                ChangedStatement(*place, probe, function, mutations.get(each), effects)
            )
        can_tell = new.language not in ("rust", "java") or probes.function_starts(new)
        loaded = load_probe if can_tell else None
        places = [(each.line, each.end_line) for each in declarations]
        is_moved = file.old_path is not None and new.statements
        if not places and not statements and (is_moved or (found.has_removals and not tests)):
            places = [(0, 0)]
        self.declarations += [ChangedStatement(file.path, *place, loaded) for place in places]
        return bool(statements or places)

    def _mutations(
        self, file: SourceFile, statements: list[Statement]
    ) -> tuple[dict[Statement, Mutation], bool]:
        """Returns one for each line that can have one, and whether the file has side effects."""
        if not statements:
            return {}, False
        effects, by_line = SideEffects(file), {}
        for each in statements[:MAX_MUTATIONS_PER_FILE]:
            if each.line in by_line or effects.surround(each) or self._was_only_moved(each):
                continue
            if mutation := mutation_of(file, each):
                by_line[each.line] = each, mutation
        return dict(by_line.values()), effects.in_file

    def _was_only_moved(self, statement: Statement) -> bool:
        """Whether the base has its function, under another name or in another place."""
        function = statement.function
        return function is not None and differences.body_of(function) in self.old_bodies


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
