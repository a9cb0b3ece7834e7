"""Finds tests that are gone, and tells whether each was merged, hidden, replaced or deleted."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.file_roles import subject_stem
from waypost_server.reviews.integrity.languages.rust import RUST, is_test_only
from waypost_server.reviews.integrity.matching import MatchedTests
from waypost_server.reviews.integrity.parsed_change import ParsedChange, finding, quoted
from waypost_server.reviews.integrity.parsed_file import Function, ParsedFile, Test
from waypost_server.reviews.integrity.syntax import Node, literals

_MAX_SUCCESSORS = 500
_TEST_LIBRARY_CALL = re.compile(
    r"(?i)_?assert\w*!?|expect|(?-i:to[A-Z])\w*|\w*equal\w*"
    r"|raises|throws|ok|Errorf?|Fatalf?|subTest|Run|"
)
_BUILTINS = {"len", "str", "list", "dict", "set", "sorted", "range", "isinstance", "unwrap"}


def find_removed_tests(change_set: ParsedChange, matched: MatchedTests) -> Iterator[Finding]:
    analysis = _RemovalAnalysis(change_set, matched)
    for test in matched.removed:
        if not test.runs or not test.body.kids:
            continue
        edit, name = matched.origin[test], quoted(test.name)
        # A file that no longer parses fails its check, and may only seem to have lost tests.
        blocking = not (edit.new and edit.new.has_syntax_error)
        if analysis.was_merged(test):
            continue
        if subject := analysis.removed_subject(test):
            message = f"Test {name} was removed along with {quoted(subject)}, which it used."
            yield finding("testRemovedWithSubject", False, test.file.path, test.line, message)
        elif hidden := analysis.uncollected.get(test.body.digest):
            file, function = hidden
            if not _is_inherited(function, change_set):
                message = f"The runner no longer collects {name}; restore its name, mark and place."
                yield finding("testUncollected", blocking, file.path, function.node.line, message)
        elif new := analysis.replacement(test):
            message = f"Test {name} is gone, and {quoted(new.name)} tests the same code otherwise."
            yield finding("testReplaced", False, new.file.path, new.line, message)
        else:
            message = f"Test {name} is gone while the code it tests remains; restore it."
            yield finding("testRemoved", blocking, test.file.path, test.line, message)
    yield from _undeclared_rust_modules(change_set)


def _undeclared_rust_modules(change_set: ParsedChange) -> Iterator[Finding]:
    """Finds Rust test files that lost their `mod` item, without which they are not compiled."""
    kept = [edit.old for edit in change_set.edits if edit.old and edit.new]
    before = {n.text: f.path for f in kept for n in _test_modules(f) if n.body.text == "elsewhere"}
    after = {node.text for file in change_set.new_files for node in _test_modules(file)}
    moved = [e.old_path for e in change_set.edits if e.change.after is None or e.change.old_path]
    for name in before.keys() - after:
        if not any(path.endswith((f"/{name}.rs", f"/{name}/mod.rs")) for path in moved):
            message = f"The test module {quoted(name)} is no longer compiled; declare it again."
            yield finding("testUncollected", True, before[name], 1, message)


def _test_modules(file: ParsedFile) -> Iterable[Node]:
    return filter(is_test_only, file.root.walk("class")) if file.language is RUST else ()


def _is_inherited(function: Function, change_set: ParsedChange) -> bool:
    """Whether it is a mixin's test, which is collected through the classes that derive from it."""
    in_base = function.owner is not None and function.owner.text in change_set.base_classes
    return in_base and function.name.startswith("test")


