"""Builds on the commits that a person has made on a task's branch.

The reflog tells whose a commit is: agents run git under an address of their own.
"""

import re
from functools import partial
from itertools import takewhile

from waypost_protocol.tasks import Base, Task
from waypost_server.execution.conducted import combining
from waypost_server.tasks import targets
from waypost_server.tasks.commands import adopted_commits
from waypost_server.tasks.lifecycle import Command, awaits_commit
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.workdir import Workdir
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.workspace.branch_ownership import is_foreign
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.tree_changes import (
    apply_changes,
    changed_paths,
    lacking_changes,
)
from waypost_server.workspace.worktrees import OWN_ACTION

AGENT_EMAIL = "agent@waypost.invalid"
_ADDS_COMMITS = re.compile(r"^<[^>]*> (?:commit|merge|pull|cherry-pick|revert|am|push)\b")


async def commands(task: Task, workdirs: Workdirs, *, after_agent: bool = False) -> list[Command]:
    """Brings any such commits into the worktree, and returns what records them in the task."""
    old = task.run and task.run.tip
    if not old or not old.commit or not task.branch or workdirs.is_at_tip(task):
        return []
    repository = await origin_of(task)
    if not workdirs.exists(task) and await is_foreign(repository, task.branch, task.id):
        return []
    commit, alone = await _latest_by_a_person(repository, task.branch, old.commit, after_agent)
    if not commit:
        return []
    store, tree = workdirs.snapshots.of(repository), await repository.tree_of(commit)
    parents = (await repository.git.text("rev-parse", f"{commit}^@")).split()
    if awaits_commit(task) and tree == task.accepted_tree and parents == [old.commit]:
        return []  # it is the very commit that the task was about to make
    if not await repository.is_ancestor(old.commit, commit):
        ref = f"refs/waypost/{task.id}/commit-{old.commit[:7]}"
        await repository.git.run("update-ref", ref, old.commit)
    workdir = await workdirs.open_existing(task)
    saved = await _bring_in(workdir, old.tree, tree) if workdir else None
    paths = sorted(await changed_paths(store, old.tree, tree))
    # With the target's commits that it has gained, the old tip would be `expected`.
    base, expected = combining.own_base(task), old.tree
    if onto := await gained_from_target(task, repository, commit):
        combination, base = await combining.combination_with(task, workdirs, onto)
        expected = combination.tree
    # What an agent may have had a hand in is still reviewed as part of the whole.
    if alone and not after_agent:
        theirs, _ = await apply_changes(store, expected, tree, base.tree)
        base = base.model_copy(update={"tree": theirs})
    objections = (task.objection, *(node.objection for node in task.nodes))
    reviewed = {task.accepted_tree, *(each.tree for each in objections if each)}
    combined = {old: await store.with_files_from(old, tree, paths) for old in reviewed if old}
    tip = Base(tree=tree, commit=commit, branch=task.branch)
    adopt = adopted_commits.adopt
    return [partial(adopt, tip=tip, base=base, paths=paths, combined=combined, saved=saved)]


async def gained_from_target(task: Task, repository: Repository, commit: str) -> str | None:
    """Returns the target's latest commit that `commit` has, if the task's branch lacked it.

    One that holds an agent's commit is no excuse from review.
    """
    tip = task.run and task.run.tip and task.run.tip.commit
    if not tip or not (newest := await targets.newest_within(task, repository, commit)):
        return None
    log = ("log", "--no-show-signature", "--format=%ce", newest, f"^{tip}", "--")
    committers = (await repository.git.text(*log)).splitlines()
    return newest if committers and AGENT_EMAIL not in committers else None


async def _latest_by_a_person(
    repository: Repository, branch: str, tip: str, after_agent: bool
) -> tuple[str | None, bool]:
    """Returns the commit, and whether no agent had moved the branch before."""
    ref, git = f"refs/heads/{branch}", repository.git
    if (now := await git.text("rev-parse", "--verify", "--quiet", ref, ok=(0, 1))) in ("", tip):
        return None, False
    log = await git.text("log", "--walk-reflogs", "--format=%H <%ge> %gs", ref, "--")
    entries = [line.partition(" ")[::2] for line in log.splitlines()] or [(now, "")]
    moves = list(takewhile(lambda entry: entry[0] != tip, entries))
    ours = [
        how.startswith(f"<{AGENT_EMAIL}>") or how.partition("> ")[2].startswith(OWN_ACTION)
        for _, how in moves
    ]
    for at, (commit, how) in enumerate(moves):
        # An agent may have dropped its environment, so beside one only a plain commit counts.
        adds = _ADDS_COMMITS.search(how) and await repository.is_ancestor(tip, commit)
        if not ours[at] and (adds or not after_agent):
            return commit, not any(ours[at:])
    return None, False


async def _bring_in(workdir: Workdir, old: str, new: str) -> str | None:
    """Gives the files the changes of a commit that was made elsewhere. Returns any saved ref."""
    assert workdir.worktree
    store, work = workdir.snapshots, await workdir.snapshot(fresh=True)
    tree, clashes = await apply_changes(store, old, new, work)
    ref = None
    if lacking := await lacking_changes(store, old, new, work, clashes):
        ref = await workdir.worktree.keep(work, "attempt-left")
        tree = await store.with_files_from(tree, new, lacking)
    if tree != work:
        await workdir.reset(tree)
    return ref
