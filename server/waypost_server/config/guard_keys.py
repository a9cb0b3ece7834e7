"""The keys that govern the conversation guard."""

from waypost_server.config.table import Keys


class GuardKeys(Keys):
    """Keys for either file."""


class UserGuardKeys(Keys):
    """Keys for the user's file alone."""
