"""The word list, weights and thresholds that `tools/fit_guard` writes to `fit.json`."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from pydantic import BaseModel


class LexiconEntry(NamedTuple):
    rarity: float
    """Minus the logarithm of its share of all terms, averaged over owners."""
    stickiness: float
    """How often a conversation that uses it had used it before. Subjects recur; manners do not."""


UNLISTED = LexiconEntry(rarity=10.5, stickiness=0.4)


class Lexicon(BaseModel):
    """The word list: the stems that several repository owners use."""

    entries: dict[str, LexiconEntry]

    def entry(self, term: str) -> LexiconEntry:
        return self.entries.get(term, UNLISTED)


class Thresholds(BaseModel):
    """When a message is held, in log odds that it continues a window."""

    alone: float
    """Below this a message does not belong to the only open window."""
    margin: float
    """The lead that a window on another repository needs, when two others are open."""
    sibling_margin: float
    """The same for a window on this repository."""
    crowding: float
    """Added to a margin as the other windows double, since the best of many fits well by chance."""
    sibling_crowding: float
    untranslated: float
    """Added to a margin for a language that the word list does not cover."""


class Parameters(BaseModel):
    lexicon: Lexicon
    weights: dict[str, float]
    """The weight of each feature."""
    bias: float
    thresholds: Thresholds

    def log_odds(self, features: dict[str, float]) -> float:
        return self.bias + sum(self.weights[name] * value for name, value in features.items())


@cache
def load_fit() -> Parameters:
    return Parameters.model_validate_json(files(__package__).joinpath("fit.json").read_bytes())
