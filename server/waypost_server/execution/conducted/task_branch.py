"""The task's branch and its worktrees. Nothing is reset here before it is safe under a ref.

Steps that run side by side each have a lane. The task's own worktree takes their work one at a
time, on top of the last commit, and only that combination is reviewed and committed.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Lane, Node, Task
from waypost_server.execution.conducted import (
    adoption,
    combining,
    resolutions,
    rewind_detection,
    step_scheduling,
)
from waypost_server.execution.conducted.checkout_watch import CheckoutWatch
from waypost_server.execution.conducted.combining import Combining
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.execution.conducted.stash_protection import StashProtection
from waypost_server.execution.conducted.worktree_cleanup import keep_ignored_files
from waypost_server.tasks import worktree_setup
from waypost_server.tasks.commands import controls, runs
from waypost_server.tasks.commands.runs import run_of
from waypost_server.tasks.lifecycle import combination_of
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.registry import review_id
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import listed
from waypost_server.workspace import file_copies, left_out_work
from waypost_server.workspace.git import GitError
from waypost_server.workspace.outside_files import Outside, on_disk
from waypost_server.workspace.provisions import SetupFailed
from waypost_server.workspace.tree_changes import apply_changes


@dataclass(frozen=True)
class TaskBranch:
    run_log: RunLog
    workdirs: Workdirs

    async def workdir(self, task: Task, lane: Lane | None = None) -> Workdir:
        return (await self.reclaim(task, lane))[0]

    async def adopt(self, task: Task, *, after_agent: bool = False) -> Task | None:
        """Builds on any commits that a person has made. Returns the task if there were some."""
        commands = await adoption.commands(task, self.workdirs, after_agent=after_agent)
        if commands and self.workdirs.exists(task):
            (await self.workdirs.open(task)).forget_snapshot()
        return await self.run_log.apply(*commands) if commands else None

    async def after_attempt(self, task: Task, lane: Lane | None) -> tuple[Workdir, str | None]:
        """Takes the worktree back from its agent. Returns it, and why if the attempt has failed."""
        if not lane:
            task = await self.adopt(task, after_agent=True) or task
            task = await self._follow_agents_update(task) or task
        workdir, rewound = await self.reclaim(task, lane)
        failure = await StashProtection(self.run_log, workdir).after_attempt() or rewound
        failure = failure or await resolutions.fault_of(self.run_log, task, workdir)
        if lane and workdir.inventory and not failure:
            # Only its snapshot goes on to a review.
            workdir.forget_snapshot()
            left = await left_out_work.find(
                workdir.root, workdir.inventory, await workdir.outside()
            )
            failure = " ".join(f"{path}: {text}" for path, text in left.items()) or None
        return workdir, failure

    async def reclaim(self, task: Task, lane: Lane | None) -> tuple[Workdir, str | None]:
        """Takes an agent's commits off the branch. Their changes stay, for review.

        Returns the workdir and, if some of those changes had to be set aside, the reason.
        """
        workdir, failure = await self.workdirs.open(task, lane), None
        if workdir.worktree and not workdir.worktree.is_at(tip := commit_of(task, lane)):
            repository = workdir.snapshots.repository
            for stray in {await repository.head(), await workdir.worktree.tip()} - {tip}:
                if stray and not await repository.is_ancestor(stray, tip):
                    ref = f"refs/waypost/{task.id}/commit-{stray[:7]}"
                    await repository.git.run("update-ref", ref, stray)
                    moved = f"Commit {stray[:7]} is not Waypost's, and is kept as {ref}"
                    await self.run_log.emit("reclaimed", f"{moved}. Its changes go to review")
            failure = await self._undo_rewind(task, workdir, tip)
            await workdir.worktree.reset_head(tip)
            if (combination := combination_of(task)) and combination.is_in_worktree:
                await combining.stage(combination, workdir)
            workdir.forget_snapshot()
        return workdir, failure

    async def prepare_attempt(self, task: Task, node: Node, aside: bool) -> Lane | None:
        """Prepares the worktree for the step's next attempt. Returns its lane, if it has one."""
        lane, tip = node.lane, run_of(task).tip
        if aside and tip and not lane:
            lane = Lane(number=step_scheduling.free_lane(task), base=tip)
            # It may stand at an earlier commit, with the work of a step that was dropped in it.
            await self.save_and_reset(task, await self.workdirs.open(task, lane), tip.tree, None)
        workdir = await self.workdir(task, lane)
        await StashProtection(self.run_log, workdir).after_attempt(cut_off=True)
        await workdir.remove_products()
        if node.from_saved and node.saved_ref and workdir.worktree:
            repository = workdir.snapshots.repository
            saved, old = [await repository.tree_of(node.saved_ref + up) for up in ("", "^")]
            onto = lane.base if lane else tip
            assert onto
            tree, clashes = await apply_changes(workdir.snapshots, old, saved, onto.tree)
            await self.save_and_reset(task, workdir, tree, None)
            if clashes:
                message = f"Left as committed, having changed since: {listed(clashes)}"
                await self.run_log.emit("restored", message)
        if workdir.provisions.setup and await worktree_setup.is_due(
            workdir, await workdir.snapshot()
        ):
            with suppress(SetupFailed):  # the agent may be about to mend the manifest
                await worktree_setup.set_up(workdir)
        return lane

    async def combine(self, task: Task, node: Node) -> None:
        lane, tip = node.lane, run_of(task).tip
        assert lane
        assert tip
        source, workdir = await self.workdir(task, lane), await self.workdir(task)
        # What the checks are known to leave is no more the agent's work for lying in a lane.
        source.known.contents |= workdir.known.contents
        work = await source.snapshot(fresh=True)
        tree, clashes = await apply_changes(workdir.snapshots, lane.base.tree, work, tip.tree)
        since = await workdir.snapshots.repository.git.text(
            "rev-list", f"{lane.base.commit}..{tip.commit}", "--"
        )
        beside = [other.id for other in task.nodes if other.commit in since.split()]
        ref = await self.save_to_ref(task, source, node.id) if clashes else None
        await self.save_and_reset(task, workdir, tree, None)
        await _bring_ignored_files(source, workdir)
        moved = partial(
            runs.combine, node_id=node.id, attempt=node.attempt, onto=tip, beside=beside
        )
        if clashes:
            failure = (
                f"It conflicts with what was committed meanwhile, in {listed(clashes)}. Those "
                f"files are now as committed, and the rest of the work is kept. See {ref}."
            )
            then = partial(runs.fail_attempt, failure=failure)
        else:
            then = partial(runs.submit, review_id=review_id(), report=node.report)
        if await self.run_log.change(moved, partial(then, node_id=node.id, attempt=node.attempt)):
            await source.reset(lane.base.tree)
        else:
            await workdir.reset(tip.tree)

    async def lay_out_combination(self, task: Task) -> None:
        workdir, combination = await self.workdir(task), combination_of(task)
        assert combination
        if await workdir.snapshot(fresh=True) != combination.tree:
            await self.save_to_ref(task, workdir, None)
        await Combining(self.run_log, self.workdirs).lay_out(task, workdir)

    async def set_aside(self, task: Task, node_id: str) -> None:
        lane = next((node.lane for node in task.nodes if node.id == node_id), None)
        if base := lane.base if lane else run_of(task).tip:
            await self.save_and_reset(task, await self.workdir(task, lane), base.tree, node_id)
        await self.run_log.change(partial(runs.vacate, node_id=node_id))

    async def remove_worktrees(self, task: Task) -> None:
        """Removes the task's worktrees, so that its branch can be checked out anywhere."""
        if not (run_of(task).tip and task.branch):
            return
        for lane in (*self.workdirs.lanes(task), None):
            if kept := await self.remove_worktree(task, lane, save=True):
                path = self.workdirs.path(task, lane)
                why = f"{path} stays. {kept} `waypost clean` tries again."
                await self.run_log.change(partial(runs.keep_worktree, why=why))

    async def remove_worktree(self, task: Task, lane: int | None, *, save: bool) -> str | None:
        """Removes one worktree, or says why not. With `save`, abandoned work goes to a ref."""
        try:
            workdir = await self.workdirs.open_existing(task, lane)
            if workdir and save and (lane or task.state == "cancelled"):
                await StashProtection(self.run_log, workdir).after_attempt(cut_off=True)
                if ref := await self.save_to_ref(task, workdir, None):
                    await workdir.reset(await workdir.snapshots.repository.tree_of(f"{ref}^"))
                    await self._warn(f"`git show {ref}` shows the work that was left.")
            if not lane:
                await CheckoutWatch(self.run_log, self.workdirs).report(task)
            if kept := await self.workdirs.unsaved(task, lane):
                return kept
            if workdir:
                for text in await keep_ignored_files(workdir, task, self.workdirs.home):
                    await self._warn(text)
            await self.workdirs.close(task, lane=lane, delete_branch=lane is not None)
        except (Refusal, GitError, OSError) as error:
            return str(error)
        return None

    async def _follow_agents_update(self, task: Task) -> Task | None:
        """Counts changes from the target's commit that the agent has rebased on, or merged."""
        workdir = await self.workdirs.open(task)
        if not workdir.worktree or workdir.worktree.is_at(commit_of(task)):
            return None
        repository, known = workdir.snapshots.repository, combination_of(task)
        # A merge that it has resolved and not committed counts too.
        merging = await repository.git.text("rev-parse", "-q", "--verify", "MERGE_HEAD", ok=(0, 1))
        head = merging or await repository.head()
        onto = head and await adoption.gained_from_target(task, await origin_of(task), head)
        if not onto or any(node.lane for node in task.nodes):
            return None
        if known and await repository.is_ancestor(onto, known.onto.commit or onto):
            return None
        combination, base = await combining.combination_with(task, self.workdirs, onto)
        combination.is_in_worktree = True
        return await Combining(self.run_log, self.workdirs).begin(task, combination, base)

    async def _warn(self, text: str) -> None:
        await self.run_log.change(partial(controls.warn, text=text))

    async def _undo_rewind(self, task: Task, workdir: Workdir, tip: str) -> str | None:
        store = workdir.snapshots
        if await store.repository.head() == tip:
            return None
        work = await workdir.snapshot(fresh=True)
        missing, edited = await rewind_detection.files_with_lost_changes(store, tip, work)
        if not (paths := [*missing, *edited]):
            return None
        ref = await self.save_to_ref(task, workdir, None) if edited else None
        await workdir.reset(
            await store.with_files_from(work, await store.repository.tree_of(tip), paths)
        )
        left = "The worktree was moved to a commit that lacks accepted steps"
        await self.run_log.emit("restored", f"{left}. Put back: {listed(paths)}")
        if not edited:
            return None
        saved = f" See {ref}." if ref else ""
        return (
            f"{left}. {listed(edited)}: now as committed, so make your change there again, without "
            f"switching branch or resetting. The rest of the work is kept.{saved}"
        )

    async def save_and_reset(
        self, task: Task, workdir: Workdir, tree: str, node_id: str | None
    ) -> None:
        if await workdir.snapshot(fresh=True) != tree:
            await self.save_to_ref(task, workdir, node_id)
            await workdir.reset(tree)

    async def save_to_ref(self, task: Task, workdir: Workdir, node_id: str | None) -> str | None:
        """Saves the worktree's uncommitted files under a ref, if there are any."""
        assert workdir.worktree
        repository, tree = workdir.snapshots.repository, await workdir.snapshot()
        head = await repository.head() or commit_of(task)
        if tree == await repository.tree_of(head):
            return None
        found = (
            f"{n}.{node.attempt}" for n, node in enumerate(task.nodes, 1) if node.id == node_id
        )
        ref = f"refs/waypost/{task.id}/attempt-{next(found, 'left')}-{tree[:7]}"
        await workdir.snapshots.save(
            tree, head, ref, f"Work on task {task.id} that was not accepted"
        )
        await self.run_log.apply(partial(runs.record_saved_ref, ref=ref, node_id=node_id))
        return ref


async def _bring_ignored_files(lane: Workdir, workdir: Workdir) -> None:
    """Copies over those that the lane's agent wrote, so that a review can tell if it needs them."""
    assert lane.inventory
    ignored = Outside(ignored=(await lane.outside()).ignored)
    written = await asyncio.to_thread(lane.inventory.written_by_hand, lane.root, ignored)
    new = [path for path in written if not on_disk(workdir.root, path).exists()]
    await asyncio.to_thread(file_copies.mirror, lane.root, workdir.root, new)
    workdir.forget_snapshot()


def commit_of(task: Task, lane: Lane | None = None) -> str:
    base = lane.base if lane else run_of(task).tip
    return (base and base.commit) or ""
