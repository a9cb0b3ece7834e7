"""The event that started the workflow."""

import json
import os
from pathlib import Path
from typing import NamedTuple, Self

from waypost.client import Json
from waypost.errors import WaypostError

# The others either have no base, or would run a fork's code beside the repository's secrets.
SUPPORTED = ("pull_request", "merge_group", "push")


class Event(NamedTuple):
    name: str
    commit: str
    """What GitHub checks out for it: of a pull request, the merge commit."""
    payload: Json

    @classmethod
    def read(cls) -> Self:
        if (name := os.environ["GITHUB_EVENT_NAME"]) not in SUPPORTED:
            message = f"This Action runs on pull_request, merge_group and push, and not on {name}."
            raise WaypostError("setup", message)
        payload = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return cls(name, os.environ["GITHUB_SHA"], payload)
