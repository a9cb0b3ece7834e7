"""Takes a checkpoint before a call that discards work, and says afterwards what went."""

from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.methods.session import AfterToolParams, BeforeToolParams
from waypost_server.sessions.session_config import SessionConfigs
from waypost_server.sessions.session_log import SessionLog
from waypost_server.store import Store
from waypost_server.tasks.environments import Env
from waypost_server.workspace.snapshots import Snapshots


@dataclass(frozen=True)
class Checkpoints:
    home: Path
    store: Store
    session_log: SessionLog
    configs: SessionConfigs
    snapshots: Snapshots

    async def before_tool(self, params: BeforeToolParams, env: Env) -> None:
        """Saves what an allowed call may discard."""

    async def after_tool(self, params: AfterToolParams, env: Env) -> str | None:
        """Returns, for the person, what the call discarded."""
        return None

    async def at_turn_end(self, session_id: str, env: Env) -> str | None:
        """Returns, for the person, what calls with no result discarded."""
        return None
