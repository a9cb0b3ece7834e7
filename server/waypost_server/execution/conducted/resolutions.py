"""Sees what an agent has made of its target's changes, and of the conflicts with them."""

import re
from functools import partial

from waypost_protocol.tasks import Task
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.tasks.combination import Combination
from waypost_server.tasks.commands import landings, later_words
from waypost_server.tasks.commands.runs import tip_of
from waypost_server.tasks.lifecycle import combination_of
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import listed
from waypost_server.workspace.snapshots import MIB, SnapshotStore
from waypost_server.workspace.tree_changes import changed_paths

MAX_LISTED = 20
MAX_FILE_BYTES = 64 * MIB
_MARKER = re.compile(rb"(?m)^(?:<{7,}|>{7,}|\|{7,}) .*")


async def fault_of(run_log: RunLog, task: Task, workdir: Workdir) -> str | None:
    """Returns why the attempt cannot go to review, if it cannot."""
    if not (combination := combination_of(task)):
        return None
    if undone := await _put_back(run_log, task, combination, workdir):
        return undone
    store, work, conflicts = workdir.snapshots, await workdir.snapshot(), combination.conflicts
    sides = combination.onto.tree, tip_of(task)[1]
    if marked := await with_markers(store, work, sides, conflicts):
        return f"Conflict markers are left in {listed(marked, MAX_LISTED)}."
    # Where a file and a folder want one name, git moves the file aside.
    if aside := {path for path in conflicts if "~" in path}:
        now, *before = [{*await store.paths(tree)} for tree in (work, *sides)]
        if left := sorted((aside & now).difference(*before)):
            return f"Git had no place for {listed(left, MAX_LISTED)}. Move it, or delete it."
    return None


async def with_markers(
    store: SnapshotStore, tree: str, sides: tuple[str, str], paths: list[str]
) -> list[str]:
    """Returns those of the paths that have a conflict marker which neither side had."""
    now, *before = [await store.read(each, paths, MAX_FILE_BYTES) for each in (tree, *sides)]
    had = {line for side in before for text in side.values() for line in _MARKER.findall(text)}
    return [path for path, text in now.items() if not had.issuperset(_MARKER.findall(text))]


async def _put_back(
    run_log: RunLog, task: Task, combination: Combination, workdir: Workdir
) -> str | None:
    """Restores the target's changes to files that the agent has reset, and says so.

    One that does it again, or after a person's note, may have a reason. Then the person decides.
    """
    store, work, (_, old) = workdir.snapshots, await workdir.snapshot(), tip_of(task)
    reset = await changed_paths(store, old, combination.tree)
    reset -= await changed_paths(store, old, work)
    reset -= {change.old_path for change in await store.changes(combination.tree, work)}
    reset -= {*combination.agreed}
    # To keep the task's side of a conflict is a resolution, unless more goes with it.
    lost = reset - ({*combination.conflicts} - {*combination.partly_merged})
    if not lost:
        return None
    said = f"what {combination.onto.branch} has changed in {listed(sorted(reset), MAX_LISTED)}"
    is_repeat = lost.issubset(combination.put_back)
    if is_repeat or later_words.count(task) > combination.notes:
        told = f"The agent has {'again ' * is_repeat}undone {said}."
        await run_log.change(partial(landings.ask_about_undoing, paths=sorted(reset), message=told))
        return None
    await workdir.reset(await store.with_files_from(work, combination.tree, sorted(reset)))
    await run_log.change(partial(landings.note_put_back, paths=sorted(lost)))
    return (
        f"It undid {said}. That is put back, and the rest of the work is kept. "
        "Do not reset or check out files."
    )
