"""Brings the commits that a task's target has gained into the task.

The two are first combined in the worktree alone, and reviewed there like any work. Only what has
been accepted is written to the branch, which until then holds the earlier work as it was.
"""

from dataclasses import dataclass
from functools import partial

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Base, Task
from waypost_server.execution.conducted import resolutions
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.tasks import targets
from waypost_server.tasks.combination import Combination
from waypost_server.tasks.commands import controls, landings, later_words
from waypost_server.tasks.commands.runs import run_of, tip_of
from waypost_server.tasks.lifecycle import Command, combination_of
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.registry import review_id
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import headline, listed
from waypost_server.workspace import submodules
from waypost_server.workspace.replays import Merged, replay_in
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import SnapshotStore
from waypost_server.workspace.tree_changes import changed_paths

MAX_SUBJECTS = 10


def own_base(task: Task) -> Base:
    """Returns what the branch's changes count from, which a combination does not move."""
    combination = combination_of(task)
    return combination.earlier_base if combination and not is_outdated(task) else task.base


def is_outdated(task: Task) -> bool:
    """Whether a person has moved the branch since the combination was made."""
    combination, tip = combination_of(task), run_of(task).tip
    return bool(combination and tip and combination.tip != tip.commit)


async def fork_of(task: Task, repository: Repository, onto: str) -> str:
    """Returns the commit after which the task's own begin.

    Those that it started from stay behind if the target does not have them, as after an amend.
    """
    start, (tip, _) = own_base(task).commit or onto, tip_of(task)
    known = await targets.commits_of(repository, await targets.target_of(task, repository))
    if not await targets.holds(repository, [onto, *known], start):
        return start
    return await repository.git.text("merge-base", tip, onto, ok=(0, 1)) or start


async def combination_with(task: Task, workdirs: Workdirs, onto: str) -> tuple[Combination, Base]:
    """Returns the task's branch combined with that commit, and the base that goes with it."""
    repository, (tip, tree), base = await origin_of(task), tip_of(task), own_base(task)
    store, fork = workdirs.snapshots.of(repository), await fork_of(task, repository, onto)
    name = await targets.target_of(task, repository)
    target = Base(tree=await repository.tree_of(onto), commit=onto, branch=name)
    start = base.commit or fork
    start = fork if await repository.is_ancestor(fork, start) else start
    async with replay_in(workdirs.scratch, repository) as replay:
        work = await replay.merge(fork, onto, tree, headline(task.objective, 50))
        # A person's commits on the branch are part of the base, and stay so.
        theirs = Merged(target.tree, [])
        if base.tree != (untouched := await repository.tree_of(start)):
            await store.publish(base.tree, untouched)
            theirs = await replay.merge(start, onto, base.tree, "base")
        marked = await resolutions.with_markers(
            store, work.tree, (target.tree, tree), work.conflicts
        )
        favouring = await replay.merge(fork, onto, tree, "task", "-Xtheirs") if marked else work
    base_tree = await store.with_files_from(theirs.tree, target.tree, theirs.conflicts)
    log = ("log", "--no-merges", "--no-show-signature", "--format=%h %s", onto, f"^{tip}")
    subjects = (await repository.git.run(*log, "--")).decode(errors="replace").splitlines()
    combination = Combination(
        onto=target,
        tip=tip,
        fork=fork,
        tree=work.tree,
        conflicts=work.conflicts,
        unmarked=[path for path in work.conflicts if path not in marked],
        partly_merged=sorted(await changed_paths(store, tree, favouring.tree) & {*marked}),
        notes=later_words.count(task),
        earlier_base=base,
        new_commits=len(subjects),
        subjects=[headline(subject, 100) for subject in subjects[:MAX_SUBJECTS]],
    )
    return combination, target.model_copy(update={"tree": base_tree})


async def stage(combination: Combination, workdir: Workdir) -> None:
    """Puts the combination into the index, as a merge would. Ignored files count only so."""
    await workdir.snapshots.repository.git.run("read-tree", "--reset", combination.tree)


