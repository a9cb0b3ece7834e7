"""Where a run is heading: its first plan, and the look that it takes between steps."""

from dataclasses import dataclass
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.planning.replans import Replans, agent_route
from waypost_server.llm import ModelFault
from waypost_server.reviews.scheduler import Reviews
from waypost_server.tasks.commands import controls, invariants, requirements, runs, step_edits
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import Command, Draft
from waypost_server.tasks.registry import review_id


@dataclass(frozen=True)
class Direction:
    run_log: RunLog
    reviews: Reviews
    replans: Replans

    async def plan(self, task: Task) -> None:
        """The agent proposes. Its plan is reviewed and approved as any agent's is."""
        await self.run_log.emit("planning", "The agent is planning")
        remarks = task.objection.text if task.objection else ""
        try:
            suggestion = await self.replans.suggest(task, agent_route(task), remarks)
        except (ModelFault, Refusal) as fault:
            advice = f"`waypost resume {task.id}` asks again; `waypost task plan FILE` gives yours."
            await self.run_log.pause("stepFailed", f"There is no plan. {fault.message}", advice)
            return

        def submit(draft: Draft) -> None:
            now = draft.task
            if now.state == "planning" and now.requirements_version == task.requirements_version:
                requirements.submit_plan(draft, suggestion.plan, review_id())

        await self.run_log.tasks.change(task.id, submit, by="agent")

    async def check(self, task: Task) -> None:
        """Advice fails open: a check that breaks is reported, and the work goes on."""
        known = "; ".join(reversed(task.invariants)) or "none"
        why = f"a step was accepted and others are left. Invariants listed so far: {known}"
        review = await self.reviews.advise(task, "progress", why)
        if review.state != "done":
            summary = f"Going on without a direction check: {review.summary}"
            await self.run_log.change(partial(runs.steer, summary=summary))
            return
        noted: Command = partial(invariants.add, texts=review.invariants)
        finding = review.summary or ""
        if review.verdict == "pass":
            await self.run_log.change(noted, partial(runs.steer, summary=f"Proceed: {finding}"))
        elif review.verdict == "needsUser":
            advice = f'`waypost resume {task.id} --note "..."` goes on, with your answer.'
            await self.run_log.change(
                noted,
                partial(runs.steer, summary=f"Escalate: {finding}"),
                partial(controls.pause, reason="escalated", message=finding, next=advice),
            )
        else:
            await self._replan(task, noted, finding)

    async def _replan(self, task: Task, noted: Command, finding: str) -> None:
        steer = partial(runs.steer, summary=f"Replan: {finding}", replan=True)
        if (count := run_of(task).replans) >= task.limits.replans:
            message = f"After {count} replans, the direction is in doubt again. {finding}"
            advice = f"`waypost replan {task.id}` reconsiders; `waypost resume {task.id}` goes on."
            pause = partial(controls.pause, reason="stalled", message=message, next=advice)
            await self.run_log.change(noted, steer, pause)
            return
        steered = await self.run_log.change(noted, steer)
        if (
            steered
            and not steered.pause
            and (begun := await self.run_log.change(step_edits.begin_replan))
        ):
            await self.replans.carry_out(begun, finding, apply=True, escalate=True)
