"""`guard/*`: held messages and handoffs."""

from pydantic import Field

from waypost_protocol.base import AbsolutePath, Id, Model, Page, PageParams, Text
from waypost_protocol.batches import Batch, Binding, Label, WindowStatus
from waypost_protocol.errors import Reason
from waypost_protocol.handoffs import Account, EvidenceEntry, Handoff
from waypost_protocol.methods.table import ANYONE, HUMAN, NOT_AGENT, Method


class AssessParams(Model):
    session_id: Id
    text: str


class Assessment(Model):
    hold: bool
    """Whether this text would be held, were no batch pending."""
    label: Label
    reason: str
    belongs_to: str | None = None
    """The session that it seems to be meant for."""


class WindowParams(Model):
    session_id: Id | None = None
    cwd: AbsolutePath | None = None
    """Instead of `sessionId`: the only open session in this folder or above it."""


class StatusParams(Model):
    session_id: Id | None = None
    """Absent: every session that is open, or has a batch that waits."""


class GuardStatus(Model):
    windows: list[WindowStatus]
    """The most recently active first."""


class DecisionParams(Model):
    session_id: Id | None = None
    """Absent: the session whose current token it is."""
    token: Id


class MoveParams(DecisionParams):
    to: Id | None = None
    """A session's id, the start of one, or its folder's name. Absent: the batch's `belongsTo`."""


class BatchParams(WindowParams):
    batch_id: Id | None = None
    """Absent: the batch that the session holds."""


class HistoryParams(WindowParams, PageParams):
    pass


class BatchList(Page):
    batches: list[Batch]
    """Newest first."""


class GoalParams(WindowParams):
    goal: Text


class BindParams(Binding):
    session_id: Id


class HandoffParams(WindowParams):
    message_ids: list[Id] = Field(default=[], max_length=100)
    """The requests to cover. Absent: the latest one."""
    containing: Text | None = None
    """Instead of `messageIds`: the latest request that has these words."""
    account: Account = Field(default_factory=Account)


class HandoffList(Page):
    handoffs: list[Handoff]
    """Newest first."""


class EvidenceParams(WindowParams):
    handoff_id: Id
    entry: int | None = Field(default=None, ge=1)
    """The number of the entry to read. Absent: the index."""
    cursor: int = Field(default=0, ge=0)
    """`nextCursor` of the page before."""


class Evidence(Page):
    entries: list[EvidenceEntry]
    """Up to 20 of the index, or the one that was asked for."""
    text: str | None = None
    """Up to 4,000 characters of that one, redacted. Absent if it is unavailable."""


_WHICH: tuple[Reason, ...] = ("notFound", "ambiguous")

ASSESS = Method(
    "guard/assess",
    AssessParams,
    Assessment,
    NOT_AGENT,
    "Says whether a text belongs in a session. Stores nothing.",
    ("notFound",),
)
STATUS = Method(
    "guard/status",
    StatusParams,
    GuardStatus,
    NOT_AGENT,
    "What each window is about, and what waits in it.",
    ("notFound",),
)
PENDING = Method(
    "guard/pending", PageParams, BatchList, HUMAN, "The held batches of all sessions, with tokens."
)
REVIEW = Method("guard/review", BatchParams, Batch, HUMAN, "One batch, in full.", _WHICH)
HISTORY = Method(
    "guard/history", HistoryParams, BatchList, HUMAN, "A session's batches, of any state.", _WHICH
)
ALLOW = Method(
    "guard/allow",
    DecisionParams,
    Batch,
    HUMAN,
    "Admits the held batch. Its text goes to the agent once, with the session's next prompt.",
    ("notFound", "stale"),
)
CANCEL = Method(
    "guard/cancel",
    DecisionParams,
    Batch,
    HUMAN,
    "Keeps the held batch from the agent for good. Its text stays in the history.",
    ("notFound", "stale"),
)
MOVE = Method(
    "guard/move",
    MoveParams,
    Batch,
    HUMAN,
    "Sends the held batch to another session, to go with the next prompt there.",
    (*_WHICH, "stale"),
)
TASK = Method(
    "guard/task",
    GoalParams,
    WindowStatus,
    HUMAN,
    "Replaces what a session is about.",
    (*_WHICH, "invalidState"),
)
BIND = Method(
    "guard/bind",
    BindParams,
    WindowStatus,
    NOT_AGENT,
    "Fixes what a session in a shared channel is about, and who decides about its batches.",
    ("notFound", "invalidState"),
)
HANDOFF = Method(
    "guard/handoff",
    HandoffParams,
    Handoff,
    ANYONE,
    "Writes a note on the work done for a request, and freezes its evidence.",
    _WHICH,
)
HANDOFFS = Method(
    "guard/handoffs",
    HistoryParams,
    HandoffList,
    ANYONE,
    "The notes of a session or, if it is bound, of every session on its ticket.",
    _WHICH,
)
EVIDENCE = Method(
    "guard/evidence",
    EvidenceParams,
    Evidence,
    ANYONE,
    "A page of a handoff's evidence. Only the session that made the handoff can read it.",
    _WHICH,
)
