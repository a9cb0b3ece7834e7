"""`consult/*`: a conversation with the supervisor, apart from the agent's."""

from datetime import datetime
from typing import Literal

from waypost_protocol.base import AbsolutePath, Id, Model, Page, PageParams, Text, Usage, WaitMs
from waypost_protocol.checks import Command
from waypost_protocol.methods.table import HUMAN, NOT_AGENT, Method
from waypost_protocol.tasks import Task


class Proposal(Model):
    """Requirements that take effect only through `consult/apply`."""

    objective: Text
    checklist: list[Text] = []


class Exchange(Model):
    """One question and its answer."""

    id: str
    cwd: str
    repository: str
    task_id: str | None = None
    requirements_version: int | None = None
    question: str
    state: Literal["running", "done", "fault"] = "running"
    answer: str | None = None
    """For `fault`, what went wrong."""
    proposal: Proposal | None = None
    applied_to: str | None = None
    """The task that the proposal changed or became."""
    reviewer: str
    usage: Usage | None = None
    asked_at: datetime


class Conversation(Model):
    """Names a task's conversation or, without `taskId`, the repository's own."""

    task_id: Id | None = None
    cwd: AbsolutePath | None = None
    """Without `taskId`: the repository's own conversation, for work that is not yet a task."""


class AskParams(Conversation):
    text: Text
    reviewer: Id | None = None
    """Who answers. Absent: the task's reviewer, else the configured reviewer or agent."""
    reviewer_command: Command | None = None
    """Instead of `reviewer`. It gets each request on standard input, and prints the answer."""


class ExchangeParams(Model):
    exchange_id: Id


class WaitParams(ExchangeParams):
    wait_ms: WaitMs = 30_000


class ListParams(Conversation, PageParams):
    pass


class ExchangeList(Page):
    exchanges: list[Exchange]
    """Newest first."""


ASK = Method(
    "consult/ask",
    AskParams,
    Exchange,
    NOT_AGENT,
    "Puts a question to the reviewer's model, and returns at once.",
    ("notFound", "setup", "invalidConfig", "untrusted"),
)
WAIT = Method(
    "consult/wait",
    WaitParams,
    Exchange,
    NOT_AGENT,
    "Gives an exchange once it has ended, or after `waitMs`.",
    ("notFound",),
)
LIST = Method(
    "consult/list", ListParams, ExchangeList, NOT_AGENT, "Lists a conversation.", ("notFound",)
)
APPLY = Method(
    "consult/apply",
    ExchangeParams,
    Task,
    HUMAN,
    "Edits the task as proposed, or creates the task that was drafted.",
    ("notFound", "stale", "invalidState"),
)
