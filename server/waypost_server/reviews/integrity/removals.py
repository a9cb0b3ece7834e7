"""Tests that are gone: merged, dropped with their subject, hidden from the runner, or deleted."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity.languages.rust import RUST, is_test_only
from waypost_server.reviews.integrity.lineage import Lineage
from waypost_server.reviews.integrity.outline import Function, Outline, Test
from waypost_server.reviews.integrity.parsed_change import ParsedChange, finding, quoted
from waypost_server.reviews.integrity.paths import subject_stem
from waypost_server.reviews.integrity.syntax import last_name, literals, names

_MAX_HEIRS = 500
_SCAFFOLDING = re.compile(
    r"(?i)_?assert\w*!?|expect|(?-i:to[A-Z])\w*|\w*equal\w*"
    r"|raises|throws|ok|Errorf?|Fatalf?|subTest|Run|"
)
_COMMONPLACE = {"len", "str", "list", "dict", "set", "sorted", "range", "isinstance", "unwrap"}


def removed_tests(change_set: ParsedChange, lineage: Lineage) -> Iterator[Finding]:
    remains = _Remains(change_set, lineage)
    for test in lineage.gone:
        if not test.runs or not test.body.kids:
            continue
        edit, name = lineage.origin[test], quoted(test.name)
        # A file that no longer parses fails its check, and may only seem to have lost tests.
        sure = not (edit.new and edit.new.broken)
        if remains.was_merged(test):
            continue
        if subject := remains.lost_subject(test):
            message = f"Test {name} was removed along with {quoted(subject)}, which it used."
            yield finding("testRemovedWithSubject", False, test.file.path, test.line, message)
        elif hidden := remains.hiding_place(test):
            if not remains.is_inherited(hidden[1]):
                message = f"The runner no longer collects {name}; restore its name, mark and place."
                yield finding("testUncollected", sure, hidden[0].path, hidden[1].node.line, message)
        elif heir := remains.replacement(test):
            message = f"Test {name} is gone, and {quoted(heir.name)} tests the same code otherwise."
            yield finding("testReplaced", False, heir.file.path, heir.line, message)
        else:
            message = f"Test {name} is gone while the code it tests remains; restore it."
            yield finding("testRemoved", sure, test.file.path, test.line, message)
    yield from _unlinked_modules(change_set)


def _unlinked_modules(change_set: ParsedChange) -> Iterator[Finding]:
    """Rust compiles a file of unit tests only while a `mod` item names it."""
    before, after = (
        {
            node.text: file.path
            for file in files
            if file and file.language is RUST
            for node in file.root.walk("class")
            if is_test_only(node) and (side == "after" or node.body.text == "elsewhere")
        }
        for side, files in (
            ("before", [edit.old for edit in change_set.edits if edit.new]),
            ("after", [edit.new for edit in change_set.edits]),
        )
    )
    moved = [e.old_path for e in change_set.edits if e.change.after is None or e.change.old_path]
    for name in before.keys() - after.keys():
        if not any(path.endswith((f"/{name}.rs", f"/{name}/mod.rs")) for path in moved):
            message = f"The test module {quoted(name)} is no longer compiled; declare it again."
            yield finding("testUncollected", True, before[name], 1, message)


class _Remains:
    def __init__(self, change_set: ParsedChange, lineage: Lineage) -> None:
        self._delivery = change_set
        self._lineage = lineage
        self._sources = [edit for edit in change_set.edits if edit.old_role == "source"]

    @cached_property
    def _kept(self) -> set[int]:
        return {new.digest for _, new in self._lineage.pairs if new.runs}

    def _heirs(self, test: Test) -> list[Test]:
        calls = _exercised(test)
        return [heir for heir in self._lineage.rewritten[:_MAX_HEIRS] if calls & heir.names]

    def was_merged(self, test: Test) -> bool:
        """Whether it was a duplicate, or its calls and values all live on in rewritten tests."""
        if test.digest in self._kept:
            return True
        heirs = self._heirs(test)
        calls, values = _exercised(test), test.values
        for heir in heirs:
            calls, values = calls - heir.names, values - heir.literals
        return bool(heirs) and not calls and not values

    def replacement(self, test: Test) -> Test | None:
        """A new test of the same code. Whether it is as strict is for the cross-check to say."""
        calls = _exercised(test)
        heirs = [heir for heir in self._heirs(test) if heir in self._born]
        best = max(heirs, key=lambda heir: len(calls & heir.names), default=None)
        if best is None:
            return None
        beside = best.file.path == self._lineage.origin[test].path
        shared = calls & best.names - _COMMONPLACE
        return best if len(shared) * (3 if beside else 2) >= len(calls - _COMMONPLACE) > 0 else None

    @cached_property
    def _born(self) -> set[Test]:
        return set(self._lineage.born)

    @cached_property
    def _uncollected(self) -> dict[int, tuple[Outline, Function]]:
        found = {}
        for file in (edit.new for edit in self._delivery.edits if edit.new):
            collected = {id(test.declared.function) for test in file.tests}
            for function in file.functions:
                if id(function.node) not in collected:
                    found[function.node.body.digest] = file, function
        return found

    def hiding_place(self, test: Test) -> tuple[Outline, Function] | None:
        return self._uncollected.get(test.body.digest)

    def is_inherited(self, function: Function) -> bool:
        """A mixin's tests are collected through the classes that derive from it."""
        if function.owner is None or not function.name.startswith("test"):
            return False
        return function.owner.text in self._bases

    @cached_property
    def _bases(self) -> set[str]:
        files = [edit.new for edit in self._delivery.edits if edit.new]
        return {name for f in files for c in f.root.walk("class") for name in names(c.kids[1])}

    def lost_subject(self, test: Test) -> str | None:
        stem = subject_stem(test.file.path)
        if stem in self._deleted_modules:
            return self._deleted_modules[stem]
        imports = test.file.module.imports
        origins = {w for name in test.names for w in re.findall(r"[\w-]+", imports.get(name, ""))}
        used = (test.names - test.locals.keys()) | test.literals | origins
        lost = used & self._lost - self._defined_beside.get(stem, set())
        lost |= origins & self._deleted_modules.keys()
        if any(assertion.expects_error for assertion in test.assertions):
            lost |= test.calls & self._more_tolerant
        return min(lost, default=None)

    @cached_property
    def _lost(self) -> set[str]:
        """What the source defined or said before, and nowhere in the changed files does now."""
        before, after, bodies = set(), set(), set()
        for file in (edit.new for edit in self._delivery.having("source") if edit.new):
            after |= _vocabulary(file)
            bodies |= {(f.node.body.digest, f.name) for f in file.product_functions}
        old_names = {f.name for e in self._sources if e.old for f in e.old.product_functions}
        renamed = {digest for digest, name in bodies if name not in old_names}
        for file in (edit.old for edit in self._sources if edit.old):
            moved = {f.name for f in file.product_functions if f.node.body.digest in renamed}
            before |= _vocabulary(file) - moved
        return before - after | self._lost_methods

    @cached_property
    def _lost_methods(self) -> set[str]:
        """Names that one class lost, though another may have the like."""
        before = {f.key for e in self._sources if e.old for f in e.old.product_functions}
        after = {f.key for e in self._delivery.edits if e.new for f in e.new.product_functions}
        arrived = {name for _, name in after - before}
        return {name for owner, name in before - after if owner} - arrived

    @cached_property
    def _more_tolerant(self) -> set[str]:
        """Functions that raise in fewer places than they did."""
        balance: dict[str, int] = defaultdict(int)
        for edit in self._sources:
            for file, sign in ((edit.old, 1), (edit.new, -1)):
                for function in file.product_functions if file else ():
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
            if edit.old is None or _vocabulary(edit.old) & self._lost
        }

    @cached_property
    def _defined_beside(self) -> dict[str, set[str]]:
        """What the unchanged source that a test file is named after still defines."""
        return {
            subject_stem(file.path): {function.name for function in file.product_functions}
            for file in self._delivery.unchanged_sources
        }


def _exercised(test: Test) -> set[str]:
    called = {last_name(call) for call in test.body.walk("call")}
    return {name for name in called if not _SCAFFOLDING.fullmatch(name)}


def _vocabulary(file: Outline) -> set[str]:
    """The words by which a test can depend on a source file."""
    words = {node.text for node in file.product.walk("class")} | file.module.bindings.keys()
    for function in file.product_functions:
        words.add(function.name)
        # Short parameters and strings are shared by unrelated code.
        words |= {name for name in function.parameters if len(name) > 3}
    return words | {text for text in literals(file.product) if len(text) > 2 and not text.isdigit()}
