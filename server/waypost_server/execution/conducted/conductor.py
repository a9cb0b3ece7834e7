"""Starts, resumes and stops runs. A task has one at a time."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.task import RunBounds, RunParams
from waypost_protocol.tasks import Base, PauseReason, Task
from waypost_server.execution.conducted.attempts import Attempts
from waypost_server.execution.conducted.direction import Direction
from waypost_server.execution.conducted.preparation import Preparation
from waypost_server.execution.conducted.run_factory import RunFactory
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.conducted.run_loop import RunLoop
from waypost_server.execution.conducted.task_branch import TaskBranch
from waypost_server.execution.planning.replans import Replans
from waypost_server.reviews.check_runner import CheckRunner
from waypost_server.reviews.scheduler import INTERNAL, Reviews
from waypost_server.store import Record
from waypost_server.tasks import budgets
from waypost_server.tasks.commands import controls, runs
from waypost_server.tasks.factory import TaskFactory
from waypost_server.tasks.lifecycle import UNFINISHED, Command, Draft, is_conducted
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.git import GitError
from waypost_server.workspace.processes import Env
from waypost_server.workspace.repository import Repository

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conductor:
    tasks: Tasks
    factory: TaskFactory
    workdirs: Workdirs
    checks: CheckRunner
    reviews: Reviews
    replans: Replans
    run_factory: RunFactory
    _runs: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    @property
    def busy(self) -> bool:
        return bool(self._runs)

    async def create(self, params: RunParams, env: Env, then: Command) -> Task:
        """If the run cannot start, no task is created."""
        assert params.create
        harness = await self.run_factory.usual_agent(params)
        application = await self.factory.examine(params.create, "human", env, harness)
        blank = application.task
        assign = await self.run_factory.commands(blank, application.config, params, env)
        task = await self.factory.admit(application, "human", env, *assign, then)
        if task.id == blank.id and is_conducted(task):
            self._launch(task, disposable=True)
        return task

    async def run(self, task: Task, params: RunParams, env: Env, *then: Command) -> Task:
        config = await self.factory.projects.config(await Repository.find(Path(task.cwd)))
        assign = await self.run_factory.commands(task, config, params, env)
        environments = self.factory.environments
        async with self._turn(task.id):
            records: list[Record] = [environments.record(task.id, env)]
            task = await self.tasks.change(task.id, *assign, *then, by="human", records=records)
            environments.remember(task.id, env)
            if is_conducted(task):
                self._launch(task)
        return task

    async def proceed(
        self,
        task_id: str,
        commands: Sequence[Command],
        env: Env,
        revision: int | None = None,
    ) -> Task:
        """Carry out a person's commands, and go on with the task's run if they let it."""
        async with self._turn(task_id):
            if not is_conducted(await self.tasks.get(task_id)):
                await self.factory.environments.renew(task_id, env)
            task = await self.tasks.change(task_id, *commands, by="human", revision=revision)
            return task if task.queued else await self._begin(task)

    async def start_queued(self, task_id: str) -> None:
        async with self._turn(task_id):
            if (task := await self.tasks.get(task_id)).queued:
                await self._begin(task)

    async def bounds(self, task: Task, given: RunBounds) -> list[Command]:
        """The day's limits are the configuration's, so a task that met one reads them anew."""
        day = None
        if budgets.day_exhausted(task, self.tasks.today()):
            repository = await Repository.find(Path(task.cwd))
            day = (await self.factory.projects.config(repository)).day_budget()
        steps = partial(runs.limit, max_steps=given.max_steps, agent_timeout=given.agent_timeout)
        if not task.run:
            return [steps, partial(budgets.limit, given=given, day=day)]
        return [steps, *self.run_factory.bounds(task.run, given, day)]

    async def halt(self, task_id: str, command: Command, revision: int | None) -> Task:
        """Carry out a pause or a cancellation, and end the agent now."""
        reviews: list[str] = []

        def stop(draft: Draft) -> None:
            reviews.extend(pending.id for pending in draft.task.pending_reviews)
            command(draft)

        async with self._turn(task_id):
            task = await self.tasks.change(task_id, stop, by="human", revision=revision)
            if run := self._runs.get(task_id):
                run.cancel()
                await asyncio.wait([run])
            if task.run and task.state == "cancelled":
                for id in reviews:  # their checks run in the worktree
                    with suppress(Refusal):
                        await self.reviews.ended(id)
                await TaskBranch(
                    RunLog(task_id, self.factory.store, self.tasks), self.workdirs
                ).tidy(task)
            return await self.tasks.change(task_id, runs.end)

    async def close(self) -> None:
        for run in (under_way := list(self._runs.values())):
            run.cancel()
        await asyncio.gather(*under_way, return_exceptions=True)

    async def _begin(self, task: Task) -> Task:
        if task.run and not task.run.active and runs.is_due(task):
            # A task that is reopened for repair lost its cautions when it was completed.
            commands = [*await self._adoption(task), runs.begin, self.run_factory.caution(task.run)]
            task = await self.tasks.change(task.id, *commands)
            self._launch(task)
        return task

    async def _adoption(self, task: Task) -> list[Command]:
        """Commits that a person added to the branch after its worktree was removed stay on it."""
        run = task.run
        if not (run and run.worktree and run.tip and task.earlier_completions):
            return []
        if Path(run.worktree).exists():
            return []
        repository = await Repository.find(Path(task.cwd))
        commit = await repository.git.text(
            "rev-parse", "--verify", "--quiet", f"refs/heads/{task.branch}", ok=(0, 1)
        )
        if commit in ("", run.tip.commit):
            return []
        tip = Base(tree=await repository.tree_of(commit), commit=commit, branch=task.branch)
        return [partial(runs.adopt, tip=tip)]

    def _turn(self, task_id: str) -> asyncio.Lock:
        """Held while a run begins or ends, so that a resume never falls between the two."""
        return self.tasks.lock(f"run:{task_id}")

    def _launch(self, task: Task, *, disposable: bool = False) -> None:
        def finished(run: asyncio.Task[None]) -> None:
            if self._runs.get(task.id) is run:
                del self._runs[task.id]
            if not run.cancelled() and (error := run.exception()):
                log.error("The end of task %s's run could not be recorded", task.id, exc_info=error)

        self._runs[task.id] = asyncio.create_task(self._conduct(task, disposable))
        self._runs[task.id].add_done_callback(finished)

    async def _conduct(self, task: Task, disposable: bool) -> None:
        run_log = RunLog(task.id, self.factory.store, self.tasks)
        branch, agent = (
            TaskBranch(run_log, self.workdirs),
            self.run_factory.agent(runs.run_of(task)),
        )
        attempts = Attempts(run_log, branch, agent, self.workdirs.processes)
        driver = RunLoop(run_log, branch, attempts, Direction(run_log, self.reviews, self.replans))
        prepared = False
        while True:
            try:
                with self.workdirs.holding(task):
                    if not prepared:
                        await Preparation(run_log, self.workdirs, self.checks).carry_out()
                        prepared = True
                    await driver.drive()
            except Refusal as refusal:
                await self._give_up(task, "setup", refusal.message, disposable and not prepared)
            except (GitError, OSError) as error:
                await self._give_up(task, "setup", f"The worktree cannot be used: {error}", False)
            except Exception as error:
                log.exception("The run of task %s failed", task.id)
                message = f"{INTERNAL}: {error}. See the daemon's log."
                await self._give_up(task, "fault", message, False)
            async with self._turn(task.id):
                if not runs.is_due(await self.tasks.get(task.id)):
                    await self.tasks.change(task.id, runs.end)
                    return

    async def _give_up(self, task: Task, reason: PauseReason, message: str, undo: bool) -> None:
        """With `undo`, a run that could not start leaves no branch, worktree or open task."""
        if (await self.tasks.get(task.id)).state not in UNFINISHED:
            return
        if undo:
            await self.workdirs.close(task, delete_branch=True)
            await self.tasks.change(task.id, partial(runs.withdraw, why=message))
        else:
            pause = partial(controls.pause, reason=reason, message=message)
            await self.tasks.change(task.id, pause, runs.cut_off)
