"""`daemon/*` and `client/*`: the process itself, and who is calling it."""

from pydantic import Field

from waypost_protocol.base import AbsolutePath, Empty, Id, Model, Role
from waypost_protocol.methods.table import ANYONE, HUMAN, Method, Notification
from waypost_protocol.overview import Overview


class Options(Model):
    """`initializationOptions.waypost`."""

    role: Role = "human"


class Environment(Model):
    variables: dict[str, str]


class DaemonStatus(Model):
    version: str
    pid: int
    home: str
    log: str
    clients: int
    busy: bool
    """Whether a review or a run is under way."""
    stale: bool = False
    """It is idle, and the caller should stop it with `ifIdle` and start another: its installation
    has changed, or its hard resource limits are below what the caller may use."""


class StopParams(Model):
    if_idle: bool = False
    """Stay if a review or a run is under way. An agent may ask for no other stop."""


class Stopping(Model):
    stopping: bool


class CollectParams(Model):
    days: float | None = Field(default=None, ge=0, le=36_500)
    """Keep what was written this recently. Absent: `retention_days`."""
    tasks: bool = False
    """Also forget finished tasks of that age. Their branches stay."""
    dry_run: bool = False


class Collected(Model):
    days: float
    tasks: int
    events: int
    records: int
    """Reviews, outputs, tool calls and the like."""


class ExportParams(Model):
    task_id: Id
    path: AbsolutePath
    """A file that does not exist yet."""


class Exported(Model):
    path: str
    events: int
    reviews: int


class OverviewParams(Model):
    cwd: AbsolutePath | None = None
    """Only this folder's repository, if it is in one."""
    limit: int = Field(default=10, ge=1, le=1000)
    """The most tasks in each section."""


OVERVIEW = Method(
    "task/overview",
    OverviewParams,
    Overview,
    ANYONE,
    "Gives what waits for the person, what is under way, what has finished, and what it cost.",
    ("setup",),
)
COLLECT = Method(
    "daemon/collect",
    CollectParams,
    Collected,
    HUMAN,
    "Deletes old logs, reviews and snapshots that no task or handoff cites.",
)
EXPORT = Method(
    "task/export",
    ExportParams,
    Exported,
    HUMAN,
    "Writes a task with its log, reviews, evidence and diff as one JSON file, with secrets masked.",
    ("notFound", "setup"),
)
STATUS = Method("daemon/status", Empty, DaemonStatus, ANYONE, "Describes the daemon.")
STOP = Method(
    "daemon/stop", StopParams, Stopping, ANYONE, "Stops the daemon. Interrupted tasks are paused."
)
ENVIRONMENT = Notification(
    "client/environment",
    Environment,
    "Sent once, before `initialize`: the environment for the checks and agents that this client "
    "asks for. `waypost serve` sends its own.",
    from_client=True,
)
