"""Runs the planner: for a task's first plan, for its pending steps, or for a draft."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from waypost_protocol.base import Usage
from waypost_protocol.budgets import Spent
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.conduct import DraftParams, PlanDraft
from waypost_protocol.plans import Plan
from waypost_protocol.tasks import Replan, Task
from waypost_server.background_jobs import JobGroup
from waypost_server.config.loader import ConfigLoader
from waypost_server.execution.planning.planner import Planner, Suggestion
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.llm import ModelFault
from waypost_server.reviews.faults import INTERNAL
from waypost_server.store import Record, Store
from waypost_server.tasks import budgets, plan_changes
from waypost_server.tasks.commands import controls, requirements, step_edits, verdicts
from waypost_server.tasks.environments import Env, Environments
from waypost_server.tasks.lifecycle import Draft, is_conducted
from waypost_server.tasks.registry import Tasks, review_id, short_id
from waypost_server.tasks.review_options import (
    ReviewerCommand,
    chosen_reviewer,
    command_of,
    usable_reviewer,
)
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace import caller
from waypost_server.workspace.repository import Repository

log = logging.getLogger(__name__)

KIND = "draft"


@dataclass(frozen=True)
class PlanJobs:
    store: Store
    projects: ConfigLoader
    environments: Environments
    tasks: Tasks
    updates: TaskUpdates
    workdirs: Workdirs
    planner: Planner
    jobs: JobGroup

    async def first_plan(self, task: Task) -> None:
        """Has the task's agent propose a plan, which is reviewed and approved as any agent's is."""

        def submit(draft: Draft, plan: Plan) -> None:
            now = draft.task
            if now.state == "planning" and now.requirements_version == task.requirements_version:
                requirements.submit_plan(draft, plan, review_id())

        remarks = task.objection.text if task.objection else ""
        async with self._charging(task) as used:
            try:
                suggestion = await self._suggest(task, _agent_as_model(task), remarks, used)
            except (ModelFault, Refusal) as fault:
                advice = f"`waypost resume {task.id}` asks again; "
                advice += "`waypost task plan FILE` gives yours."
                message = f"There is no plan. {fault.message}"
                pause = partial(controls.pause, reason="stepFailed", message=message, next=advice)
                await self.updates.apply(task.id, pause)
            else:
                await self.updates.apply(task.id, partial(submit, plan=suggestion.plan), by="agent")

    async def request(
        self, task: Task, note: str | None, preview: bool, env: Env, revision: int | None
    ) -> Task:
        if not task.reviewer and not task.run:
            raise Refusal("setup", f"Task {task.id} has no reviewer and no agent to ask.")
        if not is_conducted(task):
            await self.environments.renew(task.id, env)
        task = await self.updates.apply(
            task.id, step_edits.begin_replan, by="human", revision=revision
        )
        remarks = f"The user asks for it. {note or ''}"
        self.jobs.start(task.id, self.replan(task, remarks, apply=not preview))
        return task

    async def replan(
        self, task: Task, remarks: str, *, apply: bool, escalate: bool = False
    ) -> None:
        """Replans a task that is marked as replanning. However this ends, that mark goes."""
        replan = Replan(state="fault", summary="It was stopped.")

        def conclude(draft: Draft) -> None:
            step_edits.end_replan(draft, replan, apply)
            if escalate and (kept := draft.task.replan) and kept.state == "proposed":
                controls.pause(
                    draft,
                    "escalated",
                    f"A replan needs your word. {' '.join(kept.needs_person[:5])}",
                    f"`waypost resume {task.id}` goes on with the plan as it was.",
                )

        try:
            async with self._charging(task) as used:
                model = task.reviewer or _agent_as_model(task)
                suggestion = await self._suggest(task, model, remarks, used)
            replan = _proposal(task, suggestion)
        except (ModelFault, Refusal) as fault:
            replan.summary = fault.message
        except Exception:
            log.exception("The replan of task %s failed", task.id)
            replan.summary = f"{INTERNAL}. See the daemon's log."
        finally:
            await self.updates.apply(task.id, conclude)

    @asynccontextmanager
    async def _charging(self, task: Task) -> AsyncIterator[list[Usage]]:
        """Charges the usage at the end, so that a budget pause cannot lose what was paid for."""
        used: list[Usage] = []
        try:
            yield used
        finally:
            await self.updates.apply(task.id, *(partial(verdicts.spend, usage=u) for u in used))

    async def _suggest(
        self, task: Task, model: str | None, remarks: str, used: list[Usage]
    ) -> Suggestion:
        """Asks `model`, or else the task's agent command."""
        with caller.acting_for(await self.environments.of(task.id)):
            return await self._planner(command_of(task)).suggest(
                await self.workdirs.open(task),
                task.objective,
                task,
                model=model,
                command=task.run.agent_command if task.run else None,
                on_usage=used.append,
                remarks=remarks,
            )

    def _planner(self, command: ReviewerCommand | None) -> Planner:
        return replace(self.planner, reviewers=self.planner.reviewers.with_command(command))

    async def draft(self, params: DraftParams, env: Env) -> PlanDraft:
        if params.agent and params.agent_command:
            raise Refusal("invalidParams", "Give an agent or an agent command, not both.")
        repository = await Repository.find(Path(params.cwd))
        config = await self.projects.config(repository)
        name, command = params.agent, params.agent_command
        if not name and not command:
            name = config.agent and ":".join(filter(None, (config.agent, config.model)))
            command = config.agent_command
        model, planner = usable_reviewer(name, config, env), self.planner
        if not name and not command:
            model, reviews = chosen_reviewer(config, env, config)
            planner = self._planner(ReviewerCommand(reviews) if reviews else None)
        if not model and not command:
            raise Refusal("setup", "There is no agent to ask. Name one with --agent.")
        workdir = await self.workdirs.checkout(repository, env, config.link)
        draft = PlanDraft(id=f"d-{short_id(7)}")
        begun = draft.model_copy()
        stored = self.store.commit(records=[Record(KIND, draft.id, draft)])
        writing = self._write(draft, params.objective, workdir, planner, model, command)
        self.jobs.start(draft.id, writing)
        await stored
        return begun

    async def wait_for_draft(self, id: str, wait_seconds: float) -> PlanDraft:
        await self.jobs.wait(id, wait_seconds)
        running = self.jobs.get(id)
        if not (draft := await self.store.get(KIND, id, PlanDraft)):
            raise Refusal("notFound", f"There is no draft {id!r}.")
        if draft.state == "running" and not running:
            draft.state, draft.summary = "fault", "The daemon stopped first. Ask again."
        return draft

    async def _write(
        self,
        draft: PlanDraft,
        objective: str,
        workdir: Workdir,
        planner: Planner,
        model: str | None,
        command: str | None,
    ) -> None:
        spent = Spent()

        def on_usage(usage: Usage) -> None:
            draft.usage = draft.usage + usage if draft.usage else usage
            budgets.add_usage(spent, usage)

        try:
            suggestion = await planner.suggest(
                workdir, objective, None, model=model, command=command, on_usage=on_usage
            )
            draft.state, draft.summary = "done", suggestion.summary
            draft.plan = Plan(steps=list(plan_changes.as_steps(suggestion.plan)))
            draft.text = plan_changes.as_text(suggestion.plan)
        except (ModelFault, Refusal) as fault:
            draft.state, draft.summary = "fault", fault.message
        except Exception:
            log.exception("Draft %s failed", draft.id)
            draft.state, draft.summary = "fault", f"{INTERNAL}. See the daemon's log."
        day = self.tasks.count(Spent(), spent)
        await self.store.commit(records=[Record(KIND, draft.id, draft), *day])


def _agent_as_model(task: Task) -> str | None:
    """Returns the task's agent CLI, named as a reviewer is, which makes it read-only."""
    run = task.run
    return ":".join(filter(None, (run.agent, run.model))) if run and run.agent else None


def _proposal(task: Task, suggestion: Suggestion) -> Replan:
    old, open = plan_changes.plan_in(task), [node.id for node in plan_changes.pending(task)]
    needs_person = plan_changes.changes_needing_person(task, suggestion.plan)
    return Replan(
        state="proposed",
        summary=suggestion.summary,
        diff=plan_changes.difference(old, suggestion.plan, open),
        needs_person=needs_person,
        steps=suggestion.edits,
        replaces=open,
        basis=plan_changes.digest(old),
    )
