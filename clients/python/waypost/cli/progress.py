"""Prints the events of a run or a review as they happen, one line each."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from waypost import Client
from waypost.cli import proof_view, review_view
from waypost.cli.terminal import Line, headline, say
from waypost.client import Json

# What the closing account says better, or what a person has no use for.
HIDDEN_EVENTS = {
    "task/created",
    "task/assigned",
    "task/spent",
    "task/nodeSubmitted",
    "task/paused",
    "task/asked",
    "task/cancelled",
    "task/runStarted",
    "task/runEnded",
    "task/cautioned",
    "task/limited",
    "task/vacated",
    "task/planned",
    "review/started",
    "review/ended",
}
MARKS = {
    "agent/activity": ("  │ ", "dim"),
    "task/nodeStarted": ("▶ ", "bold"),
    "task/accepted": ("✓ ", "green"),
    "task/committed": ("✓ ", "green"),
    "task/sentBack": ("✗ ", "red"),
    "task/attemptFailed": ("✗ ", "red"),
    "task/attemptSuspended": ("! ", "yellow"),
    "task/warned": ("! ", "yellow"),
    "task/replanFailed": ("! ", "yellow"),
    "task/invariantLeftOut": ("! ", "yellow"),
}
QUIET_SECONDS = 2


def watch(client: Client) -> None:
    """Subscribes to events. Call it before what starts the work, so that none is missed."""
    client.call("events/subscribe")


def follow(
    client: Client, subject: str, is_last: Callable[[Client, Json], bool], *, to_stderr: bool
) -> None:
    """Prints the subject's events, up to and with the last."""
    while True:
        event = client.next_event(QUIET_SECONDS) or _wait_with_spinner(client)
        if event["subject"] == subject:
            say(*_lines(client, event), to_stderr=to_stderr)
            if is_last(client, event):
                return


def _lines(client: Client, event: Json) -> Iterator[Line]:
    kind = event["kind"]
    if kind == "task/sentBack":
        yield Line("✗ Sent back", "red")
    elif kind not in HIDDEN_EVENTS:
        yield line_of(event)
    if kind.startswith("task/") and "reviewId" in event["data"]:
        review = client.call("review/get", reviewId=event["data"]["reviewId"])
        # The proof of the whole is in the closing account.
        if kind == "task/accepted" and review["kind"] == "node":
            yield from proof_view.beside_verdict(review)
        yield from review_view.findings(review, max_lines=12)


def line_of(event: Json) -> Line:
    mark, colour = MARKS.get(event["kind"], ("  ", None))
    return Line(f"{mark}{headline(event['summary'], 400)}", colour)


def _wait_with_spinner(client: Client) -> Json:
    with _spinner() as update:
        since = time.monotonic() - QUIET_SECONDS
        while not (event := client.next_event(1)):
            update(f"{time.monotonic() - since:.0f} s")
        return event


@contextmanager
def _spinner() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("") as status:
        yield status.update
