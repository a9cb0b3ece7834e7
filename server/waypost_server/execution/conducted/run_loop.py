"""Takes a conducted task through its steps: start, prompt, run the agent, submit, commit.

Each pass of the loop reads the task and does the one thing that is due. All progress is in the
task, so a run resumes from any point. An attempt is on record before its agent starts, and so is
never started twice.
"""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from waypost_protocol.tasks import Node, Task
from waypost_server.agents import usage_limits
from waypost_server.agents.agent import MAX_ERROR_CHARS, Agent, AgentRun
from waypost_server.execution.conducted import prompt_diff_and_files, step_scheduling
from waypost_server.execution.conducted.adoption import AGENT_EMAIL
from waypost_server.execution.conducted.agent_failures import after_failure, usage_limit_end
from waypost_server.execution.conducted.direction_check import check_direction
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.conducted.stash_protection import StashProtection
from waypost_server.execution.conducted.task_branch import TaskBranch
from waypost_server.execution.conducted.transcript import Transcript
from waypost_server.execution.planning.plan_jobs import PlanJobs
from waypost_server.execution.step_prompt import REVIEW_NOTICE, finished_steps, step_prompt
from waypost_server.redaction import Redactor
from waypost_server.reviews.scheduler import Reviews
from waypost_server.tasks import budgets, untested_work
from waypost_server.tasks.commands import runs, submissions, verdicts
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.environments import Environments
from waypost_server.tasks.lifecycle import awaits_commit, is_replanning, node_named
from waypost_server.tasks.registry import Tasks, review_id
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import one_line
from waypost_server.workspace.processes import Env, Processes

MAX_FRUITLESS_PASSES = 5
# A laptop's sleep stops timers, and not the provider's clock.
MAX_SLEEP_SECONDS = 30.0


