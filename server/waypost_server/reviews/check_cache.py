"""What a check's result is cached under, and for how long a pass is reused."""

import hashlib
import json
import re
import time

from pydantic import BaseModel

from waypost_protocol.checks import Check
from waypost_server.tasks.workdir import Workdir

REUSE_SECONDS = 3600
# These differ between two shells, or two commands in one, that are otherwise the same.
VOLATILE_VARIABLES = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|(TERM|TMUX|SSH|VSCODE|ITERM|KITTY|WAYPOST|GIT)_.*"
)


class LastPass(BaseModel):
    """When a check last passed on a tree."""

    at: float
    uptime: float = 0
    """By the clock that cannot be set."""

    @property
    def is_recent(self) -> bool:
        ages = time.time() - self.at, time.monotonic() - self.uptime
        return all(0 <= age < REUSE_SECONDS for age in ages)


def cache_key(workdir: Workdir, check: Check, tree: str) -> str:
    env = sorted(v for v in workdir.env.items() if not VOLATILE_VARIABLES.fullmatch(v[0]))
    identity = [str(workdir.root), check.run, check.cwd, tree, env]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()
