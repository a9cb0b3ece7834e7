"""From a request for a run to its terms: the agent, the branch, the bounds and the warnings."""

import re
import shutil
import unicodedata
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from waypost_protocol.budgets import Budget
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.task import RunBounds, RunParams
from waypost_protocol.tasks import Base, Run, Task
from waypost_server import agents
from waypost_server.agents.agent import Agent, CommandAgent
from waypost_server.config.keys import Config
from waypost_server.execution.conducted import preflight
from waypost_server.redaction import Redactor
from waypost_server.reviews.stages.checks import agent_must_create
from waypost_server.tasks import budgets
from waypost_server.tasks.commands import runs
from waypost_server.tasks.factory import TaskFactory, plan_of
from waypost_server.tasks.lifecycle import Command, Draft
from waypost_server.tasks.warnings import UNBOUNDED
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.processes import Env, Processes
from waypost_server.workspace.repository import Repository


@dataclass(frozen=True)
class RunFactory:
    factory: TaskFactory
    workdirs: Workdirs
    processes: Processes

    def agent(self, run: Run) -> Agent:
        if run.agent_command:
            return CommandAgent(run.agent_command)
        return agents.worker(run.agent or "", run.model)

    async def usual_agent(self, params: RunParams) -> str | None:
        if params.agent or params.agent_command or not params.create:
            return params.agent
        repository = await Repository.find(Path(params.create.cwd))
        return (await self.factory.projects.config(repository)).agent

    async def commands(
        self, task: Task, config: Config, params: RunParams, env: Env
    ) -> list[Command]:
        """What makes it a conducted task. Whatever is sure to fail is refused here."""
        run = self._terms(config, params, env)
        Redactor(env).refuse_keys(run.agent_command, source="The agent command")
        Redactor(env).refuse_keys(config.setup, source="The project's `setup`")
        bounds = self.bounds(run, params)
        repository = await Repository.find(Path(task.cwd))
        branch, warnings = None, []
        if not params.in_place:
            if not (head := await repository.head()):
                raise Refusal("setup", "This repository has no commits yet. Make one first.")
            branch = f"waypost/{task.id}-{_slug(task.objective)}".rstrip("-")
            run.tip = Base(tree=await repository.tree_of(head), commit=head, branch=branch)
            run.worktree = str(self.workdirs.worktree_path(task.id, repository))
            run.setup, run.parallel = config.setup, params.parallel or config.parallel
            if await repository.is_dirty():
                warnings.append("Your uncommitted changes stay out of it: it starts from HEAD.")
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
            if not agent_must_create(task, check, check.run.split()[0]):
                await preflight.require_program("The check", check.run, cwd, env, self.processes)
        return [
            partial(runs.assign, run=run, branch=branch, warnings=warnings),
            *bounds,
        ]

    def bounds(self, run: Run, params: RunBounds, day: Budget | None = None) -> list[Command]:
        return [partial(budgets.limit, given=params, day=day), self.caution(run)]

    def caution(self, run: Run) -> Command:
        return partial(_caution, agent=self.agent(run))

    def _terms(self, config: Config, params: RunParams, env: Env) -> Run:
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


def _caution(draft: Draft, agent: Agent) -> None:
    """Say which limits cannot bind this agent, and whether any does."""
    task, capabilities = draft.task, agent.capabilities
    bound = any(
        b.max_minutes
        or (b.max_cost and capabilities.cost)
        or (b.max_tokens and capabilities.tokens)
        for b in (task.limits.task, task.limits.day)
    )
    warnings = [text for text in task.warnings if text != UNBOUNDED or not bound]
    warnings += budgets.blind_spots(
        task, "this agent", not capabilities.cost, not capabilities.tokens
    )
    if not bound and not capabilities.confined and UNBOUNDED not in warnings:
        warnings.append(UNBOUNDED)
    if warnings != task.warnings:
        new = [text for text in warnings if text not in task.warnings]
        task.warnings = warnings
        draft.record("cautioned", " ".join(new) or "A limit now binds the run")


def _slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", letters.lower())[:5])[:40]
