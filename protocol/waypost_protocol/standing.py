"""How a task or a session is, for a person, and what they can do about it.

The daemon works these out each time that it gives a task or a session. They are in no event.
"""

from typing import Any, Literal

from waypost_protocol.base import Model

Tone = Literal["good", "bad", "waiting", "busy", "quiet"]


class Standing(Model):
    """How a task or a session is, in words for a person."""

    code: str
    """Such as `awaitingApproval`. Later versions add codes."""
    label: str
    """A few words, such as `Needs approval`."""
    tone: Tone
    needs_person: bool = False
    """Whether it waits for the person. Then at least one of its actions is `primary`."""
    detail: str = ""
    """A sentence or two, as plain text."""


class Action(Model):
    """A call that the daemon would take from the person now."""

    id: str
    """What it does, such as `approve`. One id may be offered for several things at once."""
    title: str
    """For a button."""
    method: str
    params: dict[str, Any]
    """To be sent as they are. The caller may add other params of the method."""
    primary: bool = False
    """Whether it is a way on from the present standing. The likeliest comes first."""
    input_param: str | None = None
    """A further param, which the person must supply."""
    node_ids: list[str] | None = None
    """The steps that it is open for. The caller adds one of them as `nodeId`."""
    command: str | None = None
    """The same at a terminal. A word in capitals is for the person to fill in."""
