"""What is missing from a worktree whose agent went back to a commit before the accepted ones.

Handed in as they are, its files would undo those steps, in a commit that looks like any other.
"""

from waypost_server.workspace.snapshots import SnapshotStore


async def files_with_lost_changes(
    store: SnapshotStore, tip: str, work: str
) -> tuple[list[str], list[str]]:
    """Returns the files of `work` that lost accepted changes: untouched ones, and edited ones.

    An amend or a soft reset moves HEAD just the same, and loses nothing. So the files decide.
    """
    repository = store.repository
    head = await repository.head()
    fork = head and await repository.git.text("merge-base", head, tip, ok=(0, 1))
    if not head or fork == tip:
        return [], []
    old, new = [await repository.tree_of(commit) for commit in (fork or head, tip)]
    accepted = await changed_paths(store, old, new) & await changed_paths(store, new, work)
    edited = sorted(accepted & await changed_paths(store, old, work))
    versions = [await store.read(tree, edited) for tree in (old, new, work)]
    lacking = [path for path in edited if _lacks(*(files.get(path, b"") for files in versions))]
    return sorted(accepted.difference(edited)), lacking


async def changed_paths(store: SnapshotStore, old: str, new: str) -> set[str]:
    return {path for c in await store.changes(old, new) for path in (c.path, c.old_path) if path}


def _lacks(old: bytes, accepted: bytes, work: bytes) -> bool:
    """Whether none of the lines that were added is there."""
    added = {line for line in accepted.splitlines() if line.strip()}.difference(old.splitlines())
    return bool(added) and added.isdisjoint(work.splitlines())
