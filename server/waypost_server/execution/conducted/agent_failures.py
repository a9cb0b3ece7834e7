"""Decides what a failed attempt costs: a revision, a wait for a usage limit, or a pause."""

from datetime import UTC, datetime
from functools import partial

from waypost_protocol.budgets import Spent
from waypost_protocol.tasks import Node, Task
from waypost_server.agents import usage_limits
from waypost_server.tasks import budgets
from waypost_server.tasks.commands import controls, runs
from waypost_server.tasks.environments import Env
from waypost_server.tasks.lifecycle import Command

MAX_USAGE_LIMIT_WAITS = 5
"""In a row. A limit that keeps coming back needs a person."""


def after_failure(
    task: Task, node: Node, failure: str, unchanged: bool, today: Spent, env: Env
) -> list[Command]:
    now = datetime.now(UTC)
    suspend = partial(runs.suspend, node_id=node.id, attempt=node.attempt)
    if limit := budgets.spending_limit_reached(task, today, now):
        return [partial(suspend, why=limit.message)]
    if until := usage_limit_end(task, failure, env):
        return [partial(suspend, why=failure), partial(runs.wait, until=until)]
    pause = partial(controls.pause, message=failure)
    if usage_limits.end_of(failure, now, env.get("TZ")) or usage_limits.is_reached(failure):
        advice = f"`waypost resume {task.id}` continues it, once the provider allows."
        return [partial(suspend, why=failure), partial(pause, reason="budget", next=advice)]
    if unchanged:
        # Not logged in, a wrong flag: another attempt would end the same way.
        advice = (
            f"Mend that, then `waypost resume {task.id}`. "
            f"`waypost task edit {task.id}` changes the agent."
        )
        return [partial(suspend, why=failure), partial(pause, reason="stepFailed", next=advice)]
    return [partial(runs.fail_attempt, node_id=node.id, attempt=node.attempt, failure=failure)]


def usage_limit_end(task: Task, failure: str, env: Env) -> datetime | None:
    """Returns when the usage limit that `failure` reports ends, if the run may wait once more."""
    may_wait = runs.run_of(task).waits < MAX_USAGE_LIMIT_WAITS
    return usage_limits.end_of(failure, datetime.now(UTC), env.get("TZ")) if may_wait else None
