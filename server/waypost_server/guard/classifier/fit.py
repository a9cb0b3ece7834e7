"""The numbers that `tools/fit_guard` fits, and their loading."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from pydantic import BaseModel


class Entry(NamedTuple):
    rarity: float
    """Minus the logarithm of its share of all terms, averaged over owners."""
    stickiness: float
    """How often a conversation that uses it had used it before. Subjects recur; manners do not."""


UNLISTED = Entry(rarity=10.5, stickiness=0.4)


class Lexicon(BaseModel):
    """Stems that several owners use."""

    entries: dict[str, Entry]

    def entry(self, term: str) -> Entry:
        return self.entries.get(term, UNLISTED)


class Thresholds(BaseModel):
    """All in log odds that a message continues a window."""

    alone: float
    """Below this a message is foreign to the only open window."""
    margin: float
    """The lead that a window on another repository needs, when there are two rivals."""
    sibling_margin: float
    """The same for a window on this repository."""
    crowding: float
    """Added to a margin as the rivals double, since the best of many fits well by chance."""
    sibling_crowding: float
    untranslated: float
    """Added to a margin for a language that the word list does not cover."""


class Fit(BaseModel):
    lexicon: Lexicon
    weights: dict[str, float]
    """By feature."""
    bias: float
    thresholds: Thresholds

    def log_odds(self, features: dict[str, float]) -> float:
        return self.bias + sum(self.weights[name] * value for name, value in features.items())


@cache
def shipped() -> Fit:
    return Fit.model_validate_json(files(__package__).joinpath("fit.json").read_bytes())
