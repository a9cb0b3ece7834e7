"""A session, for a person to read."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from waypost.cli.terminal import Line, clock, field, headline
from waypost.client import Json

COLOURS = {"working": "cyan", "waiting": "yellow", "closed": "dim"}
NOTABLE = {
    "session/notice": "yellow",
    "session/effectUnknown": "yellow",
    "session/warning": "yellow",
    "session/prompt": "bold",
}
FATES = {
    "inFlight": "is running",
    "timedOut": "timed out",
    "interrupted": "was interrupted",
    "cutOff": "was cut off",
    "ran": "has run its once",
}


def listing(sessions: Sequence[Json]) -> Iterator[Line]:
    if not sessions:
        yield Line("No sessions. They appear once an agent's harness reports to Waypost.")
    width = max((len(session["id"]) for session in sessions), default=0)
    for session in sessions:
        held = sum(effect["state"] not in ("inFlight", "ran") for effect in session["effects"])
        line = Line(f"{session['id']:<{width}}", "bold")
        line.add(f"  {session['state']:<7}  ", COLOURS.get(session["state"]))
        line.add(clock(session["lastEventAt"]), "dim")
        line.add("".join(f"  {session[name]}" for name in ("harness", "cwd") if name in session))
        line.add(f"  task {session['taskId']}" if "taskId" in session else "", "cyan")
        yield line.add(f"  {held} unsettled" if held else "", "yellow")


def in_full(session: Json, facts: Sequence[Json], progress: Json) -> Iterator[Line]:
    yield from listing([session])
    yield mode(session)
    if "parentSessionId" in session:
        yield field("Parent", session["parentSessionId"])
    if session["background"]:
        yield field("Waits for", ", ".join(session["background"]))
    yield field(f"Turn {session['turn']}", _progress(progress["turn"]))
    yield field("In all", _progress(progress["session"]))
    if facts:
        yield field("Facts", "\n".join(map(_fact, facts)))
    if session["effects"]:
        held = (f"{e['id']}  {e['call']} {FATES[e['state']]}" for e in session["effects"])
        yield field("Held", "\n".join(held))
        yield field("", "`waypost session settle ID` allows a repeat.")
    if denial := session.get("denial"):
        yield field("Denied", f"{denial['call']} ({denial['rule']}); see `waypost session why`")
    if "warning" in session:
        yield Line(f"  {session['warning']}", "yellow")


def mode(session: Json) -> Line:
    return field("Mode", f"{session['mode']}: {', '.join(session['switches']) or 'nothing is on'}")


def why(denial: Json) -> Iterator[Line]:
    yield Line(f"{denial['call']} was denied at {clock(denial['at'])}.")
    contract = f", contract {denial['contractId']}" if "contractId" in denial else ""
    yield field("Rule", f"{denial['rule']}{contract}")
    yield field("Reason", denial["reason"])


def moment(event: Json) -> Line:
    denied = event["data"].get("decision") == "deny"
    kind = event["kind"].partition("/")[2]
    line = Line(f"{clock(event['at'])}  {kind:<13}  ", "dim")
    return line.add(
        headline(event["summary"], 400), "red" if denied else NOTABLE.get(event["kind"])
    )


def contract(given: Json) -> Line:
    match = ", ".join(f"{name} {value!r}" for name, value in given["match"].items())
    return Line(given["id"], "bold").add(f"  {given['kind']}  ").add(match, "dim")


def _progress(progress: Json) -> str:
    if not progress["calls"]:
        return "no calls"
    effects = Counter(call["effect"] for call in progress["calls"])
    counts = ", ".join(f"{count} {effect}" for effect, count in sorted(effects.items()))
    return f"execution {progress['execution']}; effects: {counts}"


def _fact(fact: Json) -> str:
    value = headline(json.dumps(fact.get("value"), ensure_ascii=False))
    return f"{fact['path']} = {value}  ({fact['status']}, by {fact['authority']})"
