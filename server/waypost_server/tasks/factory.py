"""Creates a task from a request: reads the configuration, validates, and takes the base."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from waypost_protocol.base import Role
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.task import CreateParams, PlanSource
from waypost_protocol.plans import Plan
from waypost_protocol.tasks import Base, Limits
from waypost_server.config import toml_files
from waypost_server.config.keys import Config
from waypost_server.config.loader import ConfigLoader
from waypost_server.locks import KeyedLocks
from waypost_server.redaction import Redactor
from waypost_server.store import Record, Store
from waypost_server.tasks import budgets, hidden_checks, moved_base, plan_validation
from waypost_server.tasks.commands import requirements
from waypost_server.tasks.environments import Env, Environments
from waypost_server.tasks.lifecycle import Command
from waypost_server.tasks.record import Internal, TaskRecord
from waypost_server.tasks.registry import Tasks, review_id
from waypost_server.tasks.review_options import names_reviewer, review_options
from waypost_server.workspace.git import GitError
from waypost_server.workspace.outside_files import list_outside
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

MAX_IGNORED = 200


class CreationReceipt(BaseModel):
    task_id: str


@dataclass(frozen=True)
class NewTask:
    """A task that has been checked, and of which nothing is stored yet."""

    task: TaskRecord
    commands: list[Command]
    repository: Repository
    config: Config
    request_id: str | None


@dataclass(frozen=True)
class TaskFactory:
    store: Store
    tasks: Tasks
    projects: ConfigLoader
    snapshots: Snapshots
    environments: Environments
    _requests: KeyedLocks = field(default_factory=KeyedLocks)

    async def create(
        self, params: CreateParams, role: Role, env: Env, harness: str | None = None
    ) -> TaskRecord:
        """Validates and stores a new task."""
        return await self.save(await self.validate(params, role, env, harness), role, env)

    async def validate(
        self, params: CreateParams, role: Role, env: Env, harness: str | None = None
    ) -> NewTask:
        repository = await Repository.find(Path(params.cwd))
        config = await self.projects.config(repository)
        plan = plan_of(params)
        Redactor(env).refuse_keys(plan, params.checklist)
        if params.checklist and (plan or params.planned):
            raise Refusal("invalidParams", "A checklist is for a plain task. Put it in the plan.")
        checks = config.checks if params.checks is None else params.checks
        if role == "agent":
            chosen = (names_reviewer(params), params.tolerate_failing, params.require)
            switches = (params.independent, params.blind_tests, params.keep_blind_tests)
            demands = (params.must_pass, params.hidden_checks)
            if any(chosen) or any(demands) or switches != (None, None, None):
                raise Refusal("forbidden", "Only a person chooses how a task is reviewed.")
            if params.max_cost or params.max_tokens or params.max_minutes:
                raise Refusal("forbidden", "Only a person sets a task's budget.")
            # An agent may add to the project's checks, and never replace them.
            checks = config.checks + [check for check in checks if check not in config.checks]
        hidden_checks.require_usable(params.hidden_checks, repository.root, env)
        now = datetime.now(UTC)
        options = review_options(params, config, env, harness)
        command = options.reviewer_command
        base = await self._base_of(repository)
        outside = await list_outside(repository.root)
        ignored = [*outside.ignored, *outside.repositories]
        task = TaskRecord(
            id=await self.tasks.unused_id(),
            objective=params.objective,
            state="planning",
            revision=0,
            cwd=str(repository.root),
            repository=str(repository.common),
            created_at=now,
            updated_at=now,
            planned=params.planned or plan is not None,
            session_id=params.session_id,
            base=base,
            checks=checks,
            checks_from_agent=role == "agent" and checks != config.checks,
            reviewer=options.reviewer,
            reviewer_chosen=options.reviewer_chosen,
            independent=options.independent,
            tolerate_failing=options.tolerate_failing,
            measure_proof=options.measure_proof,
            require=options.require,
            must_pass=list(options.must_pass),
            blind_tests=_chosen(params.blind_tests, config.blind_tests),
            keep_blind_tests=_chosen(params.keep_blind_tests, config.keep_blind_tests),
            hidden_check_count=len(params.hidden_checks),
            internal=Internal(
                reviewer_command=command.run if command else None,
                hidden_checks=params.hidden_checks,
                session_steps=config.max_steps,
                checks_are_chosen=params.checks is not None and role != "agent",
                setup=config.setup,
                link=config.link,
                commits_at_start=await moved_base.commits_since(repository, now),
                ignored=ignored if len(ignored) <= MAX_IGNORED else None,
            ),
            limits=Limits(
                revisions=config.max_revisions,
                replans=config.max_replans,
                task=budgets.overridden(config.task_budget(), params),
                day=config.day_budget(),
            ),
        )
        task.warnings = [
            f"Task {other.id} is at work in the same checkout: its changes will count here too."
            for other in self.tasks.unfinished()
            if task.session_id and other.session_id and other.cwd == task.cwd and not other.pause
        ]
        task.warnings += hidden_checks.warnings(params.hidden_checks, repository.root, env)
        commands: list[Command] = [partial(requirements.create, checklist=params.checklist)]
        if plan:
            commands.append(partial(requirements.submit_plan, plan=plan, review_id=review_id()))
        return NewTask(task, commands, repository, config, params.request_id)

    async def save(self, new: NewTask, role: Role, env: Env, *more: Command) -> TaskRecord:
        task, request_id = new.task, new.request_id
        records = [self.environments.record(task.id, env)]
        async with self._requests.of(request_id or task.id):
            if request_id:
                if receipt := await self.store.get("request", request_id, CreationReceipt):
                    return await self.tasks.get(receipt.task_id)
                records.append(Record("request", request_id, CreationReceipt(task_id=task.id)))
            self.environments.remember(task.id, env)
            try:
                return await self.tasks.create(task, [*new.commands, *more], role, records)
            except Refusal:
                self.environments.forget(task.id)
                raise

    async def _base_of(self, repository: Repository) -> Base:
        """Takes a snapshot. Uncommitted work is the person's, so it is part of the base."""
        try:
            tree = await self.snapshots.of(repository).take()
        except (GitError, OSError) as error:
            raise Refusal(
                "unavailable",
                f"Cannot take a snapshot of {repository.root} in {self.snapshots.folder}. "
                f"{str(error).rstrip('.')}. Mend that, then try again.",
            ) from error
        return Base(tree=tree, commit=await repository.head(), branch=await repository.branch())


def _chosen(requested: bool | None, configured: bool) -> bool:
    return configured if requested is None else requested


def plan_of(source: PlanSource) -> Plan | None:
    if source.plan and source.plan_file:
        raise Refusal("invalidParams", "Give `plan` or `planFile`, not both.")
    if source.plan_file:
        path = Path(source.plan_file)
        return plan_validation.validated(
            toml_files.parse(toml_files.read(path, "invalidPlan"), path, Plan, "invalidPlan")
        )
    return plan_validation.validated(source.plan) if source.plan else None