class _RemovalAnalysis:
    def __init__(self, change_set: ParsedChange, matched: MatchedTests) -> None:
        self._change = change_set
        self._lineage = matched
        self._added = set(matched.added)
        self._sources = [edit for edit in change_set.edits if edit.old_role == "source"]
        self._old_sources = [edit.old for edit in self._sources if edit.old]

    @cached_property
    def _kept(self) -> set[int]:
        return {new.digest for _, new in self._lineage.pairs if new.runs}

    def _successors(self, test: Test) -> list[Test]:
        calls = _called_names(test)
        return [new for new in self._lineage.rewritten[:_MAX_SUCCESSORS] if calls & new.names]

    def was_merged(self, test: Test) -> bool:
        """Whether it was a duplicate, or its calls and values all live on in rewritten tests."""
        if test.digest in self._kept:
            return True
        successors = self._successors(test)
        calls, values = _called_names(test), test.values
        for successor in successors:
            calls, values = calls - successor.names, values - successor.literals
        return bool(successors) and not calls and not values

    def replacement(self, test: Test) -> Test | None:
        """Returns a new test of the same code. The cross-check says whether it is as strict."""
        calls = _called_names(test)
        successors = [new for new in self._successors(test) if new in self._added]
        best = max(successors, key=lambda successor: len(calls & successor.names), default=None)
        if best is None:
            return None
        same_file = best.file.path == self._lineage.origin[test].path
        shared = calls & best.names - _BUILTINS
        return best if len(shared) * (3 if same_file else 2) >= len(calls - _BUILTINS) > 0 else None

    @cached_property
    def uncollected(self) -> dict[int, tuple[ParsedFile, Function]]:
        """The functions that no runner collects after the change, by the digest of their body."""
        found = {}
        for file in self._change.new_files:
            collected = {id(test.declared.function) for test in file.tests}
            for function in file.functions:
                if id(function.node) not in collected:
                    found[function.node.body.digest] = file, function
        return found

    def removed_subject(self, test: Test) -> str | None:
        stem = subject_stem(test.file.path)
        if stem in self._deleted_modules:
            return self._deleted_modules[stem]
        imports = test.file.module.imports
        origins = {w for name in test.names for w in re.findall(r"[\w-]+", imports.get(name, ""))}
        used = (test.names - test.locals.keys()) | test.literals | origins
        lost = used & self._removed_words - self._still_defined.get(stem, set())
        lost |= origins & self._deleted_modules.keys()
        if any(assertion.expects_error for assertion in test.assertions):
            lost |= test.calls & self._raising_less
        return min(lost, default=None)

    @cached_property
    def _removed_words(self) -> set[str]:
        """The words that the source had before, and that no changed source file has now."""
        before, after, bodies = set(), set(), set()
        for file in (edit.new for edit in self._change.with_role("source") if edit.new):
            after |= _defined_words(file)
            bodies |= {(f.node.body.digest, f.name) for f in file.source_functions}
        old_names = {f.name for file in self._old_sources for f in file.source_functions}
        renamed = {digest for digest, name in bodies if name not in old_names}
        for file in self._old_sources:
            moved = {f.name for f in file.source_functions if f.node.body.digest in renamed}
            before |= _defined_words(file) - moved
        return before - after | self._removed_methods

    @cached_property
    def _removed_methods(self) -> set[str]:
        """The names of methods that one class lost, though another may have the like."""
        before = {f.key for file in self._old_sources for f in file.source_functions}
        after = {f.key for file in self._change.new_files for f in file.source_functions}
        arrived = {name for _, name in after - before}
        return {name for owner, name in before - after if owner} - arrived

    @cached_property
    def _raising_less(self) -> set[str]:
        """The functions that raise in fewer places than they did."""
        balance: dict[str, int] = defaultdict(int)
        for edit in self._sources:
            for file, sign in ((edit.old, 1), (edit.new, -1)):
                for function in file.source_functions if file else ():
                    name = function.key[0] if function.name == "__init__" else function.name
                    balance[name] += sign * sum(1 for _ in function.node.walk("raise"))
        return {name for name, lost in balance.items() if lost > 0}

    @cached_property
    def _deleted_modules(self) -> dict[str, str]:
        kept = {subject_stem(e.path) for e in self._sources if e.change.after is not None}
        return {
            stem: edit.path
            for edit in self._sources
            if edit.change.after is None and edit.change.before
            if (stem := subject_stem(edit.path)) not in kept
            if edit.old is None or _defined_words(edit.old) & self._removed_words
        }

    @cached_property
    def _still_defined(self) -> dict[str, set[str]]:
        """The functions of each unchanged source file that a test file is named after."""
        return {
            subject_stem(file.path): {function.name for function in file.source_functions}
            for file in self._change.unchanged_sources
        }


def _called_names(test: Test) -> set[str]:
    called = {call.last_name for call in test.body.walk("call")}
    return {name for name in called if not _TEST_LIBRARY_CALL.fullmatch(name)}


def _defined_words(file: ParsedFile) -> set[str]:
    """Returns the words by which a test can depend on a source file."""
    words = {node.text for node in file.source_tree.walk("class")} | file.module.bindings.keys()
    for function in file.source_functions:
        words.add(function.name)
        # Short parameters and strings are shared by unrelated code.
        words |= {name for name in function.parameters if len(name) > 3}
    texts = literals(file.source_tree)
    return words | {text for text in texts if len(text) > 2 and not text.isdigit()}
