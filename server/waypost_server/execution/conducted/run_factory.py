"""Builds a run from a request: its agent, its worktree, its limits and its warnings."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.task import RunBounds, RunParams
from waypost_protocol.tasks import Base, Run, Task
from waypost_server import agents
from waypost_server.agents.agent import Agent
from waypost_server.agents.command import CommandAgent
from waypost_server.config.keys import Config
from waypost_server.config.loader import ConfigLoader
from waypost_server.execution.conducted import preflight
from waypost_server.execution.conducted.task_branch import branch_name
from waypost_server.redaction import Redactor
from waypost_server.reviews.stages.checks import agent_must_create
from waypost_server.tasks import budgets
from waypost_server.tasks.commands import executors, runs
from waypost_server.tasks.factory import plan_of
from waypost_server.tasks.lifecycle import Command, Draft
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.large_files import describe_large_files
from waypost_server.workspace.processes import Env, Processes
from waypost_server.workspace.repository import Repository

UNBOUNDED = (
    "No spend, token or time limit binds this run, and no sandbox confines its agent. "
    "--max-minutes or --max-cost sets one."
)


@dataclass(frozen=True)
class RunFactory:
    projects: ConfigLoader
    tasks: Tasks
    workdirs: Workdirs
    processes: Processes

    def agent(self, run: Run) -> Agent:
        if run.agent_command:
            return CommandAgent(run.agent_command)
        return agents.worker(run.agent or "", run.model)

    async def default_agent(self, params: RunParams) -> str | None:
        if params.agent or params.agent_command or not params.create:
            return params.agent
        repository = await Repository.find(Path(params.create.cwd))
        return (await self.projects.config(repository)).agent

    async def commands(
        self, task: Task, config: Config, params: RunParams, env: Env
    ) -> list[Command]:
        """Returns the commands that give the task a run. Refuses whatever is sure to fail."""
        run = _run_options(config, params, env)
        self.agent(run)  # refuses an unknown one
        Redactor(env).refuse_keys(run.agent_command, source="The agent command")
        Redactor(env).refuse_keys(config.setup, source="The project's `setup`")
        repository = await Repository.find(Path(task.cwd))
        branch, warnings = None, []
        if not params.in_place:
            if not (head := await repository.head()):
                raise Refusal("setup", "This repository has no commits yet. Make one first.")
            branch = branch_name(task)
            run.tip = Base(tree=await repository.tree_of(head), commit=head, branch=branch)
            run.worktree = str(self.workdirs.worktree_path(task.id, repository))
            run.setup, run.parallel = config.setup, params.parallel or config.parallel
            if await repository.is_dirty():
                warnings.append("Your uncommitted changes stay out of it: it starts from HEAD.")
            if large := await describe_large_files(self.workdirs.snapshots.of(repository)):
                warnings.append(f"{large} It is copied into every snapshot, unless git ignores it.")
        elif (params.parallel or 1) > 1:
            raise Refusal(
                "invalidParams", "Steps run side by side only in worktrees, not in place."
            )
        plan = plan_of(params.create) if params.create else task
        step_checks = [c.check for c in plan.criteria if c.check] if plan else []
        if params.create and task.checks and Path(params.create.cwd).resolve() != repository.root:
            warnings.append("Checks run at the repository's root, not in this folder.")
        # A set-up command may be what installs the programs.
        if not run.setup or run.agent:
            await preflight.require_agent(run, repository.root, env, self.processes)
        for check in () if run.setup else [*task.checks, *step_checks]:
            cwd = repository.root / (check.cwd or "")
            if not agent_must_create(task, check, preflight.first_program(check.run) or ""):
                await preflight.require_program("The check", check.run, cwd, env, self.processes)
        return [
            partial(executors.assign_run, run=run, branch=branch, warnings=warnings),
            partial(budgets.set_limits, given=params),
            self.limit_warnings(run),
        ]

    async def new_limits(self, task: Task, given: RunBounds) -> list[Command]:
        """Returns commands that change a task's limits. A daily one that it met is read anew."""
        day = None
        if budgets.daily_limit_reached(task, self.tasks.today()):
            day = (await self.projects.config(await origin_of(task))).day_budget()
        return [
            partial(runs.set_limits, max_steps=given.max_steps, agent_timeout=given.agent_timeout),
            partial(budgets.set_limits, given=given, day=day),
            *([self.limit_warnings(task.run)] if task.run else []),
        ]

    def limit_warnings(self, run: Run) -> Command:
        return partial(_warn_of_limits, agent=self.agent(run))


def _run_options(config: Config, params: RunParams, env: Env) -> Run:
    run = Run(
        agent_timeout=params.agent_timeout or config.agent_timeout,
        max_steps=params.max_steps or config.max_steps,
        link=config.link,
        checks_direction=config.advisory_reviews != "off" and config.advisor != "none",
    )
    chosen = params if params.agent or params.agent_command else config
    run.agent, run.agent_command = chosen.agent, chosen.agent_command
    run.model = params.model or (config.model if run.agent == config.agent else None)
    if bool(run.agent) == bool(run.agent_command):
        names = agents.NAMES
        found = [name for name in names if shutil.which(name, path=env.get("PATH", ""))]
        raise Refusal(
            "invalidParams",
            f"Choose one agent: --agent {'|'.join(names)}, or --agent-command CMD for any "
            f"other. On your PATH: {', '.join(found) or 'none of these'}.",
        )
    if params.model and run.agent_command:
        raise Refusal("invalidParams", "--model is for --agent. Put it in the agent's command.")
    return run


def _warn_of_limits(draft: Draft, agent: Agent) -> None:
    """Warns of limits that cannot bind this agent, and if none does."""
    task, can = draft.task, agent.capabilities
    before = list(task.warnings)
    bound = any(
        b.max_minutes or (b.max_cost and can.cost) or (b.max_tokens and can.tokens)
        for b in (task.limits.task, task.limits.day)
    )
    budgets.warn_of_unreported(task, "this agent", not can.cost, not can.tokens)
    task.set_warning("unbounded", None if bound or can.confined else UNBOUNDED)
    if task.warnings != before:
        new = [text for text in task.warnings if text not in before]
        draft.record("cautioned", " ".join(new) or "A limit now binds the run")
