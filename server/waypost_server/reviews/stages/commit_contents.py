"""The stage that finds work which a commit would lack, and files that it should not hold."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from waypost_protocol.findings import Finding
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, blocker, note
from waypost_server.text import listed
from waypost_server.workspace import manifests, submodules
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.inventory import edited_dependencies
from waypost_server.workspace.outside_files import Outside, list_outside, on_disk
from waypost_server.workspace.venv_overlays import lent_sites

LARGE_BYTES = 5 * 2**20
NESTED = (
    "It has a .git of its own, so no commit would hold its files. "
    "Remove that .git, or have git ignore the folder."
)


async def run(context: Context, evidence: Evidence) -> Evidence:
    findings = [*_credentials(context), *await _large_files(context)]
    if context.spec.task:
        outside = await list_outside(context.workdir.root)
        findings += await asyncio.to_thread(list, _edited_dependencies(context, outside))
        if context.workdir.worktree:
            findings += await _left_out(context, outside)
    return Evidence(waivable=findings)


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


async def _large_files(context: Context) -> list[Finding]:
    """Returns a note on large untracked files, of which every snapshot keeps a copy."""
    workdir = context.workdir
    paths = [*(change.path for change in context.change_set.changes), *workdir.snapshots.untracked]
    sizes = await asyncio.to_thread(lambda: dict(_large_among(workdir.root, paths)))
    if sizes:
        tracked = await workdir.snapshots.repository.git.records("ls-files", "-z")
        for path in map(escape_path, tracked):
            sizes.pop(path, None)
    if not sizes:
        return []
    files = listed([f"{path} ({size / 2**20:.0f} MB)" for path, size in sorted(sizes.items())])
    fate = "would be committed" if workdir.worktree else "is copied into every snapshot"
    message = f"Large and untracked: {files}. It {fate}, unless git ignores it."
    return [note("largeFile", message)]


def _large_among(root: Path, paths: list[str]) -> Iterator[tuple[str, int]]:
    for path in paths:
        with suppress(OSError):
            if (size := on_disk(root, path).lstat().st_size) >= LARGE_BYTES:
                yield path, size


def _edited_dependencies(context: Context, outside: Outside) -> Iterator[Finding]:
    """Yields findings on edits to packages of which no clean copy could get the original."""
    workdir, task = context.workdir, context.spec.task
    assert task
    if any(manifests.MANIFEST.search(change.path) for change in context.change_set.changes):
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


async def _left_out(context: Context, outside: Outside) -> list[Finding]:
    root, inventory = context.workdir.root, context.workdir.inventory
    assert inventory
    problems = {path: NESTED for path in outside.repositories if not inventory.is_generated(path)}
    edited, _ = await submodules.edited_files(root)
    if changed := [path for path in edited if not inventory.is_generated(path)]:
        problems[changed[0]] = (
            f"No commit of this repository can hold an edit inside a submodule: {listed(changed)}. "
            "Undo it, and make the change outside."
        )
    for path in await submodules.with_unpushed_commits(root):
        problems[path] = "This submodule is at a commit that no clone could fetch. Move it back."
    return [blocker("workLeftOut", text, path=path.rstrip("/")) for path, text in problems.items()]
