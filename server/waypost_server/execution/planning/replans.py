"""Reconsidering a task's pending steps, and drafting steps for which there is no task yet."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from waypost_protocol.base import Usage
from waypost_protocol.budgets import Spent
from waypost_protocol.errors import Refusal
from waypost_protocol.methods.conduct import DraftParams, PlanDraft
from waypost_protocol.plans import Plan
from waypost_protocol.tasks import Replan, Task
from waypost_server.execution.planning.planner import Planner, Suggestion
from waypost_server.llm import ModelFault
from waypost_server.store import Record
from waypost_server.tasks import budgets, plan_changes
from waypost_server.tasks.commands import controls, step_edits, verdicts
from waypost_server.tasks.environments import Env
from waypost_server.tasks.factory import TaskFactory
from waypost_server.tasks.lifecycle import Draft, is_conducted
from waypost_server.tasks.registry import short_id
from waypost_server.tasks.review_options import usable_reviewer
from waypost_server.tasks.workdirs import Workdir, Workdirs
from waypost_server.workspace.repository import Repository

log = logging.getLogger(__name__)

KIND = "draft"
INTERNAL = "An internal fault. See the daemon's log."


@dataclass(frozen=True)
class Replans:
    factory: TaskFactory
    workdirs: Workdirs
    planner: Planner
    _jobs: dict[str, asyncio.Task[None]] = field(default_factory=dict)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    async def close(self) -> None:
        for job in (jobs := list(self._jobs.values())):
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)

    async def request(
        self, task: Task, note: str | None, preview: bool, env: Env, revision: int | None
    ) -> Task:
        if not task.reviewer and not task.run:
            raise Refusal("setup", f"Task {task.id} has no reviewer and no agent to ask.")
        if not is_conducted(task):
            await self.factory.environments.renew(task.id, env)
        tasks = self.factory.tasks
        task = await tasks.change(task.id, step_edits.begin_replan, by="human", revision=revision)
        remarks = f"The user asks for it. {note or ''}"
        self._launch(short_id(9), self.carry_out(task, remarks, apply=not preview))
        return task

    async def carry_out(
        self, task: Task, remarks: str, *, apply: bool, escalate: bool = False
    ) -> None:
        """For a task that is marked as replanning. However this ends, that mark goes."""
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
            suggestion = await self.suggest(task, task.reviewer or agent_route(task), remarks)
            replan = _proposal(task, suggestion)
        except (ModelFault, Refusal) as fault:
            replan.summary = fault.message
        except Exception:
            log.exception("The replan of task %s failed", task.id)
            replan.summary = INTERNAL
        finally:
            await self.factory.tasks.change(task.id, conclude)

    async def suggest(self, task: Task, model: str | None, remarks: str) -> Suggestion:
        """With no `model`, the task's agent command is asked. The task pays either way."""
        used: list[Usage] = []
        try:
            return await self.planner.suggest(
                await self.workdirs.open(task),
                task.objective,
                task,
                model=model,
                command=task.run.agent_command if task.run else None,
                on_usage=used.append,
                remarks=remarks,
            )
        finally:
            spending = (partial(verdicts.spend, usage=usage) for usage in used)
            await self.factory.tasks.change(task.id, *spending)

    async def draft(self, params: DraftParams, env: Env) -> PlanDraft:
        if params.agent and params.agent_command:
            raise Refusal("invalidParams", "Give an agent or an agent command, not both.")
        repository = await Repository.find(Path(params.cwd))
        config = await self.factory.projects.config(repository)
        name, command = params.agent, params.agent_command
        if not name and not command:
            usual = config.agent and ":".join(filter(None, (config.agent, config.model)))
            command = config.agent_command
            name = usual or (None if command else config.reviewer)
        if not (model := usable_reviewer(name, config, env)) and not command:
            raise Refusal("setup", "There is no agent to ask. Name one with --agent.")
        workdir = await self.workdirs.checkout(repository, env, config.link)
        draft = PlanDraft(id=f"d-{short_id(7)}")
        begun = draft.model_copy()
        stored = self.factory.store.commit(records=[Record(KIND, draft.id, draft)])
        self._launch(draft.id, self._write(draft, params.objective, workdir, model, command))
        await stored
        return begun

    async def drafted(self, id: str, wait_seconds: float) -> PlanDraft:
        if job := self._jobs.get(id):
            await asyncio.wait([job], timeout=wait_seconds)
        running = id in self._jobs
        if not (draft := await self.factory.store.get(KIND, id, PlanDraft)):
            raise Refusal("notFound", f"There is no draft {id!r}.")
        if draft.state == "running" and not running:
            draft.state, draft.summary = "fault", "The daemon stopped first. Ask again."
        return draft

    async def _write(
        self,
        draft: PlanDraft,
        objective: str,
        workdir: Workdir,
        model: str | None,
        command: str | None,
    ) -> None:
        spent = Spent()

        def on_usage(usage: Usage) -> None:
            draft.usage = draft.usage + usage if draft.usage else usage
            budgets.count(spent, usage)

        try:
            suggestion = await self.planner.suggest(
                workdir, objective, None, model=model, command=command, on_usage=on_usage
            )
            draft.state, draft.summary = "done", suggestion.summary
            draft.plan = Plan(steps=list(plan_changes.as_steps(suggestion.plan)))
            draft.text = plan_changes.as_text(suggestion.plan)
        except (ModelFault, Refusal) as fault:
            draft.state, draft.summary = "fault", fault.message
        except Exception:
            log.exception("Draft %s failed", draft.id)
            draft.state, draft.summary = "fault", INTERNAL
        day = self.factory.tasks.count(Spent(), spent)
        await self.factory.store.commit(records=[Record(KIND, draft.id, draft), *day])

    def _launch(self, id: str, work: Coroutine[Any, Any, None]) -> None:
        def finished(job: asyncio.Task[None]) -> None:
            del self._jobs[id]
            if not job.cancelled() and (error := job.exception()):
                log.error("A plan could not be recorded", exc_info=error)

        self._jobs[id] = asyncio.create_task(work)
        self._jobs[id].add_done_callback(finished)


def agent_route(task: Task) -> str | None:
    """The task's agent CLI, named as a reviewer is, which makes it read-only."""
    run = task.run
    return ":".join(filter(None, (run.agent, run.model))) if run and run.agent else None


def _proposal(task: Task, suggestion: Suggestion) -> Replan:
    old, open = plan_changes.plan_in(task), [node.id for node in plan_changes.pending(task)]
    needs_person = plan_changes.beyond_authority(task, suggestion.plan)
    return Replan(
        state="proposed",
        summary=suggestion.summary,
        diff=plan_changes.difference(old, suggestion.plan, open),
        needs_person=needs_person,
        steps=suggestion.edits,
        replaces=open,
        basis=plan_changes.digest(old),
    )
