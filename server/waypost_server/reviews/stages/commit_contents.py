"""The stage that finds work which a commit would lack, and files that it should not hold."""

import asyncio
from collections.abc import Iterator

from waypost_protocol.findings import Finding
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.text import agreeing, listed
from waypost_server.workspace import left_out_work
from waypost_server.workspace.dependency_edits import edited_dependencies
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.large_files import describe_large_files
from waypost_server.workspace.outside_files import Outside, on_disk
from waypost_server.workspace.venv_overlays import lent_sites


async def run(context: Context, evidence: Evidence) -> Evidence:
    workdir = context.workdir
    findings = [*_credentials(context), *_fixed_paths(context)]
    changed = [change.path for change in context.change_set.changes]
    if large := await describe_large_files(workdir.snapshots, changed):
        fate = "would be committed" if workdir.worktree else "is copied into every snapshot"
        findings.append(note("largeFile", f"{large} It {fate}, unless git ignores it."))
    if evidence.has_hard_failure and context.spec.staged not in (None, context.tree):
        findings += await _unstaged(context)
    if context.spec.task:
        outside = await workdir.outside()
        findings += await asyncio.to_thread(list, _edited_dependencies(context, outside))
        if workdir.inventory:
            left = await left_out_work.find(workdir.root, workdir.inventory, outside)
            findings += [blocker("workLeftOut", text, path=path) for path, text in left.items()]
    return Evidence(waivable=findings)


async def _unstaged(context: Context) -> list[Finding]:
    """Returns a note on what a failed check ran with, though it is not being committed."""
    changes = await context.workdir.snapshots.changes(context.spec.staged or "", context.tree)
    paths = [change.path for change in changes if change.path not in context.workdir.artifacts]
    verb, them = agreeing(paths, "is", "are"), agreeing(paths, "it", "them")
    message = (
        f"The checks ran with {listed(paths)}, which {verb} not staged. If that is the cause, "
        f"`git stash --keep-index --include-untracked` sets {them} aside."
    )
    return [note("unstagedFiles", message)] if paths else []


def _fixed_paths(context: Context) -> Iterator[Finding]:
    """Yields findings on files that work only where they lie now, even in a copy."""
    root = context.workdir.root
    for file in context.change_set.files:
        if bytes(root) not in (file.after or b"") or bytes(root) in (file.before or b""):
            continue
        if on_disk(root, file.path).is_symlink():
            message = "This link has the folder's absolute path, and would break in a clone."
            yield blocker("absolutePath", f"{message} Make it relative.", path=file.path)
        elif context.workdir.worktree and context.change_set.role(file.path) != "other":
            message = "This names the worktree by its absolute path, which no clone will have."
            yield blocker("absolutePath", message, path=file.path)


def _credentials(context: Context) -> Iterator[Finding]:
    inventory = context.workdir.inventory
    for change in context.change_set.changes:
        path = change.path
        if change.status not in ("added", "renamed") or not holds_credentials(path):
            continue
        if inventory and inventory.is_lent(path):
            message = f"{path} was lent from the checkout, and must stay ignored by git."
            yield blocker("credentialsFile", message, path=path)
        elif not holds_credentials(change.old_path or ""):
            message = "This new file may hold credentials. If it does, have git ignore it."
            yield note("credentialsFile", message, path=path)


def _edited_dependencies(context: Context, outside: Outside) -> Iterator[Finding]:
    """Yields findings on edits to packages of which no clean copy could get the original."""
    workdir, task = context.workdir, context.spec.task
    assert task
    if context.change_set.manifests:
        return
    if workdir.worktree:
        venv = workdir.env.get("VIRTUAL_ENV")
        folders = [escape_path(site) for site in lent_sites(workdir.root / venv)] if venv else []
    else:
        folders = outside.dependencies
    for folder in folders:
        if edited := edited_dependencies(workdir.root, folder, task.created_at.timestamp()):
            message = (
                f"{listed(edited)} changed during this task. No commit holds a change to an "
                "installed dependency: undo it, and change the project's own code instead."
            )
            yield blocker("dependencyEdited", message)
