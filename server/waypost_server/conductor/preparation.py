"""What a run does before any agent starts: find its first commit, set up, and try the checks."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from waypost_protocol.checks import CheckResult
from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Task
from waypost_server.conductor import preflight
from waypost_server.conductor.logbook import Logbook
from waypost_server.reviews.checks import Checks
from waypost_server.reviews.gates import cannot_start, is_litter, is_the_agents_to_write, outcome
from waypost_server.reviews.job import listed
from waypost_server.tasks import runs
from waypost_server.tasks.lifecycle import is_approved
from waypost_server.tasks.runs import run_of
from waypost_server.tasks.sites import Site, Sites
from waypost_server.workspace import submodules
from waypost_server.workspace.repository import Repository

FETCH_THEM = f'Put `setup = "{submodules.SETUP}"` in .waypost.toml, and `waypost trust` it.'


@dataclass(frozen=True)
class Preparation:
    book: Logbook
    sites: Sites
    checks: Checks

    async def carry_out(self) -> None:
        """Raises a Refusal if the work could not be checked here."""
        task = await self.book.tasks.get(self.book.task_id)
        run, fresh = run_of(task), not runs.has_begun(task)
        if fresh:
            task = await self._follow_on(task)
        if run.setup and not self.sites.exists(task):
            await self.book.tell("setup", f"Setting up: `{run.setup}`")
        site = await self.sites.open(task)
        await preflight.require_agent(run, site.root, site.env, self.sites.processes)
        lacking = await _lacking_submodules(task, site) if fresh else []
        if fresh and (is_approved(task) or not task.checks_from_agent):
            await self._baseline(task, site, lacking)
        if lacking:
            text = f"The worktree lacks your submodules: {listed(lacking)}. {FETCH_THEM}"
            await self.book.change(partial(runs.warn, text=text))

    async def _follow_on(self, task: Task) -> Task:
        """Start from a commit that holds the work of all the tasks that this one comes after."""
        run = run_of(task)
        earlier = [await self.book.tasks.get(id) for id in run.after]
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
                if why := await self.sites.unsaved(task):
                    raise Refusal("setup", f"{run.worktree} cannot be moved to {name}. {why}")
                await self.sites.close(task, delete_branch=True)
                tip = Base(tree=await repository.tree_of(commit), commit=commit, branch=task.branch)
                move = partial(runs.start_from, tip=tip, whose=name or "HEAD")
                return await self.book.tasks.change(task.id, move)
        raise Refusal(
            "setup",
            f"It builds on {' and '.join(map(str, tips.values()))}, and no commit holds them all. "
            "Merge them in your checkout first.",
        )

    async def _baseline(self, task: Task, site: Site, lacking: list[str]) -> None:
        async with self.checks.turn(site):
            tree = await site.snapshot()
            for check in task.checks:
                if check.stage == "completion" or check.paths:
                    continue
                known = await self.checks.recall(site, check, tree)
                if known and known.status != "cannotStart":
                    _require_submodules(known, lacking)
                    continue
                await self.book.tell("baseline", f"Before any change, running `{check.run}`")
                result = await self.checks.run(check, site.root, site.env)
                _require_submodules(result, lacking)
                expected = is_the_agents_to_write(task, check, result.excerpt or "")
                if result.status == "cannotStart" and not expected:
                    raise Refusal("setup", cannot_start(result))
                changes = await site.snapshots.changes(tree, await site.snapshot())
                await site.add_leftovers(change.path for change in changes if is_litter(change))
                if all(change.path in site.leftovers for change in changes):
                    await self.checks.memorise(site, result, tree)
                elif site.worktree:
                    await site.reset(tree)
                summary = f"Before any change, `{check.run}` {outcome(result)}"
                await self.book.tell("baselined", summary)


async def _lacking_submodules(task: Task, site: Site) -> list[str]:
    if not site.worktree or not (site.root / ".gitmodules").exists():
        return []
    present = await submodules.checked_out(site.snapshots.repository)
    theirs = await submodules.checked_out(await Repository.find(Path(task.cwd)))
    return [path for path in theirs if path not in present]


def _require_submodules(result: CheckResult, lacking: list[str]) -> None:
    """No agent can mend a check that fails for want of one."""
    words = f"{result.check.run}\n{result.excerpt or ''}"
    for path in lacking if result.status != "passed" else ():
        name = re.escape(PurePosixPath(path).name)
        if re.search(rf"(?<![\w/-]){name}\b|(?<![\w/-])(?:\./)?{re.escape(path)}\b", words):
            raise Refusal(
                "setup",
                f"`{result.check.run}` fails before any change, and names the submodule {path}, "
                f"which a new worktree lacks. {FETCH_THEM}",
            )
