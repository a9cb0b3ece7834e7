"""A harness's hook payloads, answered through the session calls."""

from dataclasses import dataclass

from waypost_server.sessions.registry import Sessions


@dataclass
class Hooks:
    sessions: Sessions
