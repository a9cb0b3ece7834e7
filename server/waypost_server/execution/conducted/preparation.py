"""What a run does before any agent starts: find its first commit, set up, and try the checks."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from waypost_protocol.checks import CheckResult
from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Task
from waypost_server.execution.conducted import preflight
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.reviews.check_artifacts import changed_since
from waypost_server.reviews.check_results import cannot_start_message, describe_result
from waypost_server.reviews.check_runner import CheckRunner
from waypost_server.reviews.stages.checks import agent_must_create
from waypost_server.tasks.commands import controls, runs
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import is_approved
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdirs import Workdir, Workdirs
from waypost_server.text import listed
from waypost_server.workspace import submodules
from waypost_server.workspace.processes import Processes
from waypost_server.workspace.repository import Repository

SUBMODULE_ADVICE = f'Put `setup = "{submodules.SETUP}"` in .waypost.toml, and `waypost trust` it.'


@dataclass(frozen=True)
class Preparation:
    run_log: RunLog
    tasks: Tasks
    processes: Processes
    workdirs: Workdirs
    checks: CheckRunner

    async def prepare(self) -> None:
        """Prepares the run, or raises a Refusal if the work could not be checked here."""
        task = await self.run_log.task()
        run, fresh = run_of(task), not runs.has_begun(task)
        if fresh:
            task = await self._start_after_earlier_tasks(task)
        if run.setup and not self.workdirs.exists(task):
            await self.run_log.emit("setup", f"Setting up: `{run.setup}`")
        workdir = await self.workdirs.open(task)
        await preflight.require_agent(run, workdir.root, workdir.env, self.processes)
        missing = await _missing_submodules(task, workdir) if fresh else []
        if fresh and (is_approved(task) or not task.checks_from_agent):
            await self._run_baseline(task, workdir, missing)
        if missing:
            text = f"The worktree lacks your submodules: {listed(missing)}. {SUBMODULE_ADVICE}"
            await self.run_log.change(partial(controls.warn, text=text))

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
        repository = await Repository.find(Path(task.cwd))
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

    async def _run_baseline(self, task: Task, workdir: Workdir, missing: list[str]) -> None:
        """Runs the checks before any change, so that reviews have their results on the base."""
        runner = self.checks.for_workdir(workdir)
        async with runner.lock:
            tree = await workdir.snapshot()
            for check in task.checks:
                if check.stage == "completion" or check.paths:
                    continue
                known = await runner.cached_result(check, tree)
                if known and known.status != "cannotStart":
                    _require_submodules(known, missing)
                    continue
                await self.run_log.emit("baseline", f"Before any change, running `{check.run}`")
                result = await runner.run_in_place(check)
                _require_submodules(result, missing)
                expected = agent_must_create(task, check, result.excerpt or "")
                if result.status == "cannotStart" and not expected:
                    raise Refusal("setup", cannot_start_message(result))
                if not await changed_since(runner, tree, check):
                    await runner.cache_result(result, tree)
                elif workdir.worktree:
                    await workdir.reset(tree)
                summary = f"Before any change, `{check.run}` {describe_result(result)}"
                await self.run_log.emit("baselined", summary)


async def _missing_submodules(task: Task, workdir: Workdir) -> list[str]:
    if not workdir.worktree or not (workdir.root / ".gitmodules").exists():
        return []
    present = await submodules.checked_out(workdir.snapshots.repository)
    theirs = await submodules.checked_out(await Repository.find(Path(task.cwd)))
    return [path for path in theirs if path not in present]


def _require_submodules(result: CheckResult, missing: list[str]) -> None:
    """Refuses the run if the check fails for want of a submodule, which no agent can mend."""
    words = f"{result.check.run}\n{result.excerpt or ''}"
    for path in missing if result.status != "passed" else ():
        name = re.escape(PurePosixPath(path).name)
        if re.search(rf"(?<![\w/-]){name}\b|(?<![\w/-])(?:\./)?{re.escape(path)}\b", words):
            raise Refusal(
                "setup",
                f"`{result.check.run}` fails before any change, and names the submodule {path}, "
                f"which a new worktree lacks. {SUBMODULE_ADVICE}",
            )
