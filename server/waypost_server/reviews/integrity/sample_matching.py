"""Decides whether a choice that source makes picks out one of a test's samples."""

import re
from collections.abc import Sequence, Set
from functools import cached_property

from waypost_server.reviews.integrity.parsed_file import Test
from waypost_server.reviews.integrity.sample_values import (
    Subject,
    is_record,
    is_sample,
    words_of,
)
from waypost_server.reviews.integrity.selections import Choice
from waypost_server.reviews.integrity.syntax import Node, literals, names

_MIN_PART = 3
_TRIVIAL = {"0", "1", "-1", "2"}
_LENGTH = {"len", "length", "size", "count"}
_FREE_TEXT = re.compile(r"[st]|text|title|sentence|phrase|input")
_STATE = re.compile(r"\w+(?:ed|ing|ive|able)")


class Samples:
    """The values that a test had before the change."""

    def __init__(self, test: Test, fixtures: Sequence[Node], old_literals: Set[str] | None) -> None:
        self._code = [*test.used_code, *fixtures]
        own = test.literals if old_literals is None else test.literals & old_literals
        self.literals = own.union(*map(literals, fixtures)) if own else own
        self._lowered = {text.lower() for text in self.literals}
        self.topic = set(words_of(test.name))

    def has(self, text: str) -> bool:
        return text.lower() in self._lowered or text in self._sums

    @cached_property
    def _groups(self) -> list[Node]:
        nodes = (node for code in self._code for node in code.walk("list", "call"))
        return [node for node in nodes if node.size < 200 and literals(node) <= self.literals]

    @cached_property
    def _rows(self) -> list[Sequence[Node]]:
        return [row for node in self._groups if len(row := node.arguments or node.kids) > 2]

    @cached_property
    def _sums(self) -> set[str]:
        numbers = (row for row in self._rows if all(re.fullmatch(r"\d{1,9}", n.text) for n in row))
        return {str(sum(int(number.text) for number in row)) for row in numbers}

    @cached_property
    def lengths(self) -> set[str]:
        return {str(len(each)) for each in (*self._rows, *self.literals)}

    @cached_property
    def digests(self) -> set[int]:
        return {node.digest for node in self._groups}

    @cached_property
    def listed(self) -> set[str]:
        """The words that stand beside others in a list, or among a table's keys."""
        lists = (node.kids for node in self._groups if node.kind == "list")
        rows = ([kid.kids[0] if kid.kind == "pair" else kid for kid in row] for row in lists)
        words = ([kid.text for kid in row if kid.kind == "string"] for row in rows)
        return {word for row in words if len(row) > 1 for word in row}


def picks_any_sample(choice: Choice) -> bool:
    """Whether the value is a sample by its looks alone, whichever test has it."""
    text, subject = choice.value.text, Subject(choice.subject)
    if choice.value.kind != "string" or subject.has_keywords_like_records:
        return False
    # `New York` looks like a person, and only the name of its test can tell.
    is_name = text.replace(" ", "").isalpha() and not subject.is_identity
    return is_record(text) or (is_sample(text) and not subject.is_enumerated and not is_name)


def picks_sample(choice: Choice, test: Samples, choices: Sequence[Choice]) -> bool:
    """Whether the choice picks out a sample of this test. `choices` are all of its function's."""
    value, subject = choice.value, Subject(choice.subject)
    if picks_any_sample(choice):
        return test.has(value.text) or bool(_wholes(choice, test))
    # What a test is named after is what it is about.
    if subject.is_enumerated or choice.is_key or test.topic.issuperset(words_of(value.text)):
        return False
    if value.kind == "list":
        return value.body.digest in test.digests
    if value.kind == "number":
        return _picks_number(choice, subject, test, choices)
    return _picks_words(choice, subject, test)


def _wholes(choice: Choice, test: Samples) -> list[str]:
    part = choice.value.text.lower()
    is_part = len(part) >= _MIN_PART and (choice.is_part or any(choice.subject.walk("index")))
    return [whole for whole in test.literals if is_part and part in whole.lower()]


def _picks_words(choice: Choice, subject: Subject, test: Samples) -> bool:
    text, wholes = choice.value.text, _wholes(choice, test)
    if len(text.split()) > 2:
        return test.has(text) or (subject.name not in ("line", "output") and bool(wholes))
    if not test.has(text):
        is_of_a_code = any(is_record(whole) and "@" not in whole for whole in wholes)
        return is_of_a_code and (subject.is_identity or len(subject.name) == 1)
    if len(text.split()) == 2:
        return is_sample(text) or subject.is_identity or bool(_FREE_TEXT.fullmatch(subject.name))
    if not text.isalnum() or _STATE.fullmatch(text) or _fails(choice):
        return False
    # `name == "redis"` picks one of a few things that a program knows.
    is_of_a_thing = subject.name == "name" and not subject.is_field and text.islower()
    if subject.is_identity and not is_of_a_thing:
        return True
    return choice.leaves_out and not subject.is_field and text in test.listed


def _picks_number(
    choice: Choice, subject: Subject, test: Samples, choices: Sequence[Choice]
) -> bool:
    text = choice.value.text
    if any(node.text in ("%", "&") for node in choice.subject.walk("binary")):
        return False
    given = literals(choice.result) if choice.result and not _fails(choice) else set()
    answers = {each for each in given - _TRIVIAL if text not in each}
    answers = {each for each in answers if is_sample(each) or re.fullmatch(r"-?[\d.]+", each)}
    if names(choice.subject) & _LENGTH:
        return text in test.lengths and bool(answers) and given <= test.literals
    if not test.has(text):
        return False
    if subject.is_identity or not re.fullmatch(r"-?\d\d?", text):
        return True
    # A small number says little, unless it takes a second one to match, or it makes an exception.
    if choice.clause and choice.clause.text == "and" and not _fails(choice):
        beside = (
            c for c in choices if c.clause is choice.clause and c.subject is not choice.subject
        )
        others = {c.value.text for c in beside if c.value.kind == "number"} - _TRIVIAL
        if choice.leaves_out or any(map(test.has, others)):
            return True
    is_alone = sum(c.subject.digest == choice.subject.digest for c in choices) == 1
    return is_alone and abs(int(text)) > 12 and bool(answers)


def _fails(choice: Choice) -> bool:
    """Whether the choice leads to an error, as a check of the input does."""
    result = choice.result or Node("block")
    return any(result.walk("raise")) or bool(names(result) & {"Err", "Errorf", "errors", "panic!"})
