"""Says in one line what changed in the person's checkout during a run, and keeps what was there.

The person may be working there, so nobody is blamed, and nothing is paused or put back.
"""

import asyncio
import hashlib
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.execution.conducted.kept_credentials import keep_credentials
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.tasks.commands import controls
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.workdirs import Workdirs
from waypost_server.text import listed
from waypost_server.workspace.fast_forward import was_only_landed_on
from waypost_server.workspace.git import GitError, escape_path
from waypost_server.workspace.large_files import LARGE_BYTES
from waypost_server.workspace.managed_folders import read_note, sidecar_of, write_note
from waypost_server.workspace.outside_files import list_outside, signature
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import SnapshotStore
from waypost_server.workspace.tree_changes import changed_paths

log = logging.getLogger(__name__)

NOTE = "checkout.json"
MAX_LISTED = 12
# Ours, and those that any editor's fetch moves.
_UNWATCHED = (
    "refs/waypost/",
    "refs/heads/waypost/",
    "refs/remotes/",
    "refs/prefetch/",
    "refs/stash",
)


class CheckoutState(BaseModel):
    root: str
    tree: str
    head: str | None
    refs: dict[str, str]
    stash: list[str]
    signatures: dict[str, str]
    """Of all that no snapshot holds: each ignored entry, the index, and git's settings."""


def watched_stash(worktree: Path) -> list[str]:
    """Returns the stash entries whose loss the run's closing line would name."""
    state = read_note(worktree, NOTE, CheckoutState)
    return state.stash if state else []


@dataclass(frozen=True)
class CheckoutWatch:
    run_log: RunLog
    workdirs: Workdirs

    async def begin(self, task: Task) -> None:
        """Notes how the checkout is, unless a run that was killed has yet to be reported on."""
        path = self.workdirs.path(task)
        if task.branch and not read_note(path, NOTE, CheckoutState):
            try:
                write_note(path, NOTE, await self._state(await origin_of(task)))
            except (Refusal, GitError) as error:
                log.warning("The checkout of task %s is not watched: %s", task.id, error)

    async def report(self, task: Task) -> None:
        path = self.workdirs.path(task)
        if not task.branch or not (before := read_note(path, NOTE, CheckoutState)):
            return
        try:
            repository = await origin_of(task)
            if escape_path(repository.root) == before.root:
                await self._compare(repository, before)
        except (Refusal, GitError) as error:
            text = f"It is not known whether your checkout changed during this run: {error}"
            await self.run_log.change(partial(controls.warn, text=text))
        (sidecar_of(path) / NOTE).unlink(missing_ok=True)

    async def _compare(self, repository: Repository, before: CheckoutState) -> None:
        store, now = self.workdirs.snapshots.of(repository), await self._state(repository)
        before = await _after_landings(store, before, now)
        files = await changed_paths(store, before.tree, now.tree)
        changed = [*sorted(files), *_differing(before.signatures, now.signatures)]
        tasks = [await self.run_log.task(), *self.run_log.updates.tasks.unfinished()]
        of_tasks = {f"refs/heads/{task.branch}" for task in tasks}
        for ref in (ref for ref in _differing(before.refs, now.refs) if ref not in of_tasks):
            was = f"was {before.refs[ref][:7]}" if ref in before.refs else "new"
            changed.append(f"{ref.removeprefix('refs/heads/')} ({was})")
        if before.stash != now.stash:
            gone = [commit[:7] for commit in before.stash if commit not in now.stash]
            changed.append(f"the stash (had {listed(gone)})" if gone else "the stash")
        if changed:
            kept = await self._keep_uncommitted(store, before, files)
            text = f"Changed in your checkout during this run: {listed(changed, MAX_LISTED)}.{kept}"
            await self.run_log.change(partial(controls.warn, text=text))

    async def _keep_uncommitted(
        self, store: SnapshotStore, before: CheckoutState, files: set[str]
    ) -> str:
        if not before.head or not files:
            return ""
        committed = await store.repository.tree_of(before.head)
        lost = sorted(files & await changed_paths(store, committed, before.tree))
        contents, places = await store.read(before.tree, lost, LARGE_BYTES), []
        id = self.run_log.task_id
        if secret := {path: data for path, data in contents.items() if holds_credentials(path)}:
            places.append(str(keep_credentials(self.workdirs.home, id, secret)))
        if others := [path for path in contents if path not in secret]:
            tree = await store.with_files_from(committed, before.tree, others)
            places.append(ref := f"refs/waypost/{id}/checkout-{tree[:7]}")
            await store.save(tree, before.head, ref, "Uncommitted files, as a run found them")
        return f" Your files as they were: {' and '.join(places)}" if places else ""

    async def _state(self, repository: Repository) -> CheckoutState:
        git, root = repository.git, repository.root
        tree, head, branch, listing, index, outside = await asyncio.gather(
            self.workdirs.snapshots.of(repository).take(),
            repository.head(),
            repository.branch(),
            git.run("for-each-ref", "--format=%(refname) %(objectname)"),
            git.run("ls-files", "-z", "--stage"),
            list_outside(root),
        )
        refs = dict(line.partition(" ")[::2] for line in escape_path(listing).split("\n") if line)
        entries = [*outside.ignored, *outside.dependencies, *outside.repositories]
        signatures = await asyncio.to_thread(_signatures, root, entries, repository.common)
        signatures["the index"] = hashlib.sha256(index).hexdigest()
        signatures["HEAD"] = branch or head or ""
        return CheckoutState(
            root=escape_path(root),
            tree=tree,
            head=head,
            refs={ref: at for ref, at in refs.items() if not ref.startswith(_UNWATCHED)},
            stash=list(await repository.stash()),
            signatures=signatures,
        )


async def _after_landings(
    store: SnapshotStore, before: CheckoutState, now: CheckoutState
) -> CheckoutState:
    """Returns the earlier state with what landings have changed since, as the person asked."""
    state, repository = before.model_copy(deep=True), store.repository
    for ref in (ref for ref in _differing(before.refs, now.refs) if ref in before.refs):
        old, new = before.refs[ref], now.refs.get(ref)
        if not new or not await was_only_landed_on(repository, ref, old):
            continue
        state.refs[ref] = new
        if (before.head, now.head) == (old, new):
            trees = await repository.tree_of(old), await repository.tree_of(new)
            landed = sorted(await changed_paths(store, *trees))
            state.tree, state.head = await store.with_files_from(state.tree, trees[1], landed), new
            state.signatures["the index"] = now.signatures["the index"]
    return state


def _signatures(root: Path, entries: list[str], common: Path) -> dict[str, str]:
    found = {entry: signature(root, entry) for entry in entries}
    found[".git/config"] = hashlib.sha256((common / "config").read_bytes()).hexdigest()
    return found | {".git/hooks": signature(common, "hooks")}


def _differing(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
