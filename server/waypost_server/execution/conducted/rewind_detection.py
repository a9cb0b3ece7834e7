"""What is missing from a worktree whose agent went back to a commit before the accepted ones.

Handed in as they are, its files would undo those steps, in a commit that looks like any other.
"""

from waypost_server.workspace.snapshots import SnapshotStore
from waypost_server.workspace.tree_changes import changed_paths, lacking_changes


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
    return sorted(accepted.difference(edited)), await lacking_changes(store, old, new, work, edited)
