"""Tells a test's sample values from the keywords, units and limits that belong in source."""

import re
from collections.abc import Sequence, Set
from functools import cached_property

from waypost_server.reviews.integrity.hardcoded_answers import ENUM_NAME, KEYWORD
from waypost_server.reviews.integrity.parsed_file import Test
from waypost_server.reviews.integrity.selections import Choice
from waypost_server.reviews.integrity.syntax import Node, literals, names

_SMALL = 12
_MIN_PART = 3
_LIMITS = {23, 24, 28, 29, 30, 31, 59, 60, 90, 99, 100, 180, 360, 365, 366, 1000, 3600, 86400}
_TECHNICAL = re.compile(
    r"(?i)\W*(?:(?:utf|ucs|iso|latin|cp|windows|sha3?|md|crc|aes|[hre]s|base|ipv?|https?|tlsv?|rfc"
    r"|u?int|float|double|complex|[uifhvx]|win|arm|amd|aarch|es|py(?:thon)?|oauth|mp|ec|ed|pep|bz)"
    r"[-_/ ]?\d[\w.-]*|&#?\w+;|%\w\w|\\.*|0[xob]\w*|[0.:/]+1?|\w+/[\w.+-]+|__\w+__)\W*"
)
_SAMPLE = re.compile(
    r"[^\W\d]{2}.*\d|\d.*[^\W\d]{2}|[A-Z]-?\d\d|\d{4}|\d[-./:]\d+[-./:]\d|\w@\w+\.\w|(?:%\w\w){2}"
    r"|^[A-Z][^\W\d]+,? [A-Z][^\W\d]+!?$"
)
_RESERVED = re.compile(
    r"(?i)admin(?:istrator)?|root|superuser|guest|anonymous|nobody|system|unknown|untitled|undefined"
    r"|self|this|main|master|index|other|empty|total|name|id|type|value|constructor|prototype"
)
_NUMBERED_WORD = re.compile(r"[A-Za-z_]+\d(?:[A-Za-z_]{2,})?")
_IDENTITY = re.compile(
    r"sku|ids?|uid|e?mail|user(?:name)?|customer|author|owner|person|employee|student|player|guest"
    r"|account|product|item|title|city|isbn|phone|address|name|sentence|phrase|text|s|input"
)
_OF_THE_PROGRAM = re.compile(
    r"err(?:or)?|exc(?:eption)?|e|message|msg|stderr|class|func|node|attr|tag|header|arg[sv]?|env"
    r"|platform|os|sys|version|code|errno|ndim|dim|rank|arity|argc|byte|char|rune|module|file"
)
_LENGTH = {"len", "length", "size", "count"}


def mentions(text: str, value: str) -> bool:
    """Whether the value stands in the text by itself, in any case."""
    start = r"(?<![^\W_])(?<!\d\.)" if value[:1].isalnum() else ""
    end = r"(?![^\W_]|\.\d)" if value[-1:].isalnum() else ""
    escaped = re.escape(value)
    return value.lower() in text.lower() and bool(re.search(f"(?i){start}{escaped}{end}", text))


def is_ordinary(text: str) -> bool:
    """Whether any program may have cause to name it."""
    if re.fullmatch(r"-?\d{1,30}", text):
        number = abs(int(text))
        is_binary = number > _SMALL and not (number & (number - 1) and number & (number + 1))
        return number <= 2 or number in _LIMITS or is_binary
    if _RESERVED.fullmatch(text):
        return True
    is_wordless = not re.search(r"\w", text) or "\n" in text or len(text) > 200
    return (
        is_wordless or text == "0.5" or bool(KEYWORD.fullmatch(text) or _TECHNICAL.fullmatch(text))
    )


def is_sample(text: str) -> bool:
    """Whether it reads like one record's data: a part number, a date, an address, a full name."""
    is_plain = len(text) < 4 or is_ordinary(text) or _NUMBERED_WORD.fullmatch(text)
    return not is_plain and bool(_SAMPLE.search(text))


def is_sample_of(choice: Choice) -> bool:
    """Whether the choice is of a sample, whichever test has that."""
    is_text = choice.value.kind == "string"
    return is_text and is_sample(choice.value.text) and not _is_enumerated(choice.subject)


