"""The guard as the gate sees it."""

from dataclasses import dataclass

from waypost_server.config.projects import Projects
from waypost_server.store import Store


@dataclass
class Guard:
    store: Store
    projects: Projects

    async def recover(self) -> None:
        """Called once, when the daemon starts."""
