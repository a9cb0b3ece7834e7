"""What lies outside the snapshot, and may be the reason that the checks passed.

A worktree began clean, so all that was not lent to it is suspect. A person's checkout is full of
ignored files, and there only those are that this change has to do with.
"""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from waypost_server.reviews.change_set import has_more_matches, paths_of
from waypost_server.reviews.clean_runs import is_named
from waypost_server.reviews.context import Context
from waypost_server.tasks import scope_globs
from waypost_server.tasks.record import TaskRecord
from waypost_server.workspace import submodules
from waypost_server.workspace.dependency_edits import edited_dependencies
from waypost_server.workspace.git import Git
from waypost_server.workspace.outside_files import (
    Outside,
    is_build_output,
    is_installed,
    is_report,
    is_under,
    list_outside,
    on_disk,
    stem,
    walk,
    written_since,
)

MAX_SUSPECTS = 200


@dataclass
class Suspects:
    causes: dict[str, str] = field(default_factory=dict)
    """Files and folders, each with the reason that no commit holds it."""
    doubtful: set[str] = field(default_factory=set)
    """Those of a checkout that the checks may always have needed."""
    reinstall: bool = False
    """Whether dependencies or build output may differ from what a fresh set-up gives."""
    afresh: bool = False
    """Whether even the checkout's dependencies are no longer what `setup` would install."""

    def add(self, paths: list[str], cause: str, *, doubtful: bool = False) -> None:
        new = [path for path in paths if path not in self.causes][:MAX_SUSPECTS]
        self.causes |= dict.fromkeys(new, cause)
        self.doubtful.update(new if doubtful else ())


IGNORED = "which git ignores. Move it, or correct .gitignore"
BUILT = (
    "which is build output that no commit holds, and may be stale. "
    "The checks or `setup` have to build what they need from the sources"
)
BUILT_OR_WRITTEN = (
    "which git ignores. If it is build output, a check or `setup` has to build it. "
    "If it is source, move it, or correct .gitignore"
)
EDITED = (
    "as changed here. No commit holds a change to an installed dependency: "
    "change the project's own code or its manifest instead"
)
LENT = "as edited here. It is a copy of an ignored file, so no commit holds that edit"
NESTED = "which has a .git of its own, so no commit holds its files"
IN_SUBMODULE = "which is uncommitted work in a submodule"
UNSTAGED = "as it is on disk, which is not what is staged. `git add` it"
EMPTY = "an empty folder, which git cannot hold. Have the code make it, or put a file in it"
LINE_ENDS = "with its CRLF line ends, which git converts. Mark it `-text` in .gitattributes"
LEFT = "which an earlier run of a check left, and no commit holds"


async def find(context: Context, outside: Outside) -> Suspects:
    found, workdir, staged = Suspects(), context.workdir, context.spec.staged
    if staged and staged != context.tree:
        differing = paths_of(await workdir.snapshots.changes(staged, context.tree))
        found.add([path for path in differing if path not in workdir.artifacts], UNSTAGED)
    changed, new = await submodules.edited_files(workdir.root)
    found.add([*changed, *new], IN_SUBMODULE)
    for path in outside.repositories:
        if await _is_used(context, path):
            found.add([path], NESTED, doubtful=await _is_the_persons_clone(context, path))
    for inner in await submodules.commits(workdir.root) if workdir.worktree else ():
        ignored = (await list_outside(on_disk(workdir.root, inner))).ignored
        found.add([f"{inner}/{path}" for path in ignored], IN_SUBMODULE)
    await asyncio.to_thread(_unlike_the_snapshot, context, outside, found)
    await asyncio.to_thread(
        _in_worktree if workdir.worktree else _in_checkout, context, outside, found
    )
    return found


def _unlike_the_snapshot(context: Context, outside: Outside, found: Suspects) -> None:
    """Adds empty folders, and files that a clone gets with other line ends."""
    root, inventory, files = (
        context.workdir.root,
        context.workdir.inventory,
        context.change_set.files,
    )
    if inventory:
        found.add([path for path in outside.empty if not inventory.is_generated(path)], EMPTY)
    else:
        used = [path for path in outside.empty if _is_newly_named(context, path)]
        found.add(used, EMPTY, doubtful=True)
    for file in files:
        with suppress(OSError):
            if file.after is None:
                folder = PurePosixPath(file.path).parent
                found.add(
                    [] if any(on_disk(root, str(folder)).iterdir()) else [f"{folder}/"], EMPTY
                )
            elif b"\n" in file.after and b"\r\n" not in file.after and b"\0" not in file.after:
                with on_disk(root, file.path).open("rb") as content:
                    found.add([file.path] if b"\r\n" in content.read(1 << 16) else [], LINE_ENDS)


