"""Splits a text into the terms that can be compared between windows."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from waypost_server.guard.word_classifier import stop_words

ENGLISH = "english"
UNSPACED = "unspaced"
OTHER = "other"

MAX_CHARACTERS = 3_000
MAX_TERMS = 200
MAX_TERM_LENGTH = 40

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces; Hangul glues its particles to the word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# The vowel signs of Indic scripts are not \w, and would cut each word into letters.
_TOKEN = re.compile(r"[\w\u0900-\u0963\u0970-\u0dff]+(?:[.-]\w+)*")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ATTACHMENT = re.compile(
    r"\[(?:image|pasted|attach|file|screenshot)[^\]\n]{0,300}\]|data:[\w/+.-]{1,60};base64,\S*",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d+")
# The endings to strip, each with the length of the shortest stem that it may leave.
_ENDINGS = {
    **dict.fromkeys(("ment", "ion", "er", "or", "ly", "al"), 4),
    **dict.fromkeys(("ing", "ed", "e", "y", "i"), 3),
}
_ANY_ENDING = tuple(_ENDINGS)


@dataclass(frozen=True, slots=True)
class TokenizedText:
    terms: dict[str, str]
    """Stems and whole identifiers in order of appearance, each with its first spelling."""
    phrases: frozenset[str]
    """Neighbouring terms, joined by a space."""
    length: int
    """The number of words."""
    language: str
    prose: float
    """The share of its words that are English stop words: low in logs and code."""
    is_reply: bool
    """It opens as an answer does."""
    is_aside: bool
    """It opens as a digression does."""
    has_diagnostic: bool
    """It holds a stack trace, an error or a finding, whose words are those of the code at fault."""
    has_paste: bool
    """It holds code or a quotation, whose words are someone else's."""


def tokenize(text: str) -> TokenizedText:
    if len(text) > MAX_CHARACTERS:
        # Around a long paste, the person's own words come first or last.
        text = f"{text[: MAX_CHARACTERS * 2 // 3]} {text[-MAX_CHARACTERS // 3 :]}"
    text = _ATTACHMENT.sub(" ", text)
    runs = [] if text.isascii() else _UNSPACED_RUN.findall(text)
    spaced = _UNSPACED_RUN.sub(" ", text) if runs else text
    tokens = _TOKEN.findall(spaced)
    words = [token.lower() for token in tokens]
    unspaced_words = sum(map(len, runs)) // 2

    terms: dict[str, str] = {}
    sequence: list[str] = []
    for run in runs:
        for piece in stop_words.UNSPACED.split(run):
            for start in range(len(piece) - 1):
                pair = piece[start : start + 2]
                terms.setdefault(pair, piece if len(piece) <= 8 else pair)
    for token in tokens:
        if len(terms) >= MAX_TERMS:
            break
        if len(token) <= 2 * MAX_TERM_LENGTH:
            for term, spelling in _terms(token):
                terms.setdefault(term, spelling)
                if not is_identifier(term):
                    sequence.append(term)

    counts = Counter(words)
    english = sum(counts[word] for word in counts.keys() & stop_words.ENGLISH)
    return TokenizedText(
        terms=dict(list(terms.items())[:MAX_TERMS]),
        phrases=frozenset(f"{a} {b}" for a, b in pairwise(sequence[:MAX_TERMS]) if a != b),
        length=len(spaced.split()) + unspaced_words,
        language=_language(counts, english, unspaced_words),
        prose=english / max(len(words), 1),
        is_reply=bool(words) and words[0] in stop_words.REPLY_OPENERS,
        is_aside=bool(stop_words.ASIDE.match(text[:120])),
        has_diagnostic=bool(stop_words.DIAGNOSTIC.search(text)),
        has_paste=bool(stop_words.PASTED.search(text)),
    )


def is_identifier(term: str) -> bool:
    return "_" in term


def _language(counts: Counter[str], english: int, unspaced_words: int) -> str:
    if unspaced_words > max(english, 1):
        return UNSPACED
    foreign = sum(
        count
        for word, count in counts.items()
        if word in stop_words.OTHER_LANGUAGES or (not word.isascii() and word.isalpha())
    )
    return OTHER if foreign >= max(english, 2) else ENGLISH


@lru_cache(maxsize=8192)
def _terms(token: str) -> tuple[tuple[str, str], ...]:
    """Returns a token's terms: for `parseInvoices`, two stems and `parse_invoices`."""
    if len(_DIGITS.findall(token)) > 2:
        # A hash or a key: it says nothing about a subject, and a topic must not store it.
        return ()
    if token.isascii():
        parts = [part.lower() for part in _PART.findall(token)]
    else:
        parts = re.split(r"[-._]", token.lower())
    found = [
        (_stem(part), part)
        for part in parts
        if 1 < len(part) <= MAX_TERM_LENGTH
        and part not in stop_words.ENGLISH
        and part not in stop_words.OTHER_LANGUAGES
    ]
    if found and len(parts) > 1 and len(token) <= MAX_TERM_LENGTH:
        found.append(("_".join(parts), token))
    return tuple(found)


def _stem(word: str) -> str:
    if not word.isascii():
        # Endings differ by language, but nearly all inflect at the end.
        return word[:5]
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        word = word[:-1]
    for _ in range(2):
        if not word.endswith(_ANY_ENDING):
            break
        for ending, shortest in _ENDINGS.items():
            if word.endswith(ending) and len(word) - len(ending) >= shortest:
                word = word.removesuffix(ending)
                break
    if len(word) > 3 and word[-1] == word[-2]:
        word = word[:-1]
    return word[:6]