@dataclass
class RunLoop:
    agent: Agent
    run_log: RunLog
    branch: TaskBranch
    tasks: Tasks
    environments: Environments
    processes: Processes
    reviews: Reviews
    plan_jobs: PlanJobs
    _attempts: dict[tuple[str, int], asyncio.Task[None]] = field(default_factory=dict)
    _limit_end: tuple[datetime, float] | None = None
    """The end of a usage limit, and the same by the clock that cannot be set."""

    async def run(self) -> None:
        """Loops until nothing more is due. No agent outlives it."""
        seen, fruitless = 0, 0
        try:
            while True:
                await self._end_attempts([k for k, job in self._attempts.items() if job.done()])
                task = await self.run_log.task()
                await self._end_attempts(
                    [k for k in self._attempts if not runs.is_running(task, *k)]
                )
                if await self._do_next(task):
                    seen, fruitless = task.revision, (fruitless + 1) * (task.revision == seen)
                    if fruitless > MAX_FRUITLESS_PASSES:
                        raise RuntimeError("the run makes no headway")
                elif self._attempts or _is_waiting(task):
                    await self._wait_for_change(task)
                elif runs.has_work(task):
                    raise RuntimeError("no step can be started")
                else:
                    return
        finally:
            await self._end_attempts(list(self._attempts))

    async def _do_next(self, task: Task) -> bool:
        """Does the one thing that is due. Returns False when it can only wait."""
        until = run_of(task).waiting_until
        if until and self._seconds_until(until) <= 0:
            await self.run_log.change(runs.stop_waiting)
        elif task.state == "complete":
            await self.branch.remove_worktrees(task)
            return False
        elif self._may_adopt(task) and await self.branch.adopt(task):
            pass
        elif task.state == "paused":
            return await self._while_paused(task)
        elif not runs.has_work(task):
            return False
        elif task.state == "active" and awaits_commit(task):
            await self.branch.commit(task)  # a review has passed, and this ends its step
        elif task.state == "active" and (evicted := step_scheduling.to_evict(task)):
            await self.branch.set_aside(task, evicted)
        elif until:
            return await self._pause_if_wait_is_too_long(task, until)
        elif task.state == "active" and (finished := step_scheduling.to_combine(task)):
            await self.branch.combine(task, finished)
        else:
            return not is_replanning(task) and await self._start_work(task)
        return True

    def _may_adopt(self, task: Task) -> bool:
        """Whether no agent and no review is at work in the task's own worktree."""
        return task.state in ("active", "paused") and not any(
            map(verdicts.is_on_the_branch, task.nodes)
        )

    async def _start_work(self, task: Task) -> bool:
        """Starts the plan, the next step or the final review, if one can start now."""
        idle = task.state != "reviewing" and not self._attempts
        workable = (task.plan_passed or not task.planned) and not awaits_commit(task)
        start = step_scheduling.next_start(task) if workable else None
        over_budget = budgets.limit_reached(task, self.tasks.today(), datetime.now(UTC))
        if over_budget and (start or task.state == "planning"):
            # Every change ends in the budget check, which lets the steps under way finish.
            return idle and await self.run_log.change() is not None
        if task.state == "planning":
            await self.run_log.emit("planning", "The agent is planning")
            await self.plan_jobs.first_plan(task)
        elif start and step_scheduling.needs_direction_check(task, start[0]):
            if task.state == "reviewing":
                return False
            await check_direction(task, self.run_log, self.reviews, self.plan_jobs)
        elif start:
            await self._start_attempt(task, *start)
        elif not idle or step_scheduling.under_way(task):
            return False
        elif task.objection and task.objection.tree:
            await self.run_log.change(runs.add_finishing_step)
        else:
            await self.run_log.change(
                partial(submissions.request_completion, review_id=review_id())
            )
        return True

    async def _start_attempt(self, task: Task, node: Node, in_lane: bool) -> None:
        lane = await self.branch.prepare_attempt(task, node, in_lane)
        if started := await self.run_log.change(partial(runs.start, node_id=node.id, lane=lane)):
            node = node_named(started, node.id)
            self._attempts[node.id, node.attempt] = asyncio.create_task(
                self._attempt(started, node)
            )

    async def _attempt(self, task: Task, node: Node) -> None:
        """Runs a fresh agent on the step, and submits its work or records its failure."""
        workdir = await self.branch.workdir(task, node.lane)
        before = await workdir.snapshot()
        prompt = await prompt_for(task, node, workdir, before)
        guarded = await StashProtection(self.run_log, workdir).before_attempt(before)
        done = await self._run_agent(task, node, workdir, prompt, guarded)
        spend = partial(verdicts.spend, usage=done.usage)
        try:
            # The agent may have done anything to its worktree, up to deleting it.
            workdir, undone = await self.branch.after_attempt(task, node.lane)
        except BaseException:
            await self.run_log.change(spend)
            raise
        failure = done.failure
        if (
            not failure
            and usage_limits.is_notice(done.report)
            and await workdir.snapshot() == before
        ):
            failure = one_line(done.report, MAX_ERROR_CHARS)  # some agents exit with 0 all the same
        if failure and untested_work.awaits_answer(task) and await workdir.snapshot() == before:
            failure = None  # the work had passed, and a request for a test is not to stop it
        if not failure:
            end = partial(runs.submit, review_id=review_id(), report=done.report or None)
            if undone:
                end = partial(runs.fail_attempt, failure=undone)
            # A submission starts its review. The verdict changes the task, which wakes the loop.
            await self.run_log.change(spend, partial(end, node_id=node.id, attempt=node.attempt))
        elif (now := await self.run_log.change(spend)) and runs.is_running(
            now, node.id, node.attempt
        ):
            unchanged, today = await workdir.snapshot() == before, self.tasks.today()
            await self.run_log.change(
                *after_failure(now, node, failure, unchanged, today, workdir.env)
            )

    async def _run_agent(
        self, task: Task, node: Node, workdir: Workdir, prompt: str, more: Env
    ) -> AgentRun:
        today, timeout = self.tasks.today(), run_of(task).agent_timeout
        if (left := budgets.seconds_left(task, today, datetime.now(UTC))) is not None:
            timeout = min(timeout, max(left, 0))
        ids = {
            "WAYPOST_TASK": task.id,
            "WAYPOST_NODE": node.id,
            "WAYPOST_ATTEMPT": str(node.attempt),
            **({"GIT_COMMITTER_EMAIL": AGENT_EMAIL} if workdir.worktree else {}),
        }
        labelled = run_of(task).parallel > 1
        async with Transcript(self.run_log, node, workdir.env, labelled) as transcript:
            return await self.agent.work(
                prompt,
                cwd=workdir.root,
                env={**workdir.env, **more, **ids},
                timeout=timeout,
                processes=self.processes,
                on_activity=transcript.add_activity,
                on_output=transcript.write,
                max_cost=budgets.cost_left(task, today),
            )

    async def _wait_for_change(self, task: Task) -> None:
        """Waits for a verdict or any other change, an agent's exit, or a usage limit's end."""
        changed = self.tasks.until(task.id, lambda now: now.revision != task.revision)
        change, timeout = asyncio.create_task(changed), None
        if until := run_of(task).waiting_until:
            timeout = min(max(self._seconds_until(until), 0), MAX_SLEEP_SECONDS)
        try:
            awaited = [change, *self._attempts.values()]
            await asyncio.wait(awaited, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            change.cancel()

    async def _end_attempts(self, keys: list[tuple[str, int]]) -> None:
        """Cancels those that still run, and raises any error that one ended with."""
        if running := [self._attempts[key] for key in keys if self._attempts[key].cancel()]:
            await asyncio.wait(running)
        for attempt in [self._attempts.pop(key) for key in keys]:
            if not attempt.cancelled():
                attempt.result()

    async def _while_paused(self, task: Task) -> bool:
        """Saves the work of a step that was given up, or waits out the reviewer's usage limit."""
        run, pause = run_of(task), task.pause
        if run.tip and (failed := step_scheduling.given_up(task)):
            await self.branch.set_aside(task, failed.id)
            return True
        if pause and pause.reason == "reviewFault" and not run.waiting_until:
            until = usage_limit_end(task, pause.message, await self.environments.of(task.id))
            if until and not self._is_beyond_budget(task, until):
                await self.run_log.change(partial(runs.wait, until=until))
                return True
        return False

    async def _pause_if_wait_is_too_long(self, task: Task, until: datetime) -> bool:
        if task.state != "active" or not self._is_beyond_budget(task, until):
            return False
        await self.run_log.pause(
            "budget",
            f"The agent's usage limit lasts until {until.astimezone():%Y-%m-%d %H:%M}, "
            "which is beyond the time budget.",
            f"`waypost resume {task.id}` continues it then; `--max-minutes N` lets it wait.",
        )
        return True

    def _is_beyond_budget(self, task: Task, until: datetime) -> bool:
        left = budgets.seconds_left(task, self.tasks.today(), until)
        return left is not None and left <= 0

    def _seconds_until(self, until: datetime) -> float:
        """Returns the time left, which a clock that is set back does not prolong."""
        left = (until - datetime.now(UTC)).total_seconds()
        if not self._limit_end or self._limit_end[0] != until:
            self._limit_end = until, time.monotonic() + left
        return min(left, self._limit_end[1] - time.monotonic())


async def prompt_for(task: Task, node: Node, workdir: Workdir, tree: str) -> str:
    """Returns the step prompt, with what an agent that starts afresh needs to know."""
    diff, files = await prompt_diff_and_files.gather(task, node, workdir, tree)
    own = {"finished": finished_steps(task), "diff": diff, "files": files}
    if node.attempt > 1 and tree != node.base:
        own["earlier_work"] = "The changes of the last attempt are still here."
    elif node.saved_ref:
        own["earlier_work"] = f"It was set aside as {node.saved_ref}: you start clean."
    own["next"] = f"Make the change in this folder, then stop. Do not commit. {REVIEW_NOTICE}"
    return Redactor(workdir.env).keys(step_prompt(task, node, own))


def _is_waiting(task: Task) -> bool:
    """Whether a review, a replan or the end of a usage limit will move the task on."""
    for_limit = run_of(task).waiting_until is not None
    if task.pause:
        return for_limit and task.pause.reason == "reviewFault"
    return task.state == "reviewing" or ((for_limit or is_replanning(task)) and runs.has_work(task))
