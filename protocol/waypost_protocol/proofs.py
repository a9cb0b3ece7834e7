"""A proof: what running the checks has shown about a change, beyond that they pass."""

from typing import Literal

from waypost_protocol.base import Model

ProofLevel = Literal["proven", "exercised", "unexercised", "noCode", "unknown"]
RequiredLevel = Literal["proven", "exercised"]


class LineRange(Model):
    """Some lines of a file, counted from 1, with both ends included."""

    path: str
    line: int
    end_line: int


class Mutant(Model):
    """A fault that Waypost put into a changed line on purpose, in a copy."""

    path: str
    line: int
    description: str
    """Such as "`<` is replaced by `>=`"."""


class Proof(Model):
    """What running the checks has shown about a change, beyond that they pass."""

    level: ProofLevel
    """`proven`: a test fails without the change, passes with it, and depends on what the changed
    code does. `exercised`: the checks run changed code. `unexercised`: they run none of it.
    `noCode`: no code changed. `unknown`: it could not be measured."""
    summary: str
    """One line for a person, with no full stop."""
    tests: list[str] = []
    """Those that prove it; the first 20."""
    statements: int = 0
    """How many statements the change adds or alters."""
    statements_run: int | None = None
    """How many of them the checks ran. Absent if that was not measured in full."""
    unrun: list[LineRange] = []
    """The changed lines that nothing ran; the first 200 ranges. Empty unless measured in full."""
    mutants_tried: int = 0
    survivors: list[Mutant] = []
    """The mutants that no test noticed."""
    reason: str | None = None
    """Why the level is `unknown`, or why the search for a higher one was given up."""
