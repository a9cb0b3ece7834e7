"""What a run does before any agent starts: find its first commit, set up, and try the checks."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from waypost_protocol.checks import Check
from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Task
from waypost_server.config.loader import ConfigLoader
from waypost_server.execution.conducted import committing, missing_files, preflight
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.landing.target_checks import commands_to_follow
from waypost_server.reviews import hidden_runs
from waypost_server.reviews.check_artifacts import changed_since
from waypost_server.reviews.check_results import CheckRun, cannot_start_message, describe_result
from waypost_server.reviews.check_runner import CheckRunner, WorkdirRunner
from waypost_server.reviews.stages.checks import agent_must_create
from waypost_server.tasks import hidden_checks, targets, worktree_setup
from waypost_server.tasks.commands import landings, runs
from waypost_server.tasks.commands.runs import run_of, tip_of
from waypost_server.tasks.lifecycle import Command, combination_of, is_approved
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import listed
from waypost_server.workspace.branch_ownership import is_foreign
from waypost_server.workspace.fast_forward import checkout_of
from waypost_server.workspace.processes import Processes
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.worktrees import OWN_ACTION


@dataclass(frozen=True)
class Preparation:
    run_log: RunLog
    tasks: Tasks
    processes: Processes
    workdirs: Workdirs
    checks: CheckRunner
    projects: ConfigLoader

    async def prepare(self) -> bool:
        """Prepares the run. Returns False if it has paused it, for ignored files or its message.

        Raises a Refusal if the work could not be checked here at all.
        """
        task = await self.run_log.task()
        run, fresh = run_of(task), not runs.has_begun(task)
        if fresh:
            await self._start_after_earlier_tasks(task)
        elif task.earlier_completions and run.tip and not self.workdirs.exists(task):
            await self._start_after_landing(task)
        task = await self.run_log.task()
        if run.setup and not self.workdirs.exists(task):
            await self.run_log.emit("setup", f"Setting up: `{run.setup}`")
        workdir = await self.workdirs.open(task)
        await preflight.require_agent(run, workdir.root, workdir.env, self.processes)
        if fresh and not await committing.try_message(self.run_log, task, workdir):
            return False
        if fresh and (is_approved(task) or not task.checks_from_agent):
            return await self._run_baseline(task, workdir)
        return True

    async def _start_after_landing(self, task: TaskRecord) -> None:
        """Has a task that is reopened after it has landed go on from its target as that is now."""
        repository, (tip, _) = await origin_of(task), tip_of(task)
        target = await targets.local_commit(repository, task.target or "")
        if combination_of(task) or not target or not task.branch:
            return
        if await checkout_of(repository, task.branch):
            return
        if await is_foreign(repository, task.branch, task.id):
            return
        head = await targets.local_commit(repository, task.branch)
        # A branch that was pushed may only move forward.
        squashed = {} if task.internal.pushed else task.internal.squashed
        for commit in {tip, head or tip}:
            if not await repository.is_ancestor(squashed.get(commit, commit), target):
                return
        if tip in squashed:
            await repository.git.run("update-ref", f"refs/waypost/{task.id}/commit-{tip[:7]}", tip)
        if head:
            move = ("update-ref", "-m", f"{OWN_ACTION}: go on from {task.target}")
            await repository.git.run(*move, f"refs/heads/{task.branch}", target, head)
        start = Base(tree=await repository.tree_of(target), commit=target, branch=task.branch)
        new_checks = await self._new_checks(task, repository, target)
        await self.run_log.apply(partial(landings.start_after_landing, tip=start), *new_checks)

    async def _new_checks(
        self, task: TaskRecord, repository: Repository, target: str
    ) -> list[Command]:
        """Returns what follows the checks of the target, which the work is about to start from."""
        with suppress(Refusal):  # the work can be done meanwhile, and its landing will say so
            return await commands_to_follow(task, self.projects, repository, target)
        return []

    async def _start_after_earlier_tasks(self, task: TaskRecord) -> None:
        """Moves the run to a commit that holds the work of all the tasks that it comes after.

        One that is to land starts from its target as that is now.
        """
        run = run_of(task)
        earlier = [await self.tasks.get(id) for id in run.after]
        tips = {
            other.run.tip.commit: other.branch
            for other in earlier
            if other.state == "complete" and other.repository == task.repository
            if other.run and other.run.tip and other.run.tip.commit
        }
        if not (tips or task.landing) or not run.tip or not run.tip.commit:
            return
        repository = await origin_of(task)
        target = await targets.local_commit(repository, task.target or "")
        latest = {target: task.target} if target else {await repository.resolve("HEAD"): "HEAD"}
        places = {run.tip.commit: None, **latest, **tips}
        if task.landing and target and await repository.is_ancestor(run.tip.commit, target):
            places = {**latest, **places}  # it will have to fit what has landed while it waited
        for commit, name in places.items():
            if all([await repository.is_ancestor(tip, commit) for tip in tips]):
                if commit == run.tip.commit:
                    return
                if why := await self.workdirs.unsaved(task):
                    raise Refusal("setup", f"{run.worktree} cannot be moved to {name}. {why}")
                await self.workdirs.close(task, delete_branch=True)
                tip = Base(tree=await repository.tree_of(commit), commit=commit, branch=task.branch)
                move = partial(runs.start_from, tip=tip, whose=name or "HEAD")
                new = await self._new_checks(task, repository, commit) if commit == target else []
                await self.run_log.apply(move, *new)
                return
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
            if hidden_checks.of(task):
                await self.run_log.emit("baseline", "Before any change, trying the hidden checks")
                if not await hidden_runs.try_on_base(runner, task, tree):
                    raise Refusal("setup", hidden_checks.cannot_start_message(task.id))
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
