"""The one exception that the client raises."""

FROZEN_SECONDS = 10
"""How long a daemon may give no sign of life."""


class WaypostError(Exception):
    """The daemon refused a call, or could not be reached."""

    def __init__(self, reason: str, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        """A refusal's, or `internal`, `unknownMethod`, `notRunning`, `disconnected` or `frozen`."""
        self.message = message
        self.code = code
        """The JSON-RPC error code, if the daemon answered."""


def frozen() -> WaypostError:
    return WaypostError(
        "frozen",
        f"The daemon is frozen: it has not answered for {FROZEN_SECONDS} s. "
        "`waypost daemon stop` ends it. Tasks under way are then paused, and can be resumed.",
    )
