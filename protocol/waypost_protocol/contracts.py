"""Contracts tell the runtime what a project knows about its tools. Modes say which count."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from waypost_protocol.base import Id, Model, Text
from waypost_protocol.checks import Command
from waypost_protocol.facts import Predicate
from waypost_protocol.tools import Match

ContractKind = Literal["guard", "circuit", "nonAtomic", "verify", "followUp"]
Mode = Literal["off", "minimal", "balanced", "strict", "custom"]
Preset = Literal["creative", "coding", "external", "safe"]
Switch = Literal["guard", "circuit", "delta", "reconcile", "investigate", "followUp"]

_NEEDS: dict[ContractKind, str] = {"guard": "require", "verify": "probe", "followUp": "run"}


def _listed(value: object) -> object:
    return [value] if isinstance(value, dict) else value


Predicates = Annotated[
    list[Predicate],
    Field(max_length=20),
    BeforeValidator(_listed, json_schema_input_type=Predicate | list[Predicate]),
]


class Contract(Model):
    """A rule about the tool calls that it matches. Its `kind` says which fields count."""

    id: Id
    kind: ContractKind
    match: Match
    require: Predicates = []
    """`guard`: a matching call is denied while one of these is false.
    `followUp`: it runs only if all of them are known to be true."""
    waiting_helps: bool = False
    """`guard`: the fact changes by itself, so the agent may wait for it."""
    threshold: int = Field(default=2, ge=1, le=20)
    """`circuit`: identical failures, with nothing changed between, after which it denies."""
    once: bool = False
    """`nonAtomic`: deny any repeat, and not only that of a call whose outcome is unknown."""
    probe: Command | None = None
    """`verify`: Waypost runs it after a matching call succeeds; exit 0 means that it took effect.
    `nonAtomic`: the agent may repeat the call once it has run this."""
    expect: Text | None = None
    """Text that the output of `probe` holds if the call took effect."""
    run: Command | None = None
    """`followUp`: Waypost runs it after a matching call succeeds."""
    timeout: float = Field(default=20, gt=0, le=600)
    """Seconds that Waypost gives `probe` or `run`."""
    hint: Text | None = None
    """Said to the agent with a denial, or when `probe` finds nothing: how to put things right."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.match.tool or self.match.command or self.match.pattern):
            raise ValueError("its match needs a tool, command or pattern")
        if (needed := _NEEDS.get(self.kind)) and not getattr(self, needed):
            raise ValueError(f"a {self.kind} contract needs `{needed}`")
        return self
