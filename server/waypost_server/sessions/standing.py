"""Works out how a session stands for a person, and which actions are open to them. Pure."""

from waypost_protocol.batches import Batch
from waypost_protocol.sessions import Effect, Session
from waypost_protocol.standing import Action, Standing, Tone
from waypost_server.text import counted, listed

# The label and tone of each code. A session whose tone is `waiting` needs the person.
CODES: dict[str, tuple[str, Tone]] = {
    "working": ("Working", "busy"),
    "waiting": ("Waiting for background work", "busy"),
    "idle": ("Idle", "quiet"),
    "closed": ("Closed", "quiet"),
    "held": ("Message held", "waiting"),
    "unconfirmedCall": ("Unconfirmed call", "waiting"),
}


def standing_of(session: Session, held: Batch | None) -> Standing:
    """Returns the standing. Any role may read it, so it tells nothing of what is held."""
    code: str = session.state
    detail = f"It waits for {listed(session.background)}." if session.background else ""
    lost = [call.call for call in session.effects if _is_lost(call)]
    if held:
        code = "held"
        detail = f"The agent has not seen {counted(len(held.messages), 'message')}."
    elif lost and code == "idle" and session.denial and session.denial.rule == "reconcile":
        code = "unconfirmedCall"
        detail = f"A repeat was denied, since nobody knows whether {listed(lost)} took effect."
    label, tone = CODES[code]
    return Standing(
        code=code, label=label, tone=tone, needs_person=tone == "waiting", detail=detail
    )


def actions_of(session: Session, held: Batch | None, destinations: list[str]) -> list[Action]:
    """Returns what the person can do now. `destinations` are the sessions that a move can reach."""
    calls = [call for call in session.effects if call.state != "inFlight"]
    actions = [*(held_actions(held, destinations) if held else ()), *map(_settle, calls)]
    return sorted(actions, key=lambda action: not action.primary)


def held_actions(batch: Batch, destinations: list[str]) -> list[Action]:
    """Returns the ways to decide about held messages. Each carries the batch's secret token."""

    def decide(verb: str, title: str) -> Action:
        return Action(
            id=f"{verb}Held",
            title=title,
            method=f"guard/{verb}",
            params={"sessionId": batch.session_id, "token": batch.token},
            primary=True,
            command=f"waypost guard {verb} {batch.token}",
        )

    actions = [decide("allow", "Allow"), decide("cancel", "Cancel")]
    if batch.belongs_to in destinations:
        actions.insert(0, decide("move", "Move there"))
    elif destinations:
        actions.insert(1, move := decide("move", "Move"))
        move.input_param, move.command = "to", f"{move.command} WINDOW"
    return actions


def _settle(call: Effect) -> Action:
    return Action(
        id="settle",
        title="I have looked: let it be repeated",
        method="runtime/settle",
        params={"effectId": call.id},
        primary=_is_lost(call),
        command=f"waypost session settle {call.id}",
    )


def _is_lost(call: Effect) -> bool:
    return call.state not in ("inFlight", "ran")
