"""One file on both sides of a reviewed change, for an editor's diff view."""

from waypost_protocol.errors import Refusal
from waypost_protocol.methods.review import FileVersions
from waypost_protocol.reviews import Review
from waypost_server.workspace.snapshots import SnapshotStore


async def read_versions(snapshots: SnapshotStore, review: Review, path: str) -> FileVersions:
    base, tree = review.base, review.tree
    changes = await snapshots.changes(base, tree) if base and tree else []
    change = next((change for change in changes if change.path == path), None)
    if not (base and tree and change):
        raise Refusal("notFound", f"Review {review.id} saw no change to {path!r}.")

    async def text(tree: str, path: str) -> str:
        content = (await snapshots.read(tree, [path])).get(path)
        if content is None or b"\0" in content:
            raise Refusal("limit", f"{path} is not text, or is over 1 MiB. `git diff` can show it.")
        return content.decode(errors="replace")

    return FileVersions(
        before=None if change.status == "added" else await text(base, change.old_path or path),
        after=None if change.status == "deleted" else await text(tree, path),
    )
