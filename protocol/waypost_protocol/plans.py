"""A plan is a graph of nodes, each with the criteria that it must meet."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from waypost_protocol.base import Model, Text
from waypost_protocol.checks import CheckOrCommand, InsidePath

MOST_NODES = 2000

PartId = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=80)]
Globs = Annotated[list[InsidePath], Field(max_length=1000, fail_fast=True)]
Expectation = Literal["red", "green"]
# Left out even of a full dump, since digests of plans are stored and have to go on matching.
_Expect = Annotated[Expectation | None, Field(exclude_if=lambda value: value is None)]


class Criterion(Model):
    """Something that the work must meet, and the check that shows it, if there is one."""

    id: PartId
    text: Text
    source: Literal["user", "project", "implementation"] = "implementation"
    """The user's words, a rule of the project, or a choice of whoever planned."""
    check: CheckOrCommand | None = None


class Work(Model):
    """What a step is to do, and where."""

    title: Text
    objective: Text | None = None
    files: Globs = []
    """Globs of files worth reading first."""
    scope: Globs | None = None
    """Globs of all that it may change. Absent: anything, and never beside another node."""
    expect: _Expect = None
    """`red`: it adds failing tests, which later steps must make pass without editing them."""


class PlanNode(Work):
    """A step of a plan, with the ids of its criteria and of the steps that it depends on."""

    id: PartId
    criteria: list[PartId] = []
    depends_on: list[PartId] = []


class Step(Work):
    """A node and its one criterion together, as a plan file gives them."""

    id: PartId | None = None
    acceptance: Text | None = None
    check: CheckOrCommand | None = None
    depends_on: list[PartId] | None = None
    """Absent: the step before it."""


class StepEdit(Model):
    """A step's new terms. What is absent stays as it is; null clears `check` or `scope`."""

    id: PartId | None = None
    title: Text | None = None
    objective: Text | None = None
    acceptance: Text | None = None
    check: CheckOrCommand | None = None
    files: Globs | None = None
    scope: Globs | None = None
    expect: _Expect = None
    """`green` makes it an ordinary step again."""
    depends_on: list[PartId] | None = None


class Plan(Model):
    """A plan, given either as `steps`, or as `criteria` and `nodes`."""

    steps: list[Step] = Field(default=[], max_length=MOST_NODES)
    criteria: list[Criterion] = Field(default=[], max_length=5 * MOST_NODES)
    nodes: list[PlanNode] = Field(default=[], max_length=MOST_NODES)