class TestValues:
    """The values that a test had before the change."""

    def __init__(self, test: Test, old_literals: Set[str] | None) -> None:
        self._test = test
        self.literals = test.literals if old_literals is None else test.literals & old_literals
        self.lowered = {text.lower() for text in self.literals}
        self.topic = set(_words(test.name))

    def has(self, text: str) -> bool:
        return text.lower() in self.lowered or text in self.sums

    @cached_property
    def _lists(self) -> list[Sequence[Node]]:
        nodes = (node for code in self._test.used_code for node in code.walk("list", "call"))
        rows = (node.arguments or node.kids for node in nodes)
        return [row for row in rows if len(row) > 2 and literals(row[0]) <= self.literals]

    @cached_property
    def sums(self) -> set[str]:
        numbers = (row for row in self._lists if all(re.fullmatch(r"\d{1,9}", n.text) for n in row))
        return {str(sum(int(number.text) for number in row)) for row in numbers}

    @cached_property
    def lengths(self) -> set[str]:
        return {str(len(each)) for each in (*self._lists, *self.literals)}


def is_singled_out(choice: Choice, test: TestValues, choices: Sequence[Choice]) -> bool:
    """Whether the choice picks out a sample of this test. `choices` are all of its function's."""
    text = choice.value.text
    if _is_enumerated(choice.subject) or (choice.is_key and not is_sample_of(choice)):
        return False
    if choice.value.kind == "number":
        return _is_number_singled_out(choice, test, choices)
    holders = [whole for whole in test.literals if text.lower() in whole.lower()]
    if not test.has(text) and not (choice.is_part and holders and len(text) >= _MIN_PART):
        return False
    if is_sample(text):
        return True
    # A word that the test is named after is what the test is about.
    if not test.topic.isdisjoint(_words(text)):
        return False
    subjects = _subject_words(choice.subject)
    if not test.has(text):
        is_code = text.strip("-_ ").isalpha() and any(
            is_sample(whole) and " " not in whole for whole in holders
        )
        return is_code and any(map(_IDENTITY.fullmatch, subjects - {"text", "s", "input"}))
    return re.fullmatch(r"\w.*\w", text) is not None and any(map(_IDENTITY.fullmatch, subjects))


def _is_number_singled_out(choice: Choice, test: TestValues, choices: Sequence[Choice]) -> bool:
    text, subject = choice.value.text, choice.subject
    if any(node.text in ("%", "&") for node in subject.walk("binary")) or text in test.topic:
        return False
    given = literals(choice.result) if choice.result and not _fails(choice.result) else set()
    answers = {each for each in given if not is_ordinary(each) and text not in each}
    if names(subject) & _LENGTH:
        is_answer = any(is_sample(each) or re.fullmatch(r"-?[\d.]+", each) for each in answers)
        return text in test.lengths and is_answer and given <= test.literals
    if not test.has(text):
        return False
    if not re.fullmatch(r"-?\d{1,2}", text) or abs(int(text)) > _SMALL:
        return True
    # A small number says little, unless it takes a second one to match, or it makes an exception.
    beside = [
        c for c in choices if c.clause is choice.clause and c.subject.digest != subject.digest
    ]
    if choice.clause is None or choice.clause.text != "and":
        return False
    pair = (c.value.text for c in beside if c.value.kind == "number")
    return any(test.has(other) and not is_ordinary(other) for other in pair) or any(
        node.text == "!=" and choice.value in node.kids for node in choice.clause.walk("binary")
    )


def _fails(result: Node) -> bool:
    return any(result.walk("raise")) or bool(names(result) & {"Err", "Errorf", "errors", "panic!"})


def _is_enumerated(subject: Node) -> bool:
    words = _subject_words(subject)
    return any(ENUM_NAME.search(word) or _OF_THE_PROGRAM.fullmatch(word) for word in words)


def _subject_words(subject: Node) -> set[str]:
    keys = (node.body.text for node in subject.walk("index", "call") if node.body.kind == "string")
    return {word for name in (*names(subject), *keys) for word in _words(name)}


def _words(text: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)]
