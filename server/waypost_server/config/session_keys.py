"""The keys that govern attached sessions and the runtime."""

from waypost_server.config.table import Keys


class SessionKeys(Keys):
    """Keys for either file."""

    def commands(self) -> list[str]:
        """What these keys let Waypost run."""
        return []
