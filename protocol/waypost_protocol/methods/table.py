"""The shape of one row of the method table."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from waypost_protocol.base import Model, Role
from waypost_protocol.errors import Reason

P = TypeVar("P", bound=Model)
R = TypeVar("R", bound=Model)

HUMAN: tuple[Role, ...] = ("human",)
NOT_AGENT: tuple[Role, ...] = ("human", "harness")
ANYONE: tuple[Role, ...] = ("human", "harness", "agent")


@dataclass(frozen=True)
class Method(Generic[P, R]):
    """One request: its name, its types, and the roles that may call it."""

    name: str
    params: type[P]
    result: type[R]
    roles: tuple[Role, ...]
    summary: str
    errors: tuple[Reason, ...] = ()
    """Besides `forbidden` and `invalidParams`, which any method can give."""


@dataclass(frozen=True)
class Notification(Generic[P]):
    """One message that has no answer."""

    name: str
    params: type[P]
    summary: str
    from_client: bool = False
