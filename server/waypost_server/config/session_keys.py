"""The keys that govern attached sessions and the runtime."""

from collections import Counter
from typing import Literal

import re2  # type: ignore[import-untyped]
from pydantic import Field, field_validator

from waypost_protocol.contracts import Contract, Mode, Preset, Switch
from waypost_server.config.table import Keys

MOST_CONTRACTS = 200


class ModeKeys(Keys):
    mode: Mode | None = None
    """What the runtime does: `off`, `minimal`, `balanced` (the default), `strict` or `custom`."""
    switches: list[Switch] | None = None
    """All that is on in the mode `custom`, which it implies."""
    follow_up: bool | None = None
    """Whether Waypost runs the one obvious next step itself. Off by default."""
    preset: Preset | None = None
    """Sets `mode` and `follow_up` where they are not given."""


class SessionKeys(ModeKeys):
    """Keys for either file."""

    contracts: list[Contract] = Field(default=[], max_length=MOST_CONTRACTS)
    """What the runtime should know about tools. Those of both files apply."""
    auto_continue: bool = True
    """Whether an agent whose task is unfinished is sent back to work. If not, you are only told."""
    max_continuations: int = Field(default=3, ge=1)
    """Continuations in a row that change nothing, before the task pauses."""
    advisory_reviews: Literal["off", "trouble", "activity"] = "trouble"
    """When a reviewer looks at unfinished work. `trouble`: after 3 errors in a row, or 3
    continuations with no submission. `activity`: also every 24 tool results or 5 busy minutes."""

    @field_validator("contracts")
    @classmethod
    def _usable(cls, contracts: list[Contract]) -> list[Contract]:
        for id, count in Counter(contract.id for contract in contracts).items():
            if count > 1:
                raise ValueError(f"the id {id!r} is used {count} times")
        options = re2.Options()
        options.log_errors = False
        for contract in contracts:
            try:
                re2.compile(contract.match.pattern or "", options)
            except re2.error:
                raise ValueError(f"the pattern of {contract.id!r} is not valid RE2") from None
        return contracts

    def commands(self) -> list[str]:
        """What these keys let Waypost run."""
        return [command for c in self.contracts for command in (c.probe, c.run) if command]
