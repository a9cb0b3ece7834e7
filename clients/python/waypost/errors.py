"""The one exception that the client raises."""


class WaypostError(Exception):
    """The daemon refused a call, or could not be reached."""

    def __init__(self, reason: str, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        """A refusal's reason, or `internal`, `unknownMethod`, `notRunning` or `disconnected`."""
        self.message = message
        self.code = code
        """The JSON-RPC error code, if the daemon answered."""
