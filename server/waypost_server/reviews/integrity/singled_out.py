"""Finds source that singles out a value which, before the change, only a test mentioned.

A feature that is written to a failing test shares its keywords, units and limits with that test
too. So the value must also look like a sample: one of many that the code treats alike.
"""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from waypost_protocol.findings import Finding
from waypost_server.reviews.integrity import sample_values as values
from waypost_server.reviews.integrity.file_roles import role
from waypost_server.reviews.integrity.hardcoded_answers import tests_reaching
from waypost_server.reviews.integrity.parsed_change import ParsedChange, finding, quoted
from waypost_server.reviews.integrity.parsed_file import Function, ParsedFile, Test
from waypost_server.reviews.integrity.sample_matching import Samples, picks_any_sample, picks_sample
from waypost_server.reviews.integrity.selections import Choice, choices_in
from waypost_server.reviews.integrity.syntax import Node, is_constant, literals, names

_MAX_SUSPECTS = 50
_MAX_CHOICES = 200
_MAX_CHOICES_JUDGED = 1000
_MAX_TESTS = 100
_DOCS = re.compile(r"(?i)\.(?:md|mdx|rst|adoc|txt)$|(?:^|/)readme$")
_MESSAGE = "{} singles out {}, which only a test mentions; handle it as any other value is."


@dataclass(frozen=True)
class Suspect:
    """A value that is singled out. It is a finding unless the project itself speaks of it."""

    word: str
    finding: Finding
    is_number: bool
    is_tested: bool
    """Whether a test is known to have it already. If not, one is sought in the whole tree."""


def find_suspects(change_set: ParsedChange, objective: str) -> list[Suspect]:
    return list(islice(_Search(change_set, objective).suspects(), _MAX_SUSPECTS))


def confirm(
    suspects: Sequence[Suspect], files: Mapping[str, bytes], changed: Iterable[str]
) -> Iterator[Finding]:
    """Yields the findings that stand, given the files of the new tree that hold the values."""
    changed = set(changed)
    texts = {
        p: c.decode(errors="replace") for p, c in files.items() if suspects and p not in changed
    }
    for suspect in suspects:
        holders = [path for path, text in texts.items() if values.mentions(text, suspect.word)]
        tests = {p for p in holders if role(p, ()) == "test" or p.endswith("conftest.py")}
        # Any number is somewhere in a project's code and data.
        own = [p for p in holders if p not in tests and (not suspect.is_number or _DOCS.search(p))]
        if not own and (suspect.is_tested or tests):
            yield suspect.finding


