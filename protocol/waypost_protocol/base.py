"""The conventions that every message follows, and the few shapes that all parts share."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

Role = Literal["human", "harness", "agent"]
Actor = Literal["human", "harness", "agent", "waypost"]

Id = Annotated[str, StringConstraints(min_length=1, max_length=256)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000)]
AbsolutePath = Annotated[str, StringConstraints(pattern=r"^/[^\x00]*$", max_length=4096)]
WaitMs = Annotated[int, Field(ge=0, le=3_600_000)]


class Model(BaseModel):
    """The base of every message.

    Fields are camelCase on the wire, unknown ones are ignored, and unset ones are left out.
    """

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Empty(Model):
    """No fields."""


class PageParams(Model):
    cursor: int | None = Field(default=None, ge=0, lt=2**63)
    """`nextCursor` of the page before."""
    limit: int = Field(default=100, ge=1, le=1000)


class Page(Model):
    next_cursor: int | None = None
    """Present when there is more."""


class Usage(Model):
    """What a model was used for. A figure that is absent is unknown, not zero."""

    requests: int | None = None
    input_tokens: int | None = None
    """Cached input included."""
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        """Returns the sum, in which a figure with an unknown part is unknown."""
        pairs = {name: (mine, getattr(other, name)) for name, mine in self}
        return Usage(**{name: a + b for name, (a, b) in pairs.items() if None not in (a, b)})
