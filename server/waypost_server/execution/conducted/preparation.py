"""What a run does before any agent starts: find its first commit, set up, and try the checks."""

import time
from dataclasses import dataclass
from functools import partial

from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Task
from waypost_server.execution.conducted import missing_files, preflight
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.reviews.check_artifacts import changed_since
from waypost_server.reviews.check_results import CheckRun, cannot_start_message, describe_result
from waypost_server.reviews.check_runner import CheckRunner, WorkdirRunner
from waypost_server.reviews.stages.checks import agent_must_create
from waypost_server.tasks import worktree_setup
from waypost_server.tasks.commands import runs
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import is_approved
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import listed
from waypost_server.workspace.processes import Processes


@dataclass(frozen=True)
class Preparation:
    run_log: RunLog
    tasks: Tasks
    processes: Processes
    workdirs: Workdirs
    checks: CheckRunner

    async def prepare(self) -> bool:
        """Prepares the run. Returns False if it has paused it for want of ignored files.

        Raises a Refusal if the work could not be checked here at all.
        """
        task = await self.run_log.task()
        run, fresh = run_of(task), not runs.has_begun(task)
        if fresh:
            task = await self._start_after_earlier_tasks(task)
        if run.setup and not self.workdirs.exists(task):
            await self.run_log.emit("setup", f"Setting up: `{run.setup}`")
        workdir = await self.workdirs.open(task)
        await preflight.require_agent(run, workdir.root, workdir.env, self.processes)
        if fresh and (is_approved(task) or not task.checks_from_agent):
            return await self._run_baseline(task, workdir)
        return True

    async def _start_after_earlier_tasks(self, task: Task) -> Task:
        """Moves the run to a commit that holds the work of all the tasks that it comes after."""
        run = run_of(task)
        earlier = [await self.tasks.get(id) for id in run.after]
        tips = {
            other.run.tip.commit: other.branch
            for other in earlier
            if other.state == "complete" and other.repository == task.repository
            if other.run and other.run.tip and other.run.tip.commit
        }
        if not tips or not run.tip or not run.tip.commit:
            return task
        repository = await origin_of(task)
        places = {run.tip.commit: None, await repository.resolve("HEAD"): "HEAD", **tips}
        for commit, name in places.items():
            if all([await repository.is_ancestor(tip, commit) for tip in tips]):
                if commit == run.tip.commit:
                    return task
                if why := await self.workdirs.unsaved(task):
                    raise Refusal("setup", f"{run.worktree} cannot be moved to {name}. {why}")
                await self.workdirs.close(task, delete_branch=True)
                tip = Base(tree=await repository.tree_of(commit), commit=commit, branch=task.branch)
                move = partial(runs.start_from, tip=tip, whose=name or "HEAD")
                return await self.run_log.apply(move)
        raise Refusal(
            "setup",
            f"It builds on {' and '.join(map(str, tips.values()))}, and no commit holds them all. "
            "Merge them in your checkout first.",
        )

    async def _run_baseline(self, task: Task, workdir: Workdir) -> bool:
        """Runs the checks before any change, so that reviews have their results on the base."""
        runner = self.checks.for_workdir(workdir)
        checks = [check for check in task.checks if check.stage == "node" and not check.paths]
        async with runner.lock:
            tree, began = await workdir.snapshot(), time.time()
            for at, check in enumerate(checks):
                if await runner.reusable_pass(check, tree):
                    continue
                result = await self._run_check(runner, check, tree)
                if result.status not in ("passed", "timedOut") and await self._lacks_ignored_files(
                    task, runner, tree, checks[:at], result
                ):
                    return False
                expected = agent_must_create(task, check, result.excerpt or "")
                if result.status == "cannotStart" and not expected:
                    raise Refusal("setup", cannot_start_message(result))
            await worktree_setup.note_baseline(workdir, began, tree)
        return True

    async def _run_check(self, runner: WorkdirRunner, check: Check, tree: str) -> CheckRun:
        workdir = runner.workdir
        await self.run_log.emit("baseline", f"Before any change, running `{check.run}`")
        result = await runner.run_in_place(check)
        summary = f"Before any change, `{check.run}` {describe_result(result)}"
        if not (moved := await changed_since(runner, tree, check)):
            await runner.cache_result(result, tree)
        elif workdir.worktree:
            ref = await workdir.worktree.keep(await workdir.snapshot(fresh=True), "baseline")
            await workdir.reset(tree)
            summary += f". {listed(moved)} changed meanwhile: undone, and kept as {ref}"
        await self.run_log.emit("baselined", summary)
        return result

    async def _lacks_ignored_files(
        self, task: Task, runner: WorkdirRunner, tree: str, earlier: list[Check], red: CheckRun
    ) -> bool:
        """Pauses the task if the check needs some, unless the person has chosen to go on."""
        assert isinstance(task, TaskRecord)
        provided = runner.workdir.provisions.digest()
        if task.internal.missing_files == provided:
            return False
        if not (paths := await missing_files.candidates(runner, red)):
            return False
        await self.run_log.emit("baseline", "Trying it with your ignored files, in a copy")
        if message := await missing_files.explain(runner, tree, earlier, red, paths):
            stop = partial(runs.stop_for_missing_files, message=message, provided=provided)
            await self.run_log.change(stop)
        return bool(message)
