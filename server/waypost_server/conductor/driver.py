"""One task's run. Each pass of the loop reads the task and does the one thing that is due.

Nothing is kept between passes that is not in the task, so a run resumes from any point. An attempt
is on record before its agent starts, and so is never dispatched twice.
"""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from waypost_protocol.errors import Refusal
from waypost_protocol.events import Event
from waypost_protocol.tasks import Base, Node, PauseReason, Run, Task
from waypost_server.conductor import packet, preflight
from waypost_server.conductor.agents import Agent, AgentRun
from waypost_server.reviews.checks import Checks
from waypost_server.reviews.gates import cannot_start, is_the_agents_to_write, outcome
from waypost_server.store import Store
from waypost_server.tasks import controls, graph, runs, verdicts, work
from waypost_server.tasks.lifecycle import Command, awaits_commit, node_named, subject
from waypost_server.tasks.registry import Tasks, review_id
from waypost_server.tasks.sites import Site, Sites
from waypost_server.workspace.processes import Processes

MOST_ACTIVITY_LINES = 1000


@dataclass(frozen=True)
class Driver:
    task_id: str
    agent: Agent
    store: Store
    tasks: Tasks
    sites: Sites
    checks: Checks
    processes: Processes

    async def prepare(self) -> None:
        """Raises a Refusal if the work could not be checked here."""
        task = await self.tasks.get(self.task_id)
        run = _run_of(task)
        if run.setup and not _has_begun(task):
            await self._tell("run/setup", f"Setting up: `{run.setup}`")
        site = await self.sites.open(task)
        await preflight.require_agent(run, site.root, site.env, self.processes)
        if not _has_begun(task):
            await self._baseline(task, site)

    async def advance(self) -> bool:
        """Do what is due. False when nothing is."""
        task = await self.tasks.until(self.task_id, lambda task: task.state != "reviewing")
        if task.state == "complete":
            await self._tidy(task)
        elif task.state == "paused" and (failed := _given_up(task)):
            await self._shelve(task, failed)
        if task.state != "active":
            return False
        if awaits_commit(task):
            await self._commit(task)
        elif ready := graph.ready(task.nodes):
            await self._attempt(task, ready[0])
        elif task.objection and task.objection.tree:
            await self._change(runs.finish)
        else:
            await self._change(partial(work.request_completion, review_id=review_id()))
        return True

    async def _baseline(self, task: Task, site: Site) -> None:
        async with self.checks.turn(site):
            tree = await site.snapshot()
            for check in task.checks:
                if check.stage == "completion" or check.paths:
                    continue
                await self._tell("run/baseline", f"Before any change, running `{check.run}`")
                result = await self.checks.run(check, site.root, site.env)
                expected = is_the_agents_to_write(task, check, result.excerpt or "")
                if result.status == "cannotStart" and not expected:
                    raise Refusal("setup", cannot_start(result))
                changes = await site.snapshots.changes(tree, await site.snapshot())
                await site.add_leftovers(c.path for c in changes if c.status == "added")
                if all(change.status == "added" for change in changes):
                    await self.checks.memorise(site, result, tree)
                elif site.worktree:
                    await site.reset(tree)
                await self._tell(
                    "run/baselined", f"Before any change, `{check.run}` {outcome(result)}"
                )

    async def _attempt(self, task: Task, node: Node) -> None:
        run = _run_of(task)
        if run.steps >= run.max_steps:
            await self._pause(
                "budget",
                f"The limit of {run.max_steps} step{'s' * (run.max_steps != 1)} is reached.",
                f"`waypost resume {task.id} --max-steps N` raises it.",
            )
            return
        site = await self.sites.open(task)
        await self._reclaim(task, site)
        before = await site.snapshot()
        if not (started := await self._change(partial(work.start, node_id=node.id))):
            return
        node = node_named(started, node.id)
        done = await self._dispatch(started, node, site)
        await self._reclaim(task, site)
        await self.tasks.change(task.id, partial(verdicts.spend, usage=done.usage))
        this: dict[str, Any] = {"node_id": node.id, "attempt": node.attempt}
        if not done.failure:
            report = done.report or None
            await self._change(partial(work.submit, review_id=review_id(), report=report, **this))
        elif await site.snapshot() == before:
            # Not logged in, out of credit, a wrong flag: another attempt would end the same way.
            advice = f"Mend that, then `waypost resume {task.id}`."
            await self._pause("stepFailed", done.failure, advice)
        else:
            await self._change(partial(runs.fail_attempt, failure=done.failure, **this))

    async def _dispatch(self, task: Task, node: Node, site: Site) -> AgentRun:
        writes: list[asyncio.Future[None]] = []

        def on_activity(line: str) -> None:
            if len(writes) < MOST_ACTIVITY_LINES:
                writes.append(self._tell("agent/activity", line))

        names = {"TASK": task.id, "NODE": node.id, "ATTEMPT": str(node.attempt)}
        try:
            return await self.agent.work(
                packet.prompt(task, node),
                cwd=site.root,
                env={**site.env, **{f"WAYPOST_{name}": value for name, value in names.items()}},
                timeout=_run_of(task).agent_timeout,
                processes=self.processes,
                on_activity=on_activity,
            )
        finally:
            await asyncio.gather(*writes, return_exceptions=True)

    async def _commit(self, task: Task) -> None:
        site, parent, tree = await self.sites.open(task), _tip_of(task), task.accepted_tree
        assert site.worktree
        assert tree
        try:
            commit = await site.worktree.commit(tree, parent, packet.commit_message(task), site.env)
        except Refusal as refusal:
            advice = (
                f"`waypost resume {task.id}` tries the commit again; "
                f'`waypost task rework "..." --task {task.id}` first sends the work back.'
            )
            await self._pause("stepFailed", refusal.message, advice)
            return
        if await site.snapshot() != tree:
            # A person accepted an attempt that had been set aside, or that has changed since.
            await self._keep(task, site, f"before-{commit[:7]}", commit, unless=_run_of(task).tip)
            await site.reset(tree)
        tip = Base(tree=tree, commit=commit, branch=task.branch)
        await self.tasks.change(task.id, partial(runs.commit, tip=tip))

    async def _shelve(self, task: Task, node: Node) -> None:
        site, tip = await self.sites.open(task), _run_of(task).tip
        name = f"attempt-{task.nodes.index(node) + 1}.{node.attempt}"
        if tip and (ref := await self._keep(task, site, name, _tip_of(task), unless=tip)):
            await self.tasks.change(task.id, partial(runs.shelve, ref=ref))
            await site.reset(tip.tree)

    async def _keep(
        self, task: Task, site: Site, name: str, parent: str, unless: Base | None
    ) -> str | None:
        """Save the worktree's files under a ref, before anything resets them."""
        tree = await site.snapshot()
        if not site.worktree or (unless and tree == unless.tree):
            return None
        ref = f"refs/waypost/{task.id}/{name}"
        await site.worktree.save(tree, parent, ref, f"Work on task {task.id} that was not accepted")
        return ref

    async def _reclaim(self, task: Task, site: Site) -> None:
        """Commits that Waypost did not make leave the branch. Their changes stay, for review."""
        if not site.worktree:
            return
        repository = site.snapshots.repository
        head = await repository.head()
        if head and head != _tip_of(task):
            await repository.git.run(
                "update-ref", f"refs/waypost/{task.id}/commit-{head[:7]}", head
            )
        await site.worktree.reclaim(_tip_of(task))

    async def _tidy(self, task: Task) -> None:
        """With its worktree gone, the branch can be checked out anywhere."""
        if tip := _run_of(task).tip:
            site = await self.sites.open(task)
            if await site.snapshot() == tip.tree:
                await self.sites.close(task, delete_branch=False)

    async def _change(self, command: Command) -> Task | None:
        """None if a person changed the task meanwhile, which the next pass will see."""
        try:
            return await self.tasks.change(self.task_id, command)
        except Refusal as refusal:
            if refusal.reason not in ("stale", "invalidState", "notFound"):
                raise
            await self._tell("run/superseded", refusal.message)
            return None

    async def _pause(self, reason: PauseReason, message: str, advice: str) -> None:
        await self._change(partial(controls.pause, reason=reason, message=message, next=advice))

    def _tell(self, kind: str, summary: str) -> asyncio.Future[None]:
        now = datetime.now(UTC)
        event = Event(subject=subject(self.task_id), kind=kind, summary=summary, at=now)
        return self.store.commit([event])


def _run_of(task: Task) -> Run:
    assert task.run
    return task.run


def _tip_of(task: Task) -> str:
    tip = _run_of(task).tip
    return (tip and tip.commit) or ""


def _has_begun(task: Task) -> bool:
    return any(node.base or node.attempt > 1 for node in task.nodes)


def _given_up(task: Task) -> Node | None:
    return next((node for node in task.nodes if node.revisions > task.limits.revisions), None)
