"""Tracks calls that are unsafe to repeat, from their start until their outcome is known."""

from waypost_protocol.errors import Refusal
from waypost_protocol.sessions import Effect
from waypost_protocol.tools import Tool
from waypost_server.runtime import repeat_protection
from waypost_server.runtime.lost_results import how_lost
from waypost_server.runtime.repeat_protection import Risk, UnconfirmedCall
from waypost_server.sessions.records import Call
from waypost_server.sessions.session_log import Entry
from waypost_server.tasks.registry import short_id


def begin(entry: Entry, call: Call, label: str, risks: list[Risk]) -> None:
    call.risky = bool(risks)
    if not risks:
        call.looks_at = [
            id for id, tracked in entry.unconfirmed.items() if tracked.state != "inFlight"
        ][-50:]
    for identity, contract, probes, reach, _ in risks:
        tracked = UnconfirmedCall(
            id=f"e-{short_id(8)}",
            session_id=entry.state.id,
            call_id=call.id,
            call=label,
            state="inFlight",
            probes=probes,
            at=entry.at,
            identity=identity,
            family=entry.state.family,
            folder=entry.state.cwd if reach == "folder" else None,
            brief=reach == "nextCall",
        )
        if contract:
            tracked.contract_id, tracked.once = contract.id, contract.once
            tracked.expect, tracked.hint = contract.expect, contract.hint
        entry.set_unconfirmed(tracked, tracked)


def ended(entry: Entry, call: Call, tool: Tool | None, output: str) -> None:
    """Applies a result to the call itself, and to earlier unconfirmed ones that it may settle."""
    assert call.status
    lost = how_lost(tool or call.tool, call.status, output)
    for tracked in _of_session(entry):
        if tracked.call_id == call.id:
            after = None if call.refused else repeat_protection.after_result(tracked, lost)
            entry.set_unconfirmed(tracked, after)
            if after and after.state != "ran":
                _log_lost(entry, after)
    came_back = not lost and call.exit_code not in (126, 127)
    for id in call.looks_at if came_back and not call.refused else ():
        if tool and (earlier := entry.unconfirmed.get(id)):
            after = repeat_protection.after_later_call(earlier, call.id, tool, output)
            if not after:
                _release(entry, earlier, "a later call" if earlier.brief else "its probe")
            elif after is not earlier:
                entry.set_unconfirmed(earlier, after)


def is_tracked(entry: Entry, call: Call) -> bool:
    return any(tracked.call_id == call.id for tracked in _of_session(entry))


def never_reported(entry: Entry) -> None:
    """Forgets calls that the harness moved on from, which is how a refused permission looks."""
    for tracked in _of_session(entry):
        if tracked.state == "inFlight":
            entry.set_unconfirmed(tracked, None)


def cut_off(entry: Entry) -> None:
    for tracked in _of_session(entry):
        if tracked.state == "inFlight":
            lost = tracked.model_copy(update={"state": "cutOff"})
            entry.set_unconfirmed(tracked, lost)
            _log_lost(entry, lost)


def settle(entry: Entry, effect_id: str, saw: str | None, by_person: bool) -> Effect:
    if not (tracked := entry.unconfirmed.get(effect_id)):
        raise not_found(effect_id)
    if saw is None and not by_person:
        raise Refusal("forbidden", "Only a person settles a call without citing one that looked.")
    if saw is not None and tracked.once:
        raise Refusal(
            "forbidden", f"{tracked.call} may run once. Only the user can allow a repeat."
        )
    if saw is not None and not repeat_protection.is_later_call(tracked, saw):
        raise Refusal(
            "invalidState",
            f"No such call has looked since {tracked.call} lost its result. Run a command that "
            "shows whether it took effect, then cite that command as it was run.",
        )
    _release(entry, tracked, "a person" if saw is None else f"a look: {entry.redact(saw)[:200]}")
    return as_effect(tracked)


def not_found(effect_id: str) -> Refusal:
    return Refusal(
        "notFound", f"Nothing is held as {effect_id!r}. `waypost session show` lists what is."
    )


def as_effect(tracked: UnconfirmedCall) -> Effect:
    return Effect(**{name: getattr(tracked, name) for name in Effect.model_fields})


def _of_session(entry: Entry) -> list[UnconfirmedCall]:
    return [
        tracked for tracked in entry.unconfirmed.values() if tracked.session_id == entry.state.id
    ]


def _log_lost(entry: Entry, tracked: UnconfirmedCall) -> None:
    summary = f"Whether {tracked.call} took effect is unknown ({tracked.id})"
    entry.log("effectUnknown", summary, "waypost", effectId=tracked.id, callId=tracked.call_id)


def _release(entry: Entry, tracked: UnconfirmedCall, how: str) -> None:
    entry.set_unconfirmed(tracked, None)
    entry.log("effectSettled", f"{tracked.call} was settled by {how}", effectId=tracked.id)