def _in_worktree(context: Context, outside: Outside, found: Suspects) -> None:
    workdir, inventory = context.workdir, context.workdir.inventory
    assert inventory
    for entry in outside.ignored:
        if inventory.is_lent(entry):
            found.add(inventory.edited_copies(workdir.root, entry), LENT)
        elif inventory.is_built_anew(workdir.root, entry, time.time() - context.runner.budget.used):
            continue
        elif not (is_report(entry) and inventory.is_generated(entry)) or inventory.written_by_hand(
            workdir.root, Outside([entry])
        ):
            built = BUILT if inventory.is_generated(entry) else BUILT_OR_WRITTEN
            found.add([entry], built if is_build_output(entry) else IGNORED)
    found.add([path for path in sorted(workdir.artifacts) if not is_report(path)], LEFT)
    for entry in outside.dependencies:
        if inventory.has_changed_dependencies(workdir.root, entry):
            found.reinstall = True
            edited = edited_dependencies(workdir.root, entry, inventory.at)
            found.add(edited, EDITED)
    found.afresh = bool(workdir.provisions.setup and context.change_set.manifests)
    found.reinstall |= found.afresh


def _in_checkout(context: Context, outside: Outside, found: Suspects) -> None:
    workdir, change_set, task = context.workdir, context.change_set, context.spec.task
    ignored = [
        path
        for path in outside.ignored
        if not is_installed(workdir.root / path)
        and not any(is_under(path, lent) for lent in workdir.link)
    ]
    code = [
        path
        for path in ignored
        if change_set.role(path) != "other" or (path.endswith("/") and stem(path).isidentifier())
    ]
    rules = [
        line.decode(errors="replace")
        for file in change_set.files
        if PurePosixPath(file.path).name == ".gitignore"
        for line in {*(file.after or b"").splitlines()} - {*(file.before or b"").splitlines()}
    ]
    found.add([p for p in scope_globs.matching(rules, code) if not p.endswith("/")], IGNORED)
    if isinstance(task, TaskRecord):
        began, earlier = task.created_at.timestamp(), task.internal.ignored
        for path in ignored:
            named = not is_report(path) or _is_newly_named(context, path)
            if named and written_since(workdir.root, path, began):
                is_new = earlier is not None and path not in earlier and not is_build_output(path)
                found.add([path], BUILT if is_build_output(path) else IGNORED, doubtful=not is_new)
    stale = [path for path in ignored if is_build_output(path) and _is_stale(context, path)]
    found.add(stale, BUILT, doubtful=True)
    used = [
        path for path in ignored if not is_build_output(path) and _is_newly_named(context, path)
    ]
    found.add(used, IGNORED, doubtful=True)
    built = any(map(is_build_output, found.doubtful))
    installed = task and any(
        written_since(workdir.root, folder, task.created_at.timestamp())
        for folder in outside.dependencies
        if workdir.provisions.setup
    )
    found.afresh = bool(workdir.provisions.setup and (installed or context.change_set.manifests))
    found.reinstall = found.afresh or bool(workdir.provisions.setup and built)


def _is_newly_named(context: Context, path: str) -> bool:
    word = re.compile(rb"(?<!\w)%b(?!\w)" % re.escape(stem(path).encode()))
    change_set = context.change_set
    code = (file for file in change_set.files if change_set.role(file.path) != "other")
    in_command = any(path.rstrip("/") in command for command in change_set.commands)
    return in_command or any(has_more_matches(word, file) for file in code)


def _is_stale(context: Context, folder: str) -> bool:
    """Whether it has a file named like a source that is gone, or that was changed after it."""
    root, edits = context.workdir.root, {}
    for path in paths_of(context.change_set.having("source")):
        file = on_disk(root, path)
        edits[stem(path)] = file.lstat().st_mtime if file.exists() else float("inf")
    return bool(edits) and any(
        built.st_mtime < edits.get(stem(path), 0) for path, built in walk(root, folder)
    )


async def _is_the_persons_clone(context: Context, repository: str) -> bool:
    """Whether a repository inside a checkout was there before the task, or came from a remote."""
    task = context.spec.task
    if context.workdir.worktree:
        return False
    if isinstance(task, TaskRecord) and task.internal.ignored is not None:
        return repository in task.internal.ignored
    return bool(await Git.at(on_disk(context.workdir.root, repository)).run("remote", ok=(0, 128)))


async def _is_used(context: Context, repository: str) -> bool:
    """Whether a check or any file names a repository that lies inside this one."""
    if any(is_named(repository, command) for command in context.change_set.commands):
        return True
    name = PurePosixPath(repository).name
    return bool(await context.workdir.snapshots.search(context.tree, name, limit=1))
