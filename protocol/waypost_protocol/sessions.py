"""An agent's session, as people and other programs see it."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import Model
from waypost_protocol.contracts import Mode, Switch
from waypost_protocol.standing import Action, Standing

SessionState = Literal["working", "idle", "waiting", "closed"]
Outcome = Literal["done", "failed", "cancelled"]
Rule = Literal[
    "heldBatch", "approval", "scope", "ownControls", "guard", "hookBypass", "reconcile", "circuit"
]
Execution = Literal["success", "failed", "none"]
EffectStatus = Literal["success", "failed", "unknown"]


class Notice(Model):
    """A note that Waypost adds to the result of a tool call."""

    kind: Literal["circuit", "delta", "investigate", "followUp", "review"]
    text: str
    """For the model."""


class Denial(Model):
    """A tool call that the gate denied, and why."""

    call_id: str
    call: str
    """The call, in short."""
    rule: Rule
    reason: str
    contract_id: str | None = None
    at: datetime


class Effect(Model):
    """An unconfirmed call: one that is not safe to repeat."""

    id: str
    session_id: str
    call_id: str
    call: str
    state: Literal["inFlight", "timedOut", "interrupted", "cutOff", "ran"]
    """`cutOff`: the harness or the daemon stopped before a result came. `ran`: only with `once`."""
    contract_id: str | None = None
    """Absent: one of the built-in commands."""
    once: bool = False
    probes: list[str] = []
    """Commands of which any one, once run, allows a repeat."""
    at: datetime


class Session(Model):
    """One conversation of an agent, as its harness reports it."""

    id: str
    state: SessionState
    """`waiting`: its turn has ended, and background work or a child of its own has not."""
    outcome: Outcome | None = None
    """How it ended, once it is closed."""
    cwd: str | None = None
    harness: str | None = None
    parent_session_id: str | None = None
    task_id: str | None = None
    """Its unfinished task."""
    turn: int
    background: list[str] = []
    """What it is waiting for."""
    mode: Mode
    switches: list[Switch]
    """What the mode turns on."""
    effects: list[Effect] = []
    """Calls whose repeat would be denied."""
    denial: Denial | None = None
    """The latest."""
    warning: str | None = None
    """Why some of its configuration is not in effect."""
    opened_at: datetime
    last_event_at: datetime
    standing: Standing | None = None
    """In every result, and in no event."""
    actions: list[Action] = []
    """What the person can do now. Only the human role is given those for held messages."""


class CallProgress(Model):
    """How one tool call went."""

    call_id: str
    call: str
    execution: Execution
    """What the harness reported. `none`: it was denied or refused, or its status is not known."""
    effect: EffectStatus
    """Whether it did what it was for, as far as the log shows."""


class Progress(Model):
    """How the tool calls of a turn or a session went."""

    execution: Execution
    """`failed`: some call failed and has not succeeded since. `none`: no call has a result."""
    calls: list[CallProgress]
    """Oldest first."""
    unknown_fields: list[str]
    """Each is a call's id, a dot, and `status`, `exitCode` or `effect`."""
