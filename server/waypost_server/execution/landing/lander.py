"""Takes a complete task's branch to its target, one step at each call.

Each step looks at git afresh, and the target only ever moves forward to a commit whose tree was
accepted. So a landing can be repeated, or killed anywhere.
"""

from dataclasses import dataclass
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.config.loader import ConfigLoader
from waypost_server.execution.conducted import combining
from waypost_server.execution.conducted.combining import Combining
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.conducted.task_branch import TaskBranch, commit_of
from waypost_server.execution.landing.pull_requests import PullRequests
from waypost_server.execution.landing.target_checks import commands_to_follow
from waypost_server.reviews import reports
from waypost_server.reviews.scheduler import Reviews
from waypost_server.tasks import landing_status, targets
from waypost_server.tasks.commands import landings
from waypost_server.tasks.commands.runs import run_of, tip_of
from waypost_server.tasks.lifecycle import Command
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import Tasks
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.branch_ownership import TASK_TRAILER
from waypost_server.workspace.fast_forward import checkout_of, fast_forward
from waypost_server.workspace.git import GitError, escape_path
from waypost_server.workspace.replays import replay_in
from waypost_server.workspace.repository import Repository

MAX_COMBINATIONS = 5


@dataclass(frozen=True)
class Lander:
    run_log: RunLog
    branch: TaskBranch
    tasks: Tasks
    workdirs: Workdirs
    reviews: Reviews
    projects: ConfigLoader

    async def advance(self, task: TaskRecord) -> None:
        """Lands the branch if it is ready, and else reopens the task to bring it up to date."""
        try:
            await self._advance(task, await origin_of(task))
        except (Refusal, GitError, OSError) as error:
            problem = error.message if isinstance(error, Refusal) else f"Git failed: {error}"
            await self.run_log.change(partial(landings.block, problem=problem))

    async def combine_again(self, task: TaskRecord) -> None:
        """Replaces the combination with one of the branch and the target as they are now."""
        onto = await self._target_commit(task, repository := await origin_of(task))
        new_checks = await self._new_checks(task, repository, onto)
        combination, base = await combining.combination_with(task, self.workdirs, onto)
        await Combining(self.run_log, self.workdirs).begin(task, combination, base, *new_checks)

    async def _advance(self, task: TaskRecord, repository: Repository) -> None:
        (tip, tree), onto = tip_of(task), await self._target_commit(task, repository)
        if await repository.is_ancestor(tip, onto):
            await self._finish_as_present(tip)
            return
        await self._require_foundation(task, repository, onto)
        is_reviewed = task.acceptance and task.acceptance.tree == tree
        is_ready = is_reviewed and await combining.fork_of(task, repository, onto) == onto
        if is_ready and not await self._new_checks(task, repository, onto):
            if commits := await self._commits_to_fold(task, repository, onto):
                await Combining(self.run_log, self.workdirs).fold(task, commits, onto)
            else:
                await self.branch.remove_worktrees(task)
                await self._deliver(task, repository, onto)
            return
        combination, base = await combining.combination_with(task, self.workdirs, onto)
        adds_nothing = combination.tree == combination.onto.tree and not combination.conflicts
        if adds_nothing or await self._is_pull_request_merged(task, repository):
            await self._finish_as_present(onto)  # as after a squash
            return
        if task.internal.combinations >= MAX_COMBINATIONS:
            raise Refusal("limit", f"{task.target} keeps moving while the work is reviewed.")
        await self._require_free_branch(task, repository)
        new_checks = await self._new_checks(task, repository, onto)
        await Combining(self.run_log, self.workdirs).begin(task, combination, base, *new_checks)

    async def _new_checks(
        self, task: TaskRecord, repository: Repository, onto: str
    ) -> list[Command]:
        """Returns what follows the target's checks. If it cannot, a pull request only warns."""
        try:
            return await commands_to_follow(task, self.projects, repository, onto)
        except Refusal as refusal:
            if not landing_status.wants_pull_request(task):
                raise
            await self.run_log.change(partial(landings.keep_checks, why=refusal.message))
            return []

    async def _commits_to_fold(
        self, task: TaskRecord, repository: Repository, onto: str
    ) -> list[str]:
        """Returns a task's one commit and the landing's mends to it, if there are any.

        By itself, that commit would fail on the target.
        """
        if task.planned or task.earlier_completions or task.internal.pushed:
            return []
        own = ("rev-list", "--reverse", tip_of(task)[0], f"^{onto}")
        commits = (await repository.git.text(*own, "--")).split()
        ours = ("--fixed-strings", f"--grep={TASK_TRAILER}: {task.id}", "--not", "--remotes", "--")
        is_ours = len(commits) > 1 and (await repository.git.text(*own, *ours)).split() == commits
        return commits if is_ours and task.internal.combinations else []

    async def _deliver(self, task: TaskRecord, repository: Repository, onto: str) -> None:
        tip, url = commit_of(task), None
        assert task.target
        if landing_status.wants_pull_request(task):
            reviews = [await self.reviews.get(id) for id in reports.decisive_review_ids(task)]
            await self.run_log.apply(landings.note_push)
            url = await (await self._pull_requests(task, repository)).publish(task, onto, reviews)
        else:
            try:
                await fast_forward(self.workdirs.snapshots, repository, task.target, onto, tip)
            except Refusal:
                if await self._target_commit(task, repository) == onto:
                    raise
                return  # it has moved meanwhile, so the next step begins anew
            if not await repository.is_ancestor(tip, await self._target_commit(task, repository)):
                raise Refusal("setup", f"Git reported no error, but {task.target} has not moved.")
        await self.run_log.apply(partial(landings.finish, commit=tip, url=url))

    async def _finish_as_present(self, commit: str) -> None:
        """Ends a landing whose work the target has already, by whatever way it got there."""
        await self.run_log.apply(partial(landings.finish, commit=commit))

    async def _target_commit(self, task: TaskRecord, repository: Repository) -> str:
        target = await targets.target_of(task, repository)
        if target and task.branch and landing_status.wants_pull_request(task):
            return await (await self._pull_requests(task, repository)).fetch(task.branch)
        if target and (commit := await targets.local_commit(repository, target)):
            return commit
        raise Refusal("setup", f"There is no branch {target} here. `--base BRANCH` names another.")

    async def _is_pull_request_merged(self, task: TaskRecord, repository: Repository) -> bool:
        """Refuses, before an agent or a review is paid for, if it is closed or has another base."""
        if not landing_status.wants_pull_request(task):
            return False
        return await (await self._pull_requests(task, repository)).is_merged(task)

    async def _pull_requests(self, task: Task, repository: Repository) -> PullRequests:
        assert task.target
        env = await self.workdirs.environments.of(task.id)
        return PullRequests(repository, task.target, env, self.workdirs.processes)

    async def _require_foundation(self, task: Task, repository: Repository, onto: str) -> None:
        """Refuses to go on without commits that the task builds on, and that nobody has dropped."""
        start = task.base.commit
        if not start or await repository.is_ancestor(start, onto):
            return
        for earlier in [await self.tasks.get(id) for id in run_of(task).after]:
            if not await self._has_landed(earlier, repository, onto):
                raise Refusal("setup", f"It builds on task {earlier.id}, which has to land first.")
        local = await targets.local_commit(repository, task.target or "")
        if local and await repository.is_ancestor(start, local):
            raise Refusal(
                "setup",
                f"It builds on commits of {task.target} that are not pushed. Push those first.",
            )

    async def _has_landed(self, task: Task, repository: Repository, onto: str) -> bool:
        tip = task.run.tip if task.run else None
        if task.repository != str(repository.common) or not (tip and tip.commit):
            return True
        if landing_status.has_landed(task) or await repository.is_ancestor(tip.commit, onto):
            return True
        async with replay_in(self.workdirs.scratch, repository) as replay:
            merged = await replay.merge(task.base.commit or onto, onto, tip.tree, task.id)
        return merged.tree == await repository.tree_of(onto)

    async def _require_free_branch(self, task: Task, repository: Repository) -> None:
        checkout = await checkout_of(repository, task.branch or "")
        if checkout and checkout.root != self.workdirs.path(task).resolve():
            raise Refusal(
                "setup",
                f"{task.branch} has to be brought up to date, but it is checked out in "
                f"{escape_path(checkout.root)}. Switch to another branch there.",
            )
