"""Keeps a task where its agent works: in the same checkout, and on the same branch."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from waypost_protocol.tasks import Base, Task
from waypost_protocol.tools import Tool
from waypost_server.execution.attached.attached_task import Attached
from waypost_server.execution.task_updates import TaskUpdates
from waypost_server.runtime.call_identity import script_of
from waypost_server.sessions.edit_scope import changed_paths, within
from waypost_server.sessions.records import Call
from waypost_server.sessions.session_config import find_repository
from waypost_server.sessions.session_log import Entry
from waypost_server.shell.programs import option_value
from waypost_server.tasks import moved_base
from waypost_server.tasks.commands import controls, requirements
from waypost_server.text import one_line
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

MAX_CHECKOUTS = 10
MAX_PATH_CHARS = 300


def note_edits(entry: Entry, attached: Attached, call: Call) -> None:
    """Notes the checkouts in which a call evidently edited or committed."""
    if not call.tool or call.status == "error" or not attached.unfinished:
        return
    task, counters, home = attached.task, attached.counters, entry.env.get("HOME")
    edited = map(posixpath.dirname, changed_paths(call.tool, call.cwd, home))
    for folder in dict.fromkeys([*edited, *_committed_in(call.tool, call.cwd)]):
        if not (repository := find_repository(folder)):
            continue
        root = str(repository.root)
        if str(repository.common) != task.repository:
            if within(root, task.cwd):
                root = task.cwd  # a submodule, or a repository that the review will name
            elif root == home or root.startswith(f"{home}/."):
                continue  # harnesses keep their plans and notes among a person's dotfiles
        others = (each for each in counters.edited_checkouts if each != root)
        counters.edited_checkouts = [*others, root][-MAX_CHECKOUTS:]


def _committed_in(tool: Tool, cwd: str) -> Iterator[str]:
    for command in script_of(tool).commands:
        if command.program == "git" and "commit" in command.words and command.folder:
            options = command.words[1 : command.words.index("commit")]
            folder = posixpath.join(cwd, command.folder, option_value(options, "-C") or ".")
            if folder.startswith("/"):
                yield folder


@dataclass(frozen=True)
class WorkLocation:
    updates: TaskUpdates
    snapshots: Snapshots

    async def snapshot(self, task: Task) -> str:
        return await self.snapshots.of(await Repository.find(Path(task.cwd))).take()

    async def has_new_work(self, task: Task, before: str, tree: str) -> bool:
        """Whether a file has changed since `before`, other than back to how the task found it."""
        snapshots = self.snapshots.of(await Repository.find(Path(task.cwd)))
        changed = {change.path for change in await snapshots.changes(before, tree)}
        return any(each.path in changed for each in await snapshots.changes(task.base.tree, tree))

    async def follow(self, entry: Entry, attached: Attached) -> tuple[Attached, bool]:
        """Moves the task to where the work is. Also returns whether edits went anywhere else."""
        task, counters = attached.task, attached.counters
        edited, counters.edited_checkouts = counters.edited_checkouts, []
        folders = entry.state.last_cwd, entry.state.cwd, task.repository
        here = next(filter(None, (_checkout_of(task, folder) for folder in folders)), task.cwd)
        cwd, base = await self._first_with_work(
            attached, self._likely_places(attached, edited, here)
        )
        if cwd != task.cwd:
            counters.checkout = here
        if (cwd, base) != (task.cwd, task.base):
            if moved := _move_in_words(task, cwd, base):
                counters.whereabouts.append(moved)
                counters.start_tree = None
            task = await self.updates.apply(
                task.id, partial(requirements.follow, cwd=cwd, base=base)
            )
        elsewhere = [root for root in edited if root != cwd and Path(root).is_dir()]
        for root in elsewhere:
            place = one_line(entry.redact(root), MAX_PATH_CHARS)
            warning = f"The changes in {place} are unchecked: task {task.id} covers one checkout."
            if warning not in task.warnings:
                counters.whereabouts.append(warning)
                task = await self.updates.apply(task.id, partial(controls.warn, text=warning))
        return Attached(task, counters), bool(elsewhere)

    def _likely_places(self, attached: Attached, edited: list[str], here: str) -> list[str]:
        """Returns the checkouts in which to look for the work. `here` is the session's own."""
        task, others = attached.task, self.updates.tasks.unfinished()
        by_edits = [here] * (here in edited) + edited[::-1]
        by_folder = [here, task.cwd]
        if here == attached.counters.checkout:
            by_folder.reverse()  # the work has left the session behind
        elif any(other.cwd == here and other.id != task.id for other in others):
            by_folder.reverse()  # what has changed there is another task's
        return [root for root in (*by_edits, *by_folder) if _checkout_of(task, root) == root]

    async def _first_with_work(self, attached: Attached, roots: list[str]) -> tuple[str, Base]:
        """Returns the first checkout that differs from its base, or else the last, with that."""
        task = attached.task
        found = task.cwd, task.base
        for root in (distinct := list(dict.fromkeys(roots))):
            snapshots = self.snapshots.of(await Repository.find(Path(root)))
            found = root, (base := await moved_base.base_in(task, snapshots))
            if root == distinct[-1] or await snapshots.take() != base.tree:
                break
        return found


def _checkout_of(task: Task, folder: str | None) -> str | None:
    """Returns the top of the folder's checkout, if that is of the task's repository."""
    repository = find_repository(folder) if folder else None
    is_ours = repository and str(repository.common) == task.repository
    return str(repository.root) if repository and is_ours else None


def _move_in_words(task: Task, cwd: str, base: Base) -> str | None:
    if cwd != task.cwd:
        return f"The task followed the work into {one_line(cwd, MAX_PATH_CHARS)}."
    if base.tree != task.base.tree and base.branch != task.base.branch:
        return f"The task followed the work onto {base.branch or 'a detached HEAD'}."
    return None
