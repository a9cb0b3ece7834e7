"""`daemon/*` and `client/*`: the process itself, and who is calling it."""

from waypost_protocol.base import Empty, Model, Role
from waypost_protocol.methods.table import ANYONE, Method, Notification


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


class StopParams(Model):
    if_idle: bool = False
    """Stay if a review or a run is under way. An agent may ask for no other stop."""


class Stopping(Model):
    stopping: bool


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
