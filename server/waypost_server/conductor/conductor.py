"""Starts, resumes and stops runs. A task has one at a time."""

import asyncio
import logging
import re
import shutil
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.task import RunParams
from waypost_protocol.tasks import Base, PauseReason, Run, Task
from waypost_server.conductor import preflight
from waypost_server.conductor.agents import Agent, CommandAgent
from waypost_server.conductor.driver import Driver
from waypost_server.config.keys import Config
from waypost_server.reviews.checks import Checks
from waypost_server.reviews.gates import is_the_agents_to_write
from waypost_server.tasks import controls, runs
from waypost_server.tasks.intake import Intake
from waypost_server.tasks.lifecycle import UNFINISHED, Command, is_conducted
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.sites import Sites
from waypost_server.workspace.processes import Env, Processes
from waypost_server.workspace.repository import Repository

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conductor:
    tasks: Tasks
    intake: Intake
    sites: Sites
    checks: Checks
    processes: Processes
    agent_named: Callable[[str, str | None], Agent]
    _runs: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    @property
    def busy(self) -> bool:
        return bool(self._runs)

    async def create_and_run(self, params: RunParams, env: Env) -> Task:
        assert params.create
        application = await self.intake.examine(
            params.create, "human", env, params.agent or await self._usual_agent(params)
        )
        blank = application.task
        assign = await self._assignment(blank, application.config, params, env)
        task = await self.intake.admit(application, "human", env, assign, runs.begin)
        if task.id == blank.id:
            self._launch(task, disposable=True)
        return task

    async def run(self, task: Task, params: RunParams, env: Env) -> Task:
        config = await self.intake.projects.config(await Repository.find(Path(task.cwd)))
        assign = await self._assignment(task, config, params, env)
        environments = self.intake.environments
        async with self._turn(task.id):
            record = environments.record(task.id, env)
            task = await self.tasks.change(
                task.id, assign, runs.begin, by="human", records=[record]
            )
            environments.remember(task.id, env)
            self._launch(task)
        return task

    async def proceed(
        self,
        task_id: str,
        commands: Sequence[Command],
        env: Env,
        revision: int | None = None,
        max_steps: int | None = None,
    ) -> Task:
        """Carry out a person's commands, and go on with the task's run if they let it."""
        async with self._turn(task_id):
            if not is_conducted(await self.tasks.get(task_id)):
                await self.intake.environments.renew(task_id, env)
            limit = [partial(runs.limit_steps, max_steps=max_steps)] if max_steps else []
            task = await self.tasks.change(
                task_id, *commands, *limit, by="human", revision=revision
            )
            if task.run and not task.run.active and task.state in ("active", "reviewing"):
                task = await self.tasks.change(task_id, *await self._adoption(task), runs.begin)
                self._launch(task)
            return task

    async def halt(self, task_id: str, command: Command, revision: int | None) -> Task:
        """Carry out a pause or a cancellation, and end the agent now."""
        async with self._turn(task_id):
            await self.tasks.change(task_id, command, by="human", revision=revision)
            if run := self._runs.get(task_id):
                run.cancel()
                await asyncio.wait([run])
            return await self.tasks.change(task_id, runs.end)

    async def close(self) -> None:
        for run in (under_way := list(self._runs.values())):
            run.cancel()
        await asyncio.gather(*under_way, return_exceptions=True)

    async def _assignment(self, task: Task, config: Config, params: RunParams, env: Env) -> Command:
        run = Run(
            agent_timeout=config.agent_timeout,
            max_steps=params.max_steps or config.max_steps,
            link=config.link,
        )
        chosen = params if params.agent or params.agent_command else config
        run.agent, run.agent_command = chosen.agent, chosen.agent_command
        run.model = params.model or (config.model if run.agent == config.agent else None)
        if bool(run.agent) == bool(run.agent_command):
            raise Refusal("invalidParams", self._choose_an_agent(env))
        self._agent(run)
        repository = await Repository.find(Path(task.cwd))
        branch, warnings = None, []
        if not params.in_place:
            if not (head := await repository.head()):
                raise Refusal("setup", "This repository has no commits yet. Make one first.")
            branch = f"waypost/{task.id}-{_slug(task.objective)}".rstrip("-")
            run.tip = Base(tree=await repository.tree_of(head), commit=head, branch=branch)
            run.worktree = str(self.sites.worktree_path(task.id, repository))
            run.setup = config.setup
            if await repository.is_dirty():
                warnings.append("Your uncommitted changes stay out of it: it starts from HEAD.")
        # A set-up command may be what installs the programs.
        if not run.setup or run.agent:
            await preflight.require_agent(run, repository.root, env, self.processes)
        for check in () if run.setup else task.checks:
            cwd = repository.root / (check.cwd or "")
            if not is_the_agents_to_write(task, check, check.run.split()[0]):
                await preflight.require_program("The check", check.run, cwd, env, self.processes)
        return partial(runs.assign, run=run, branch=branch, warnings=warnings)

    async def _usual_agent(self, params: RunParams) -> str | None:
        if params.agent_command or not params.create:
            return None
        repository = await Repository.find(Path(params.create.cwd))
        return (await self.intake.projects.config(repository)).agent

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

    def _choose_an_agent(self, env: Env) -> str:
        names = self.intake.agent_names
        found = [name for name in names if shutil.which(name, path=env.get("PATH", ""))]
        return (
            f"Choose one agent: --agent {'|'.join(names)}, or --agent-command CMD for any other. "
            f"On your PATH: {', '.join(found) or 'none of these'}."
        )

    def _agent(self, run: Run) -> Agent:
        if run.agent_command:
            return CommandAgent(run.agent_command)
        return self.agent_named(run.agent or "", run.model)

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
        assert task.run
        driver = Driver(
            task.id,
            self._agent(task.run),
            self.intake.store,
            self.tasks,
            self.sites,
            self.checks,
            self.processes,
        )
        prepared = False
        while True:
            try:
                if not prepared:
                    await driver.prepare()
                    prepared = True
                while await driver.advance():
                    pass
            except Refusal as refusal:
                await self._give_up(task, "setup", refusal.message, disposable and not prepared)
            except Exception as error:
                log.exception("The run of task %s failed", task.id)
                message = f"An internal fault: {error}. See the daemon's log."
                await self._give_up(task, "escalated", message, False)
            async with self._turn(task.id):
                if (await self.tasks.get(task.id)).state not in ("active", "reviewing"):
                    await self.tasks.change(task.id, runs.end)
                    return

    async def _give_up(self, task: Task, reason: PauseReason, message: str, undo: bool) -> None:
        """With `undo`, a run that could not start leaves no branch, worktree or open task."""
        if (await self.tasks.get(task.id)).state not in UNFINISHED:
            return
        if undo:
            await self.sites.close(task, delete_branch=True)
            await self.tasks.change(task.id, partial(runs.withdraw, why=message))
        else:
            await self.tasks.change(
                task.id, partial(controls.pause, reason=reason, message=message)
            )


def _slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", letters.lower())[:5])[:40]