@dataclass(frozen=True)
class Combining:
    run_log: RunLog
    workdirs: Workdirs

    async def begin(
        self, task: Task, combination: Combination, base: Base, *first: Command
    ) -> Task | None:
        """Records the combination, under a ref that also keeps the branch's present commits."""
        store = self.workdirs.snapshots.of(await origin_of(task))
        ref = f"refs/waypost/{task.id}/combined-{combination.tip[:7]}"
        await store.save(combination.tree, combination.tip, ref, "The work with its target")
        return await self.run_log.change(
            *first, partial(landings.combine, combination=combination, base=base)
        )

    async def lay_out(self, task: Task, workdir: Workdir) -> None:
        """Puts the combination into a worktree whose own files are saved."""
        combination = combination_of(task)
        assert combination
        store = workdir.snapshots
        await workdir.reset(combination.tree)
        await stage(combination, workdir)
        wanted = await store.submodules(combination.tree)
        await submodules.move_to(workdir.root, workdir.provisions.checkout, wanted)
        if (tree := await workdir.snapshot(fresh=True)) != combination.tree:
            paths = sorted(await changed_paths(store, tree, combination.tree))
            raise Refusal(
                "setup",
                f"The worktree cannot hold {listed(paths)} as {combination.onto.branch} has it. "
                f"Rebase {task.branch} yourself, or merge that into it.",
            )
        await self.run_log.change(partial(landings.lay_out, review_id=review_id()))

    async def update_branch(self, task: TaskRecord) -> None:
        """Rebases the branch or, if it has been pushed, merges. The result has been accepted.

        What the agent changed beyond the conflicts is left for a commit of its own.
        """
        combination, accepted = task.internal.combination, task.accepted_tree
        assert combination
        assert combination.onto.commit
        assert accepted
        workdir, target = await self.workdirs.open(task), combination.onto.branch
        assert workdir.worktree
        store, repository = workdir.snapshots, workdir.snapshots.repository
        old, onto = combination.tip, combination.onto.commit
        own = ("rev-list", "--reverse", "--topo-order", old, f"^{combination.fork}", f"^{onto}")
        commits = (await repository.git.text(*own, "--")).split()
        private = (await repository.git.text(*own, "--not", "--remotes", "--")).split()
        rebuilt: dict[str, str] = {}
        await store.publish(accepted, combination.tree)
        async with replay_in(self.workdirs.scratch, repository) as replay:
            if combination.fork == onto:
                new, summary = old, f"{task.branch} is up to date with {target}"
            elif commits and (task.internal.pushed or private != commits):
                tree = await store.with_files_from(
                    combination.tree, accepted, combination.conflicts
                )
                await store.publish(tree, combination.tree)
                message = f"Merge branch '{target}' into {task.branch}"
                new = await replay.merge_commit(tree, [old, onto], message)
                summary = f"Merged {target} into {task.branch}, which has been pushed"
            else:
                commits = (await repository.git.text(*own, "--no-merges", "--")).split()
                rebuilt = await replay.rebase(commits, onto, accepted)
                new, summary = [onto, *rebuilt.values()][-1], f"Rebased {task.branch} on {target}"
        await workdir.worktree.reset_head(new)
        workdir.forget_snapshot()
        tip = Base(tree=await repository.tree_of(new), commit=new, branch=task.branch)
        if tip.tree == accepted and (work := await workdir.snapshot()) != accepted:
            # A person accepted an attempt that had been set aside, or that has changed since.
            await workdir.worktree.keep(work, "attempt-left")
            await workdir.reset(accepted)
        summary += await _sides_kept(store, combination, accepted)
        update = partial(landings.update_branch, tip=tip, rebuilt=rebuilt, summary=summary)
        await self.run_log.apply(update, *await _untouched_conflicts(store, combination, accepted))

    async def fold(self, task: Task, commits: list[str], onto: str) -> None:
        """Makes one commit of these, which end the branch. It has the message of the first."""
        workdir, (_, tree) = await self.workdirs.open(task), tip_of(task)
        assert workdir.worktree
        async with replay_in(self.workdirs.scratch, workdir.snapshots.repository) as replay:
            new = await replay.commit_like(commits[0], tree, onto)
        await workdir.worktree.reset_head(new)
        tip, rebuilt = Base(tree=tree, commit=new, branch=task.branch), dict.fromkeys(commits, new)
        summary = f"Folded that into the task's commit, now {new[:7]}"
        await self.run_log.apply(
            partial(landings.update_branch, tip=tip, rebuilt=rebuilt, summary=summary)
        )


async def _sides_kept(store: SnapshotStore, combination: Combination, accepted: str) -> str:
    """Says where the agent has settled a conflict by taking one side's file whole."""
    marked, said = {*combination.conflicts} - {*combination.unmarked}, ""
    own = await store.repository.tree_of(combination.tip)
    for side, tree in (("the task", own), (combination.onto.branch, combination.onto.tree)):
        if marked and (paths := sorted(marked - await changed_paths(store, tree, accepted))):
            said += f". In {listed(paths)}, the agent kept only the side of {side}"
    return said


async def _untouched_conflicts(
    store: SnapshotStore, combination: Combination, accepted: str
) -> list[Command]:
    """Returns a warning of conflicts in which one side has won only since the agent did nothing."""
    changed = await changed_paths(store, combination.tree, accepted)
    if not (paths := [path for path in combination.unmarked if path not in changed]):
        return []
    text = (
        f"The agent left one side of the conflict in {listed(paths)} as it was. "
        f"The task's own version is in {combination.tip[:7]}."
    )
    return [partial(controls.warn, text=text)]
