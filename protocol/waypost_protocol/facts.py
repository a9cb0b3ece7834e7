"""Facts: what a harness knows about the world, and what contracts ask of it."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import model_validator

from waypost_protocol.base import Id, Model

FactStatus = Literal["known", "unknown", "stale", "conflicting"]


class Fact(Model):
    """A named value about the world, as a session knows it."""

    path: str
    """Its name, such as `ci.status`."""
    value: Any = None
    status: FactStatus = "known"
    """Only a `known` fact can deny a call or start a follow-up."""
    authority: str
    """Who says so."""
    revision: int
    """Rises with every change."""
    fingerprint: str
    """The same for equal values."""
    stale_at: datetime | None = None


class Predicate(Model):
    """A test of one fact. Every comparison that is given must hold."""

    fact: Id
    """The fact's path."""
    equals: Any = None
    not_equals: Any = None
    one_of: list[Any] | None = None
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _compares(self) -> Self:
        if all(value is None for name, value in self if name != "fact"):
            raise ValueError("needs one of equals, notEquals, oneOf, atLeast and atMost")
        return self
