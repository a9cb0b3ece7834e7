"""The open sessions, and the parts of the daemon that answer their events."""

from dataclasses import dataclass

from waypost_server.guard.keeper import Guard
from waypost_server.reviews.scheduler import Reviews
from waypost_server.tasks.intake import Intake
from waypost_server.tasks.sites import Sites


@dataclass
class Sessions:
    intake: Intake
    sites: Sites
    reviews: Reviews
    guard: Guard

    @property
    def busy(self) -> bool:
        return False

    async def recover(self) -> None:
        """Called once, when the daemon starts."""

    async def close(self) -> None:
        """Called once, before the store closes."""
