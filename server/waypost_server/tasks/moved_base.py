"""Finds a task's base after its work has moved: to another checkout or branch, or past a pull.

The base takes in the commits that are somebody else's, and none that were made for the task. In
doubt a commit is the task's own, since then it is reviewed.
"""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from waypost_protocol.tasks import Base
from waypost_server.tasks import own_commits
from waypost_server.tasks.record import TaskRecord
from waypost_server.workspace.git import Git, GitError
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Change, SnapshotStore

MAX_COMMITS_AT_START = 50


async def commits_since(repository: Repository, moment: datetime) -> list[str]:
    """Returns the commits that are dated no earlier than the second of `moment`."""
    bounds = f"--max-age={int(moment.timestamp())}", f"--max-count={MAX_COMMITS_AT_START}"
    return (await repository.git.text("rev-list", "--all", *bounds, "--", ok=(0, 128))).split()


async def base_in(task: TaskRecord, snapshots: SnapshotStore) -> Base:
    """Returns the task's base for the checkout of `snapshots`, as its history is now."""
    repository, old = snapshots.repository, task.base
    head, branch = await repository.head(), await repository.branch()
    same_line = branch == old.branch and str(repository.root) == task.cwd
    if not head or not old.commit or (same_line and head == old.commit):
        return old
    if not (tips := await _latest_of_others(task, repository, head)):
        return old
    commit, tree = old.commit, old.tree
    if not same_line:
        commit, tree = tips[0], await repository.tree_of(tips[0])
    for tip in tips:
        if ancestor := await repository.git.text("merge-base", commit, tip, ok=(0, 1)):
            trees = await repository.tree_of(ancestor), tree, await repository.tree_of(tip)
            tree = await _merged(snapshots, *trees)
    if not same_line:
        tree = await _with_uncommitted_work(task, snapshots, tree)
    return Base(tree=tree, commit=tips[0], branch=branch)


async def _latest_of_others(task: TaskRecord, repository: Repository, head: str) -> list[str]:
    """Returns the latest commits under `head` that are not the task's own, newest first."""
    git, since = repository.git, f"--max-age={int(task.created_at.timestamp())}"
    oldest_first = "--parents", "--topo-order", "--reverse"
    listing = await git.text("rev-list", *oldest_first, since, f"{task.base.commit}..{head}", "--")
    parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
    if not parents:
        return [head]
    own = await own_commits.among(task, git, parents, head)
    # Whatever builds on the task's work holds that work, and cannot be its base.
    builds_on = set[str]()
    for commit in parents:
        if commit in own or builds_on.intersection(parents[commit]):
            builds_on.add(commit)
    tips = {head, *(parent for commit in builds_on for parent in parents[commit])} - builds_on
    if len(tips) > 1:
        latest = (await git.text("merge-base", "--independent", *sorted(tips))).split()
        return (await git.text("rev-list", "--no-walk", *latest, "--")).split()
    return list(tips)


async def _merged(snapshots: SnapshotStore, ancestor: str, ours: str, theirs: str) -> str:
    """Returns `ours` with what `theirs` changed. Where the two conflict, `ours` stays."""
    if ancestor in (ours, theirs):
        return theirs if ancestor == ours else ours
    own, others = [_paths(await snapshots.changes(ancestor, tree)) for tree in (ours, theirs)]
    tree = await snapshots.with_files_from(ours, theirs, sorted(others - own))
    both, merged = sorted(own & others), {}
    versions = [await snapshots.read(each, both) for each in (ours, ancestor, theirs)]
    for path in both:
        contents = [each[path] for each in versions if path in each]
        if len(contents) == len(versions) and (content := await _merged_file(contents)):
            merged[path] = content
    return await snapshots.amend(tree, merged) if merged else tree


async def _merged_file(versions: Sequence[bytes]) -> bytes | None:
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "ancestor", "theirs")]
        for file, content in zip(files, versions, strict=True):
            file.write_bytes(content)
        try:
            return await Git.at(Path(folder)).run("merge-file", "--stdout", *files)
        except GitError:
            return None


async def _with_uncommitted_work(task: TaskRecord, snapshots: SnapshotStore, tree: str) -> str:
    """Adds what the person had not committed when the task began, as far as it is here."""
    assert task.base.commit
    repository, old, now = snapshots.repository, task.base.tree, await snapshots.take()
    committed = await repository.tree_of(task.base.commit)
    changed = _paths(await snapshots.changes(tree, now))
    carried = changed & _paths(await snapshots.changes(committed, old))
    edited_since = _paths(await snapshots.changes(old, now))
    if str(repository.root) == task.cwd:
        # Git carries an edit along only if the file is the same on both branches.
        edited_since &= _paths(await snapshots.changes(committed, tree))
    start = task.created_at.timestamp()
    older = [path for path in changed if _is_older(on_disk(repository.root, path), start)]
    tree = await snapshots.with_files_from(tree, old, sorted(carried - edited_since))
    return await snapshots.with_files_from(tree, now, sorted(older))


def _is_older(file: Path, moment: float) -> bool:
    try:
        return file.lstat().st_ctime < moment
    except OSError:
        return False


def _paths(changes: Sequence[Change]) -> set[str]:
    return {path for change in changes for path in (change.path, change.old_path) if path}
