"""The keys that bound a task, and those of the queue."""

from pydantic import Field

from waypost_protocol.budgets import Amount, Budget
from waypost_protocol.tasks import MOST_PARALLEL
from waypost_server.config.table import Keys


class BudgetKeys(Keys):
    """Keys for either file."""

    max_cost: Amount | None = None
    """US dollars for one task, agents and reviewers together."""
    max_tokens: int | None = Field(default=None, ge=1, le=10**15)
    """Input and output tokens for one task."""
    max_minutes: Amount | None = None
    """Time for one task, not counting pauses."""
    max_daily_cost: Amount | None = None
    """US dollars since local midnight, over all your tasks."""
    max_daily_tokens: int | None = Field(default=None, ge=1, le=10**15)
    """Tokens since local midnight, over all your tasks."""
    max_daily_minutes: Amount | None = None
    """Time since local midnight, summed over all your tasks."""
    parallel: int = Field(default=1, ge=1, le=MOST_PARALLEL)
    """Steps with disjoint scopes that a run works on side by side."""

    def task_budget(self) -> Budget:
        return Budget(
            max_cost=self.max_cost, max_tokens=self.max_tokens, max_minutes=self.max_minutes
        )

    def day_budget(self) -> Budget:
        return Budget(
            max_cost=self.max_daily_cost,
            max_tokens=self.max_daily_tokens,
            max_minutes=self.max_daily_minutes,
        )


class QueueKeys(Keys):
    """Keys for the user's file."""

    queue_slots: int = Field(default=1, ge=1, le=64)
    """The queue starts a task while fewer than this many are being conducted."""
    env_file: str | None = Field(default=None, min_length=1, pattern=r"^[^\x00]*$")
    """A file of `NAME=value` lines, read when a task starts that was queued before a restart.
    A relative path counts from this file's folder."""
