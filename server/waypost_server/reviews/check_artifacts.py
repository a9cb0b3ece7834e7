"""Tells the files that a check wrote from those that somebody saved while it ran.

Nobody else writes in a clean copy. So the first time that files appear during a check, it is run
once more in one, and only what appears there too is the check's.
"""

from collections import Counter

from waypost_protocol.checks import Check
from waypost_server import runners
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.clean_runs import CleanCopies
from waypost_server.reviews.integrity import role
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.untracked_files import list_untracked

CODE_SUFFIXES = (".py", ".js", ".ts", ".go", ".rs", ".java")


async def changed_since(runner: WorkdirRunner, tree: str, after: Check | None = None) -> list[str]:
    """Returns the paths that differ from `tree` by now, other than check artifacts.

    Those that the check `after` has just written become artifacts.
    """
    workdir, were_artifacts = runner.workdir, runner.workdir.artifacts
    if after:
        workdir.note_tool_run(workdir.snapshot_at, is_build=runners.only_builds(after.run))
    now = await workdir.snapshot()
    changes = await workdir.snapshots.changes(tree, now) if now != tree else []
    changes = [change for change in changes if change.path not in workdir.artifacts]
    moved = [c.path for c in changes if not (c.status == "deleted" and c.path in were_artifacts)]
    written = [c for c in changes if c.status != "deleted" and _may_be_artifact(c.path)]
    if not after or not written:
        return moved
    tracked = set(
        map(escape_path, await workdir.snapshots.repository.git.records("ls-files", "-z"))
    )
    written = [change for change in written if change.path not in tracked]
    known = workdir.known.outputs_among(change.path for change in written)
    unknown = {c.path for c in written if c.status != "modified"} - known
    own = known | (await _written_in_a_copy(runner, after, tree, unknown) if unknown else set())
    await workdir.add_artifacts(sorted(own))
    workdir.artifacts = workdir.artifacts | own
    moved = [path for path in moved if path not in own]
    overwritten = [c.path for c in written if c.path in own and c.status == "modified"]
    if overwritten and workdir.worktree:
        ref = await workdir.worktree.keep(tree, "overwritten")
        moved += [f"{path} (kept as it was in {ref})" for path in overwritten]
    return moved


def _may_be_artifact(path: str) -> bool:
    # Code is reviewed, whatever wrote it.
    return role(path, ()) in ("other", "test") and not path.endswith(CODE_SUFFIXES)


async def _written_in_a_copy(
    runner: WorkdirRunner, check: Check, tree: str, appeared: set[str]
) -> set[str]:
    """Returns those of the new files that the check also writes in a clean copy."""
    workdir = runner.workdir
    beside = [*(await workdir.outside()).ignored, *sorted(workdir.artifacts)]
    copies = await CleanCopies.like_workdir(runner, beside)
    async with copies.of(tree) as (root, env):
        before = await list_untracked(root)
        await runner.run(check, root, env)
        new = map(escape_path, await list_untracked(root) - before)
        there = set(filter(_may_be_artifact, new))
    # Names with a time or a random part never match, but there are as many of the same form.
    unmatched = there - appeared - workdir.known.outputs_among(there)
    here, theirs = (Counter(map(_form, paths)) for paths in (appeared - there, unmatched))
    return {path for path in appeared if path in there or here[_form(path)] == theirs[_form(path)]}


def _form(path: str) -> tuple[int, ...]:
    return tuple(map(len, path.split("/")))
