"""Tracks calls that are unsafe to repeat, from their start until their outcome is known."""

from waypost_protocol.errors import Refusal
from waypost_protocol.sessions import Effect
from waypost_protocol.tools import Tool
from waypost_server.runtime import reconcile
from waypost_server.runtime.reconcile import Risk, UnconfirmedCall
from waypost_server.sessions.records import Call
from waypost_server.sessions.session_log import Entry
from waypost_server.tasks.registry import short_id


def begin(entry: Entry, call: Call, label: str, risks: list[Risk]) -> None:
    call.risky = bool(risks)
    if not risks:
        call.looks_at = [id for id, hold in entry.holds.items() if hold.state != "inFlight"][-50:]
    for identity, contract, probes, reach in risks:
        hold = UnconfirmedCall(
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
            hold.contract_id, hold.once = contract.id, contract.once
            hold.expect, hold.hint = contract.expect, contract.hint
        entry.set_hold(hold, hold)


def ended(entry: Entry, call: Call, tool: Tool | None, output: str) -> None:
    """Applies a result to the call itself, and to earlier unconfirmed ones that it may settle."""
    assert call.status
    for hold in _of_session(entry):
        if hold.call_id == call.id:
            after = None if call.refused else reconcile.after_result(hold, call.status)
            entry.set_hold(hold, after)
            if after and after.state != "ran":
                _log_lost(entry, after)
    came_back = call.status not in ("timeout", "interrupted") and call.exit_code not in (126, 127)
    for id in call.looks_at if came_back and not call.refused else ():
        if tool and (earlier := entry.holds.get(id)):
            after = reconcile.after_look(earlier, call.id, tool, output)
            if not after:
                _release(entry, earlier, "a later call" if earlier.brief else "its probe")
            elif after is not earlier:
                entry.set_hold(earlier, after)


def is_held(entry: Entry, call: Call) -> bool:
    return any(hold.call_id == call.id for hold in _of_session(entry))


def never_reported(entry: Entry) -> None:
    """Forgets calls that the harness moved on from, which is how a refused permission looks."""
    for hold in _of_session(entry):
        if hold.state == "inFlight":
            entry.set_hold(hold, None)


def cut_off(entry: Entry) -> None:
    for hold in _of_session(entry):
        if hold.state == "inFlight":
            lost = hold.model_copy(update={"state": "cutOff"})
            entry.set_hold(hold, lost)
            _log_lost(entry, lost)


def settle(entry: Entry, effect_id: str, saw: str | None, by_person: bool) -> Effect:
    if not (hold := entry.holds.get(effect_id)):
        raise unknown(effect_id)
    if saw is None and not by_person:
        raise Refusal("forbidden", "Only a person settles a call without citing one that looked.")
    if saw is not None and hold.once:
        raise Refusal("forbidden", f"{hold.call} may run once. Only the user can allow a repeat.")
    if saw is not None and not reconcile.cites(hold, saw):
        raise Refusal(
            "invalidState",
            f"No such call has looked since {hold.call} lost its result. Run a command that shows "
            "whether it took effect, then cite that command as it was run.",
        )
    _release(entry, hold, "a person" if saw is None else f"a look: {entry.redact(saw)[:200]}")
    return public(hold)


def unknown(effect_id: str) -> Refusal:
    return Refusal(
        "notFound", f"Nothing is held as {effect_id!r}. `waypost session show` lists what is."
    )


def public(hold: UnconfirmedCall) -> Effect:
    return Effect(**{name: getattr(hold, name) for name in Effect.model_fields})


def _of_session(entry: Entry) -> list[UnconfirmedCall]:
    return [hold for hold in entry.holds.values() if hold.session_id == entry.state.id]


def _log_lost(entry: Entry, hold: UnconfirmedCall) -> None:
    summary = f"Whether {hold.call} took effect is unknown ({hold.id})"
    entry.log("effectUnknown", summary, "waypost", effectId=hold.id, callId=hold.call_id)


def _release(entry: Entry, hold: UnconfirmedCall, how: str) -> None:
    entry.set_hold(hold, None)
    entry.log("effectSettled", f"{hold.call} was settled by {how}", effectId=hold.id)
