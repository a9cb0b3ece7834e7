"""One task's run. Each pass of the loop reads the task and does the one thing that is due.

Nothing is kept between passes that is not in the task, so a run resumes from any point. An attempt
is on record before its agent starts, and so is never dispatched twice.
"""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from waypost_protocol.tasks import Node, Task
from waypost_server.agents import usage_limits
from waypost_server.execution.conducted import step_scheduling
from waypost_server.execution.conducted.attempts import Attempts
from waypost_server.execution.conducted.direction import Direction
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.conducted.task_branch import TaskBranch
from waypost_server.tasks import budgets
from waypost_server.tasks.commands import runs, submissions
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import awaits_commit, is_replanning, node_named
from waypost_server.tasks.registry import review_id

MOST_FRUITLESS_PASSES = 5
# A laptop's sleep stops timers, and not the provider's clock.
LONGEST_SLEEP = 30.0


@dataclass
class RunLoop:
    run_log: RunLog
    branch: TaskBranch
    attempts: Attempts
    direction: Direction
    _agents: dict[tuple[str, int], asyncio.Task[None]] = field(default_factory=dict)
    _wait: tuple[datetime, float] | None = None
    """The end of a usage limit, and the same by the clock that cannot be set."""

    async def drive(self) -> None:
        """Returns when nothing more is due. No agent outlives it."""
        seen, fruitless = 0, 0
        try:
            while True:
                task = await self._current()
                if await self._act(task):
                    seen, fruitless = task.revision, (fruitless + 1) * (task.revision == seen)
                    if fruitless > MOST_FRUITLESS_PASSES:
                        raise RuntimeError("the run makes no headway")
                elif self._agents or _awaits_something(task):
                    await self._until_news(task)
                elif runs.is_due(task):
                    raise RuntimeError("no step can be started")
                else:
                    return
        finally:
            await self._dismiss(list(self._agents))

    async def _current(self) -> Task:
        for key in [key for key, agent in self._agents.items() if agent.done()]:
            self._agents.pop(key).result()
        task = await self.run_log.tasks.get(self.run_log.task_id)
        await self._dismiss([key for key in self._agents if not runs.is_running(task, *key)])
        return task

    async def _dismiss(self, keys: list[tuple[str, int]]) -> None:
        for key in keys:
            self._agents[key].cancel()
        if keys:
            await asyncio.wait([self._agents[key] for key in keys])
        for agent in [self._agents.pop(key) for key in keys]:
            if not agent.cancelled():
                agent.result()

    async def _act(self, task: Task) -> bool:
        """False when there is nothing to do but wait."""
        until = run_of(task).waiting_until
        if until and self._seconds_until(until) <= 0:
            await self.run_log.change(runs.stop_waiting)
        elif task.state == "complete":
            await self.branch.tidy(task)
            return False
        elif task.state == "paused":
            return await self._settle(task)
        elif not runs.is_due(task):
            return False
        elif task.state == "active" and awaits_commit(task):
            await self.branch.commit(task)
        elif task.state == "active" and (evicted := step_scheduling.to_evict(task)):
            await self.branch.set_aside(task, evicted)
        elif until:
            return await self._outlasts_budget(task, until)
        elif task.state == "active" and (finished := step_scheduling.to_combine(task)):
            await self.branch.combine(task, finished)
        else:
            return not is_replanning(task) and await self._go_on(task)
        return True

    async def _go_on(self, task: Task) -> bool:
        """All that would spend more is behind the budget."""
        idle = task.state != "reviewing" and not self._agents
        workable = task.plan_passed or not task.planned
        start = step_scheduling.next_start(task) if workable and not awaits_commit(task) else None
        if start or task.state == "planning":
            halt = budgets.exhausted(task, self.run_log.tasks.today(), datetime.now(UTC))
            if halt := halt or (step_scheduling.out_of_steps(task) if start else None):
                if idle:
                    await self.run_log.pause(halt.reason, halt.message, halt.next)
                return idle
        if task.state == "planning":
            await self.direction.plan(task)
        elif start and step_scheduling.needs_direction(task, start[0]):
            if task.state == "reviewing":
                return False
            await self.direction.check(task)
        elif start:
            await self._start(task, *start)
        elif not idle or step_scheduling.under_way(task):
            return False
        elif task.objection and task.objection.tree:
            await self.run_log.change(runs.finish)
        else:
            await self.run_log.change(
                partial(submissions.request_completion, review_id=review_id())
            )
        return True

    async def _start(self, task: Task, node: Node, aside: bool) -> None:
        lane = await self.branch.make_ready(task, node, aside)
        if started := await self.run_log.change(partial(runs.start, node_id=node.id, lane=lane)):
            node = node_named(started, node.id)
            attempt = self.attempts.carry_out(started, node)
            self._agents[node.id, node.attempt] = asyncio.create_task(attempt)

    async def _settle(self, task: Task) -> bool:
        """What is still to be done in a pause."""
        run, pause = run_of(task), task.pause
        if run.tip and (failed := step_scheduling.given_up(task)):
            await self.branch.set_aside(task, failed.id)
            return True
        if pause and pause.reason == "reviewFault" and not run.waiting_until:
            env = await self.branch.workdirs.environments.of(task.id)
            until = usage_limits.end_of(pause.message, datetime.now(UTC), env.get("TZ"))
            if until and run.waits < usage_limits.MOST_WAITS and not self._is_too_late(task, until):
                await self.run_log.change(partial(runs.wait, until=until))
                return True
        return False

    async def _outlasts_budget(self, task: Task, until: datetime) -> bool:
        if task.state != "active" or not self._is_too_late(task, until):
            return False
        await self.run_log.pause(
            "budget",
            f"The agent's usage limit lasts until {until.astimezone():%Y-%m-%d %H:%M}, "
            "which is beyond the time budget.",
            f"`waypost resume {task.id}` continues it then; `--max-minutes N` lets it wait.",
        )
        return True

    def _seconds_until(self, until: datetime) -> float:
        """A clock that is set back does not prolong the wait."""
        left = (until - datetime.now(UTC)).total_seconds()
        if not self._wait or self._wait[0] != until:
            self._wait = until, time.monotonic() + left
        return min(left, self._wait[1] - time.monotonic())

    def _is_too_late(self, task: Task, until: datetime) -> bool:
        left = budgets.seconds_left(task, self.run_log.tasks.today(), until)
        return left is not None and left <= 0

    async def _until_news(self, task: Task) -> None:
        changed = self.run_log.tasks.until(task.id, lambda now: now.revision != task.revision)
        news, wait_seconds = asyncio.create_task(changed), None
        if until := run_of(task).waiting_until:
            wait_seconds = min(max(self._seconds_until(until), 0), LONGEST_SLEEP)
        try:
            waited = [news, *self._agents.values()]
            await asyncio.wait(waited, timeout=wait_seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            news.cancel()


def _awaits_something(task: Task) -> bool:
    if task.state == "paused":
        retries = task.pause is not None and task.pause.reason == "reviewFault"
        return retries and run_of(task).waiting_until is not None
    waiting = is_replanning(task) or run_of(task).waiting_until is not None
    return task.state == "reviewing" or (waiting and runs.is_due(task))
