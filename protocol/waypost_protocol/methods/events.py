"""`events/*`: reading and following the log."""

from pydantic import Field

from waypost_protocol.base import Empty, Model, Page, PageParams
from waypost_protocol.events import Event
from waypost_protocol.methods.table import ANYONE, Method, Notification


class ListParams(PageParams):
    subject: str | None = None


class EventList(Page):
    events: list[Event]
    """Oldest first."""


class SubscribeParams(Model):
    since: int | None = Field(default=None, ge=0, lt=2**63)
    """The last `seq` that the client has. Absent: only what happens from now on."""
    subject: str | None = None


class Subscription(Model):
    since: int


LIST = Method("events/list", ListParams, EventList, ANYONE, "Reads the log.")
SUBSCRIBE = Method(
    "events/subscribe",
    SubscribeParams,
    Subscription,
    ANYONE,
    "Sends every event after `since`, once and in order. Replaces an earlier subscription.",
)
UNSUBSCRIBE = Method("events/unsubscribe", Empty, Empty, ANYONE, "Ends the subscription.")
PUBLISH = Notification("events/publish", Event, "An event, once it is on disk.")
