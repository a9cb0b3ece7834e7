"""`runtime/*`: facts, contracts, modes and children."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from waypost_protocol.base import AbsolutePath, Id, Model, Text, WaitMs
from waypost_protocol.contracts import Contract, Mode, Preset, Switch
from waypost_protocol.errors import Reason
from waypost_protocol.facts import Fact, FactStatus
from waypost_protocol.methods.session import GetParams
from waypost_protocol.methods.table import ANYONE, NOT_AGENT, Method
from waypost_protocol.sessions import Effect, Progress, Session


class ProjectParams(Model):
    cwd: AbsolutePath
    """In a repository: all of it, and its worktrees. Elsewhere: this folder and all below it."""


class AddContractParams(ProjectParams):
    contract: Contract


class RemoveContractParams(ProjectParams):
    contract_id: Id


class ContractList(Model):
    contracts: list[Contract]
    warning: str | None = None
    """Why some of the configuration is not in effect."""


class SetFactParams(Model):
    session_id: Id
    path: Id
    value: Any = None
    """Any JSON, of up to 4,000 characters. Secrets in it are masked."""
    status: FactStatus = "known"
    authority: Id | None = None
    """Absent: the caller's role. If it contradicts a known value of another authority, the fact
    is `conflicting` until it is next set. A person's word always stands."""
    fresh_ms: int | None = Field(default=None, ge=0, le=10**11)
    """After this long the fact is `stale`."""
    at: datetime | None = None


class FactList(Model):
    facts: list[Fact]


class ProgressReport(Model):
    turn: Progress
    session: Progress
    """Over its last 1,000 calls."""


class SettleParams(Model):
    effect_id: Id
    saw: Text | None = None
    """A later call that looked at the outcome: its id, or its command. Only a person needs none."""


class SetModeParams(GetParams):
    mode: Mode | None = None
    preset: Preset | None = None
    switches: list[Switch] | None = None
    """All that is on, as the mode `custom`."""
    follow_up: bool | None = None


class WaitParams(Model):
    session_id: Id
    """The parent."""
    child_ids: list[Id] | None = Field(default=None, max_length=1000)
    """Absent: all of its children."""
    wait_ms: WaitMs = 30_000


class Waited(Model):
    reason: Literal["ended", "timeout", "disposed"]
    """`disposed`: the parent was closed first."""
    children: list[Session]


_FINDING: tuple[Reason, ...] = ("notFound", "ambiguous")

ADD_CONTRACT = Method(
    "runtime/addContract",
    AddContractParams,
    Contract,
    NOT_AGENT,
    "Adds a contract to a project for good, or replaces the one with its id.",
    ("limit",),
)
REMOVE_CONTRACT = Method(
    "runtime/removeContract",
    RemoveContractParams,
    Contract,
    NOT_AGENT,
    "Removes a contract that `runtime/addContract` added.",
    ("notFound",),
)
LIST_CONTRACTS = Method(
    "runtime/listContracts",
    ProjectParams,
    ContractList,
    ANYONE,
    "Lists the contracts in effect, configured and added.",
)
SET_FACT = Method(
    "runtime/setFact",
    SetFactParams,
    Fact,
    NOT_AGENT,
    "Sets a fact of a session and its children. The same value again changes nothing.",
    ("limit",),
)
LIST_FACTS = Method(
    "runtime/listFacts", GetParams, FactList, ANYONE, "Lists a session's facts.", _FINDING
)
GET_PROGRESS = Method(
    "runtime/getProgress",
    GetParams,
    ProgressReport,
    ANYONE,
    "Reports what a session's calls did, apart from whether they ran.",
    _FINDING,
)
SETTLE = Method(
    "runtime/settle",
    SettleParams,
    Effect,
    ANYONE,
    "Lets a call whose outcome was unknown be repeated.",
    ("notFound", "invalidState"),
)
SET_MODE = Method(
    "runtime/setMode",
    SetModeParams,
    Session,
    NOT_AGENT,
    "Switches the mode of a session and its children. With no setting: back to the configured one.",
    _FINDING,
)
WAIT = Method(
    "runtime/wait", WaitParams, Waited, ANYONE, "Waits until one child is closed.", ("notFound",)
)
WAIT_ALL = Method(
    "runtime/waitAll", WaitParams, Waited, ANYONE, "Waits until all are closed.", ("notFound",)
)
