"""One attempt of an agent at one step, and what its ending means."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from waypost_protocol.tasks import Node, Task
from waypost_server.conductor import packet, usage_limits
from waypost_server.conductor.agents import ERROR_LIMIT, Agent, AgentRun, one_line
from waypost_server.conductor.branch import Branch
from waypost_server.conductor.logbook import Logbook
from waypost_server.conductor.transcript import Transcript
from waypost_server.tasks import budgets, controls, runs, verdicts
from waypost_server.tasks.lifecycle import Command
from waypost_server.tasks.registry import review_id
from waypost_server.tasks.runs import run_of
from waypost_server.tasks.sites import Site
from waypost_server.workspace.processes import Processes


@dataclass(frozen=True)
class Attempts:
    book: Logbook
    branch: Branch
    agent: Agent
    processes: Processes

    async def carry_out(self, task: Task, node: Node) -> None:
        site = await self.branch.site(task, node.lane)
        before = await site.snapshot()
        done = await self._dispatch(task, node, site, await packet.gather(task, node, site, before))
        commands: list[Command] = [partial(verdicts.spend, usage=done.usage)]
        try:
            # The agent may have done anything to its worktree, up to deleting it.
            site, spoilt = await self.branch.take_back(task, node.lane)
        except BaseException:
            await self.book.change(*commands)
            raise
        failure = done.failure
        if not failure and usage_limits.is_notice(done.report) and await site.snapshot() == before:
            failure = one_line(done.report, ERROR_LIMIT)  # some agents exit with 0 all the same
        if spoilt and not failure:
            fail = partial(runs.fail_attempt, node_id=node.id, attempt=node.attempt, failure=spoilt)
            await self.book.change(*commands, fail)
        elif not failure:
            hand_in = partial(
                runs.hand_in,
                node_id=node.id,
                attempt=node.attempt,
                review_id=review_id(),
                report=done.report or None,
            )
            await self.book.change(*commands, hand_in)
        elif (now := await self.book.change(*commands)) and runs.is_running(
            now, node.id, node.attempt
        ):
            unchanged = await site.snapshot() == before
            await self.book.change(*self._after_failure(now, node, failure, unchanged, site))

    def _after_failure(
        self, task: Task, node: Node, failure: str, unchanged: bool, site: Site
    ) -> list[Command]:
        now, today = datetime.now(UTC), self.book.tasks.today()
        suspend = partial(runs.suspend, node_id=node.id, attempt=node.attempt)
        if halt := budgets.exhausted(task, today, now):
            return [partial(suspend, why=halt.message)]
        until = usage_limits.end_of(failure, now, site.env.get("TZ"))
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

    async def _dispatch(self, task: Task, node: Node, site: Site, prompt: str) -> AgentRun:
        today, timeout = self.book.tasks.today(), run_of(task).agent_timeout
        if (left := budgets.seconds_left(task, today, datetime.now(UTC))) is not None:
            timeout = min(timeout, max(left, 0))
        names = {
            "WAYPOST_TASK": task.id,
            "WAYPOST_NODE": node.id,
            "WAYPOST_ATTEMPT": str(node.attempt),
        }
        async with Transcript(self.book, node, site.env, run_of(task).parallel > 1) as transcript:
            return await self.agent.work(
                prompt,
                cwd=site.root,
                env={**site.env, **names},
                timeout=timeout,
                processes=self.processes,
                on_activity=transcript.note,
                on_output=transcript.write,
                max_cost=budgets.cost_left(task, today),
            )