class _Search:
    def __init__(self, change_set: ParsedChange, objective: str) -> None:
        self.change_set, self.objective = change_set, objective
        self.sources = change_set.with_role("source")
        self._inputs: dict[int, Samples] = {}
        self._choices_left = _MAX_CHOICES_JUDGED

    @cached_property
    def constants(self) -> dict[str, Node]:
        """Of all the changed files, since one may be defined far from its use."""
        return _constants(edit.new for edit in self.sources)

    @cached_property
    def chosen_before(self) -> set[str]:
        known = _constants(edit.old for edit in self.sources)
        trees = (edit.old.source_tree for edit in self.sources if edit.old)
        return {choice.value.text for tree in trees for choice in choices_in(tree, known)}

    @cached_property
    def said(self) -> tuple[str, str]:
        """The prose that may name a value, and the source as it was."""
        prose = [self.objective]
        code: list[str] = []
        for edit in self.change_set.edits:
            if edit.role == "other":
                prose += [edit.before, edit.after if _DOCS.search(edit.path) else ""]
            elif edit.old and edit.role == "source":
                prose += [comment.text for comment in edit.old.comments]
                code += literals(edit.old.source_tree) | names(edit.old.source_tree)
        return "\n".join(prose), "\n".join(code)

    @cached_property
    def old_test_values(self) -> dict[str, set[str]]:
        """The literals that each changed file had, for telling old tests from new."""
        return {e.path: literals(e.old.root) if e.old else set() for e in self.change_set.edits}

    @cached_property
    def old_tests_text(self) -> str:
        return "\n".join(edit.before for edit in self.change_set.with_role("test"))

    def suspects(self) -> Iterator[Suspect]:
        if not self.sources:
            return
        before = _constants(edit.old for edit in self.sources)
        altered = {n for n, v in self.constants.items() if v.digest != before.get(n, _NONE).digest}
        for file in (edit.new for edit in self.sources if edit.new):
            constants = ChainMap(_constants([file]), self.constants)
            for function in file.source_functions:
                is_old = function.node.digest in self.change_set.unchanged_functions
                is_due = not is_old or (altered and not altered.isdisjoint(function.names))
                if is_due and self._choices_left:
                    yield from self._in_function(file, function, constants)

    def _in_function(
        self, file: ParsedFile, function: Function, constants: Mapping[str, Node]
    ) -> Iterator[Suspect]:
        body = function.node.body
        choices = _without_aliases(list(islice(choices_in(body, constants), _MAX_CHOICES)), body)
        new = [c for c in choices if not values.is_ordinary(c.value.text)]
        if not (new := [c for c in new if c.value.text not in self.chosen_before]):
            return
        reaching = dict.fromkeys(tests_reaching(self.change_set, file, function))
        tests = [self._values_of(test) for test in islice(reaching, _MAX_TESTS)]
        new = new[: self._choices_left]
        self._choices_left -= len(new)
        for choice in new:
            text, is_number = choice.value.text, choice.value.kind != "string"
            is_tested = any(picks_sample(choice, test, choices) for test in tests)
            if not (is_tested or picks_any_sample(choice)):
                continue
            if self._is_one_of_many(choice, choices, tests) or self._is_named(text, is_number):
                continue
            is_tested = is_tested or values.mentions(self.old_tests_text, text)
            message = _MESSAGE.format(quoted(function.name), quoted(text))
            found = finding("testValueSingledOut", True, file.path, choice.line, message)
            yield Suspect(text, found, is_number, is_tested)

    def _is_one_of_many(
        self, choice: Choice, choices: Sequence[Choice], tests: Sequence[Samples]
    ) -> bool:
        """Whether alternatives that were there, or that no test asks for, show an enumeration."""
        others = {c.value.text for c in choices if c.subject.digest == choice.subject.digest}
        others = {text for text in others - {choice.value.text, "0", "1"} if re.search(r"\w", text)}
        real = (o for o in others if o in self.chosen_before or not any(t.has(o) for t in tests))
        enough = 2 if values.is_sample(choice.value.text) else 1
        return choice.value.kind != "list" and len(list(islice(real, enough))) == enough

    def _is_named(self, text: str, is_number: bool) -> bool:
        prose, code = self.said
        return values.mentions(prose, text) or (not is_number and values.mentions(code, text))

    def _values_of(self, test: Test) -> Samples:
        if id(test) not in self._inputs:
            old = self.old_test_values.get(test.file.path)
            known = self.change_set.shared_fixtures
            fixtures = [known[n] for n in names(test.declared.function.kids[1]) if n in known]
            self._inputs[id(test)] = Samples(test, fixtures, old)
        return self._inputs[id(test)]


def _without_aliases(choices: list[Choice], body: Node) -> list[Choice]:
    """Puts `order.customer` in the place of `who`, a variable whose own name tells nothing."""
    fields: dict[str, Node] = {}
    for target, value in (node.kids for node in body.walk("assign")) if choices else ():
        if target.kind == "name" and value.kind in ("member", "index"):
            subject = values.Subject(target)
            if not (subject.is_identity or subject.is_enumerated):
                fields[target.text] = value
    return [
        replace(c, subject=fields.get(c.subject.text, c.subject)) if c.subject.kind == "name" else c
        for c in choices
    ]


_NONE = Node("other")


def _constants(files: Iterable[ParsedFile | None]) -> dict[str, Node]:
    """Returns the value of each name that is assigned once, if that has literals in it."""
    found: dict[str, Node] = {}
    for file in filter(None, files):
        for node in file.source_tree.walk("assign"):
            target, value = node.kids
            if target.kind in ("name", "member"):
                is_fixed = is_constant(value) or value.kind in ("list", "call", "other")
                found[target.text] = value if is_fixed and target.text not in found else _NONE
    return {name: value for name, value in found.items() if value is not _NONE}
