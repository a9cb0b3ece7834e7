"""Handles `events/*`."""

from contextlib import suppress

from waypost_protocol.base import Empty
from waypost_protocol.methods import events as methods
from waypost_server.rpc.dispatch import Caller, handles
from waypost_server.tasks.public_view import public_event

SUBSCRIPTION = "a subscription"


@handles(methods.LIST)
async def list_events(caller: Caller, params: methods.ListParams) -> methods.EventList:
    store = caller.services.store
    events, cursor = await store.events(params.subject, params.cursor or 0, params.limit)
    return methods.EventList(events=events, next_cursor=cursor)


@handles(methods.SUBSCRIBE)
async def subscribe(caller: Caller, params: methods.SubscribeParams) -> methods.Subscription:
    store = caller.services.store
    since = store.head if params.since is None else params.since

    async def forward() -> None:
        with suppress(ConnectionError):
            async for event in store.follow(params.subject, since):
                await caller.notify(methods.PUBLISH.name, public_event(event))

    caller.jobs.cancel(SUBSCRIPTION)
    caller.jobs.start(SUBSCRIPTION, forward())
    return methods.Subscription(since=since)


@handles(methods.UNSUBSCRIBE)
async def unsubscribe(caller: Caller, _: Empty) -> Empty:
    caller.jobs.cancel(SUBSCRIPTION)
    return Empty()
