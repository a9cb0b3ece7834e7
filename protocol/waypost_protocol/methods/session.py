"""`session/*`: the six calls that embed Waypost in a harness."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from waypost_protocol.base import AbsolutePath, Empty, Id, Model, Page, PageParams, WaitMs
from waypost_protocol.methods.table import ANYONE, NOT_AGENT, Method
from waypost_protocol.sessions import Notice, Outcome, Rule, Session
from waypost_protocol.tools import Tool, ToolStatus

MOST_BACKGROUND_JOBS = 50


class SessionParams(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    session_id: Id
    at: datetime | None = None
    """When it happened, for replays. Absent: now."""
    cwd: AbsolutePath | None = None
    """Where the agent is. Absent: where the session was last said to be."""
    harness: Id | None = None
    """Its name, such as `claude`."""
    parent_session_id: Id | None = None
    """The session that started this one."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None and (v != "" or k == "text")}


class OpenParams(SessionParams):
    compacted: bool = False
    """The agent's context was cut, and the harness ran on: calls in flight still are."""
    cleared: bool = False
    """It takes the place of a session whose context was cleared, even if that was not closed."""


class OpenResult(Model):
    context: str | None = None
    """For the model: the brief of the session's unfinished task."""
    message: str | None = None
    """For the person."""


class PromptParams(SessionParams):
    text: str
    message_id: Id | None = None
    """Sent again, it gives the same answer."""
    source: Literal["human", "machine"] = "human"
    attachments: int = 0
    """How many files or images came with it."""
    sender: Id | None = None
    """Who wrote it, in a shared channel."""
    discussion: Id | None = None
    """The thread that it was written in, in a shared channel."""


class BatchTicket(Model):
    id: str
    token: str
    """What a person gives to allow, cancel or move it."""


class PromptResult(Model):
    decision: Literal["admit", "hold", "handled"]
    """`handled`: the text was a control, and needs no model turn."""
    context: str | None = None
    """For the model. With `handled`: the control lets work go on, so a turn may start from this."""
    message: str | None = None
    """For the person."""
    batch: BatchTicket | None = None


class BeforeToolParams(SessionParams):
    call_id: Id
    """Sent again with the same tool, it gives the same answer."""
    tool: Tool


class BeforeToolResult(Model):
    decision: Literal["allow", "deny"]
    rule: Rule | None = None
    reason: str | None = None
    """For the model, in place of the call's result."""
    contract_id: str | None = None


class AfterToolParams(SessionParams):
    call_id: Id
    status: ToolStatus
    """`timeout` and `interrupted` mean that the call's own result never came."""
    exit_code: int | None = Field(default=None, gt=-(2**63), lt=2**63)
    output: str | None = None
    refused: bool = False
    """It never ran: the harness, or its user at a permission prompt, refused it."""


class AfterToolResult(Model):
    notices: list[Notice] = []
    message: str | None = None
    """For the person."""


def _jobs(given: object) -> object:
    """Returns job names from what harnesses give: a flag, a count, or a list."""
    if not isinstance(given, list):
        given = [given if isinstance(given, str) else "background work"] if given else []
    names = (job.get("id", job) if isinstance(job, dict) else job for job in given)
    return [str(name)[:200] for name in names][:MOST_BACKGROUND_JOBS]


class TurnEndParams(SessionParams):
    turn_id: Id | None = None
    """Names this end of a turn. Sent again with no event between, it gives the same answer."""
    last_message: str | None = None
    stop_reason: str | None = None
    """After `interrupted` or `error` the task waits for the person; after `maxTokens` it is
    continued. Anything else is an ordinary end."""
    background: Annotated[
        list[str], BeforeValidator(_jobs, json_schema_input_type=list[str] | bool)
    ] = []
    """The agent's jobs that are still running, and that will end: no server or watcher."""
    plan_mode: bool = False
    """The harness lets the agent plan, and not edit. The task waits for the person."""
    wait_ms: WaitMs = 600_000


class TurnEndResult(Model):
    decision: Literal["stop", "continue", "pending"]
    """`pending`: a review is still running. Call again with the same `turnId`."""
    prompt: str | None = None
    """With `continue`: the model's next input."""
    message: str | None = None
    """For the person."""
    review_id: str | None = None


class CloseParams(SessionParams):
    outcome: Outcome = "done"


class GetParams(Model):
    session_id: Id | None = None
    """The id, or enough of its start."""
    cwd: AbsolutePath | None = None
    """Without `sessionId`: the session that was last active in this repository or folder."""


class ListParams(PageParams):
    closed: bool = False
    """Closed ones too."""


class SessionList(Page):
    sessions: list[Session]
    """Newest first."""


OPEN = Method(
    "session/open",
    OpenParams,
    OpenResult,
    NOT_AGENT,
    "A session starts, resumes or was compacted. Any other event also opens an unknown session.",
)
PROMPT = Method(
    "session/prompt",
    PromptParams,
    PromptResult,
    NOT_AGENT,
    "A message is about to reach the model.",
)
BEFORE_TOOL = Method(
    "session/beforeTool",
    BeforeToolParams,
    BeforeToolResult,
    NOT_AGENT,
    "A tool is about to run. Calls no model, and runs only git, to save what the tool may change.",
)
AFTER_TOOL = Method(
    "session/afterTool", AfterToolParams, AfterToolResult, NOT_AGENT, "A tool has ended."
)
TURN_END = Method(
    "session/turnEnd",
    TurnEndParams,
    TurnEndResult,
    NOT_AGENT,
    "The model has stopped. Has the session's task reviewed, and says whether to go on.",
)
CLOSE = Method("session/close", CloseParams, Empty, NOT_AGENT, "A session has ended.")
GET = Method(
    "session/get", GetParams, Session, ANYONE, "Gives a session.", ("notFound", "ambiguous")
)
LIST = Method("session/list", ListParams, SessionList, ANYONE, "Lists sessions.")
