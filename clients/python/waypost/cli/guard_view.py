"""Formats the guard's windows, held messages and evidence for the terminal."""

from collections.abc import Iterator

from waypost.cli import terminal
from waypost.cli.terminal import Line, field
from waypost.client import Json


def windows(found: list[Json]) -> Iterator[Line | str]:
    if not found:
        yield "No window is open."
    for window in found:
        notes = [window.get("harness"), window.get("cwd"), None if window["open"] else "closed"]
        yield Line(window["sessionId"], "bold").add("".join(f"  {n}" for n in notes if n), "dim")
        yield field("about", window.get("about", "nothing yet"))
        if window["words"]:
            yield field("words", ", ".join(window["words"]))
        if window["mode"] != "hold":
            yield field("guard", window["mode"])
        if binding := window.get("binding"):
            yield field("ticket", f"{binding['ticket']}; {binding['sender']} decides")
        if "held" in window:
            yield field("held", f"waypost guard review {window['held']}")
        if window["undelivered"]:
            yield field("next", f"{', '.join(window['undelivered'])} will go with the next prompt")


def details(batches: list[Json]) -> Iterator[Line | str]:
    if not batches:
        yield "Nothing is held."
    for batch in batches:
        yield Line(batch["id"], "bold").add(f"  {_state(batch)}  session {batch['sessionId']}")
        yield field("why", batch["reason"])
        if "belongsTo" in batch:
            yield field("fits", f"session {batch['belongsTo']}")
        for message in batch["messages"]:
            sender = f", from {message['sender']}" if "sender" in message else ""
            yield Line(f"  {terminal.local_time(message['at'])}{sender}", "dim")
            yield terminal.indented(message["text"], 4)
        if "token" in batch:
            verbs = [*(["move"] if "belongsTo" in batch else []), "allow", "cancel"]
            yield field("next", "\n".join(f"waypost guard {v} {batch['token']}" for v in verbs))


def history(batches: list[Json]) -> Iterator[Line | str]:
    if not batches:
        yield "Nothing has been held in this window."
    for batch in batches:
        first = batch["messages"][0]
        line = Line(batch["id"], "bold").add(f"  {terminal.local_time(first['at'])}", "dim")
        yield line.add(f"  {_state(batch)}  {terminal.headline(first['text'], 60)}")


def decision(batch: Json) -> str:
    if batch["state"] == "cancelled":
        return f"Dropped. `waypost guard review {batch['id']}` still shows it."
    session = batch.get("movedTo", batch["sessionId"])
    return f"It goes to the agent with the next thing that you type in session {session}."


def evidence(page: Json) -> Iterator[Line | str]:
    for entry in page["entries"]:
        kind = entry["kind"] + (", mixed" if entry["mixed"] else "")
        line = Line(f"{entry['number']:>4}  ").add(f"{kind:<15}", "dim")
        if entry["available"]:
            yield line.add(entry["title"])
        else:
            yield line.add("unavailable: the record is gone or has changed", "yellow")
    if "text" in page:
        yield page["text"]
    if "nextCursor" in page:
        yield Line(f"More: --cursor {page['nextCursor']}", "dim")


def _state(batch: Json) -> str:
    if batch["state"] == "admitted":
        return "delivered" if "deliveredWith" in batch else "goes with the next prompt"
    return str(batch["state"])
