"""Tells the files that a check wrote from those that somebody saved while it ran."""

from waypost_protocol.checks import Check
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.integrity import role
from waypost_server.workspace.snapshots import Change

CODE_SUFFIXES = (".py", ".js", ".ts", ".go", ".rs", ".java")


async def changed_since(runner: WorkdirRunner, tree: str, after: Check | None = None) -> list[str]:
    """Returns the paths that differ from `tree` by now, other than check artifacts."""
    workdir = runner.workdir
    now = await workdir.snapshot()
    changes = await workdir.snapshots.changes(tree, now) if now != tree else []
    if after and (artifacts := [c.path for c in changes if _is_check_artifact(c)]):
        await workdir.add_artifacts(artifacts)
    return [change.path for change in changes if change.path not in workdir.artifacts]


def _is_check_artifact(change: Change) -> bool:
    # Code that appears while a check runs may be anyone's, so it is never passed over.
    is_code = change.path.endswith(CODE_SUFFIXES)
    return change.status == "added" and role(change.path, ()) in ("other", "test") and not is_code
