"""One attempt of an agent at one step, and what its ending means."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from waypost_protocol.tasks import Node, Task
from waypost_server.agents import usage_limits
from waypost_server.agents.agent import ERROR_LIMIT, Agent, AgentRun
from waypost_server.execution import step_prompt
from waypost_server.execution.conducted import code_context
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.conducted.task_branch import TaskBranch
from waypost_server.execution.conducted.transcript import Transcript
from waypost_server.redaction import Redactor
from waypost_server.tasks import budgets
from waypost_server.tasks.commands import controls, runs, verdicts
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import Command
from waypost_server.tasks.registry import review_id
from waypost_server.tasks.workdirs import Workdir
from waypost_server.text import one_line
from waypost_server.workspace.processes import Processes


@dataclass(frozen=True)
class Attempts:
    run_log: RunLog
    branch: TaskBranch
    agent: Agent
    processes: Processes

    async def carry_out(self, task: Task, node: Node) -> None:
        workdir = await self.branch.workdir(task, node.lane)
        before = await workdir.snapshot()
        done = await self._dispatch(
            task, node, workdir, await prompt_for(task, node, workdir, before)
        )
        commands: list[Command] = [partial(verdicts.spend, usage=done.usage)]
        try:
            # The agent may have done anything to its worktree, up to deleting it.
            workdir, spoilt = await self.branch.take_back(task, node.lane)
        except BaseException:
            await self.run_log.change(*commands)
            raise
        failure = done.failure
        if (
            not failure
            and usage_limits.is_notice(done.report)
            and await workdir.snapshot() == before
        ):
            failure = one_line(done.report, ERROR_LIMIT)  # some agents exit with 0 all the same
        if spoilt and not failure:
            fail = partial(runs.fail_attempt, node_id=node.id, attempt=node.attempt, failure=spoilt)
            await self.run_log.change(*commands, fail)
        elif not failure:
            hand_in = partial(
                runs.hand_in,
                node_id=node.id,
                attempt=node.attempt,
                review_id=review_id(),
                report=done.report or None,
            )
            await self.run_log.change(*commands, hand_in)
        elif (now := await self.run_log.change(*commands)) and runs.is_running(
            now, node.id, node.attempt
        ):
            unchanged = await workdir.snapshot() == before
            await self.run_log.change(*self._after_failure(now, node, failure, unchanged, workdir))

    def _after_failure(
        self, task: Task, node: Node, failure: str, unchanged: bool, workdir: Workdir
    ) -> list[Command]:
        now, today = datetime.now(UTC), self.run_log.tasks.today()
        suspend = partial(runs.suspend, node_id=node.id, attempt=node.attempt)
        if halt := budgets.exhausted(task, today, now):
            return [partial(suspend, why=halt.message)]
        until = usage_limits.end_of(failure, now, workdir.env.get("TZ"))
        if until and run_of(task).waits < usage_limits.MOST_WAITS:
            return [partial(suspend, why=failure), partial(runs.wait, until=until)]
        if until or usage_limits.is_reached(failure):
            advice = f"`waypost resume {task.id}` continues it, once the provider allows."
            pause = partial(controls.pause, reason="budget", message=failure, next=advice)
            return [partial(suspend, why=failure), pause]
        if unchanged:
            # Not logged in, a wrong flag: another attempt would end the same way.
            advice = f"Mend that, then `waypost resume {task.id}`."
            pause = partial(controls.pause, reason="stepFailed", message=failure, next=advice)
            return [partial(suspend, why=failure), pause]
        return [partial(runs.fail_attempt, node_id=node.id, attempt=node.attempt, failure=failure)]

    async def _dispatch(self, task: Task, node: Node, workdir: Workdir, prompt: str) -> AgentRun:
        today, timeout = self.run_log.tasks.today(), run_of(task).agent_timeout
        if (left := budgets.seconds_left(task, today, datetime.now(UTC))) is not None:
            timeout = min(timeout, max(left, 0))
        names = {
            "WAYPOST_TASK": task.id,
            "WAYPOST_NODE": node.id,
            "WAYPOST_ATTEMPT": str(node.attempt),
        }
        async with Transcript(
            self.run_log, node, workdir.env, run_of(task).parallel > 1
        ) as transcript:
            return await self.agent.work(
                prompt,
                cwd=workdir.root,
                env={**workdir.env, **names},
                timeout=timeout,
                processes=self.processes,
                on_activity=transcript.note,
                on_output=transcript.write,
                max_cost=budgets.cost_left(task, today),
            )


async def prompt_for(task: Task, node: Node, workdir: Workdir, tree: str) -> str:
    diff, files = await code_context.gather(task, node, workdir, tree)
    return Redactor(workdir.env).keys(
        step_prompt.prompt(task, node, diff, files, tree != node.base)
    )
