"""Keeps the person's stash from an agent, and repairs it if the agent gets round that."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from waypost_server.execution.conducted.checkout_watch import watched_stash
from waypost_server.execution.conducted.run_log import RunLog
from waypost_server.tasks.commands import controls
from waypost_server.tasks.workdir import Workdir
from waypost_server.text import listed
from waypost_server.workspace import stash_guard
from waypost_server.workspace.managed_folders import read_note, sidecar_of, write_note
from waypost_server.workspace.tree_changes import added_lines, changed_paths

NOTE = "stash.json"


class StashBefore(BaseModel):
    entries: dict[str, str]
    """The subject of each commit, newest first."""
    tree: str
    """The worktree's files."""


@dataclass(frozen=True)
class StashProtection:
    run_log: RunLog
    workdir: Workdir

    @property
    def _place(self) -> Path:
        """What our files lie beside: the worktree, or a stand-in for the person's checkout."""
        workdir = self.workdir
        return workdir.root if workdir.worktree else workdir.scratch / self.run_log.task_id

    async def before_attempt(self, tree: str) -> dict[str, str]:
        """Notes the stash as it is. Returns the variables that put the guard before git."""
        workdir, path = self.workdir, self.workdir.env.get("PATH", os.defpath)
        if not (git := shutil.which("git", path=path)):
            return {}
        repository = workdir.snapshots.repository
        entries = await repository.stash()
        write_note(self._place, NOTE, StashBefore(entries=entries, tree=tree))
        branch = workdir.worktree.branch if workdir.worktree else ""
        guard = [sys.executable, "-I", stash_guard.__file__, git, str(repository.common), branch]
        shim = sidecar_of(self._place) / "bin" / "git"
        shim.parent.mkdir(exist_ok=True)
        script = (
            '#!/bin/sh\nfor word; do [ "$word" = stash ] && '
            f'exec {shlex.join([*guard, ",".join(entries)])} "$@"; done\n'
            f'exec {shlex.quote(git)} "$@"\n'
        )
        shim.write_bytes(os.fsencode(script))
        shim.chmod(0o755)
        return {"PATH": f"{shim.parent}{os.pathsep}{path}"}

    async def after_attempt(self, *, cut_off: bool = False) -> str | None:
        """Puts right what the last attempt did to the stash. Says why, if it has to be redone.

        In a checkout, or if the attempt was `cut_off`, the person may have done it. Then it is
        only reported.
        """
        workdir, failure = self.workdir, None
        if not (before := read_note(self._place, NOTE, StashBefore)):
            return None
        now, worktree = await workdir.snapshots.repository.stash(), workdir.worktree
        for commit, subject in now.items() if worktree else ():
            is_agents = worktree and stash_guard.is_made_on(subject, worktree.branch)
            if is_agents and commit not in before.entries:
                await self._take_out(commit)
        for index, (commit, subject) in reversed(list(enumerate(before.entries.items()))):
            if commit in now and index:
                continue
            paths, also_edited = await self._applied(commit, before.tree)
            if commit not in now and paths and worktree and not cut_off:
                redo = await self._put_back(commit, subject, before.tree, paths, also_edited)
                failure = redo or failure
            else:
                await self._report(commit, paths, is_gone=commit not in now)
        (sidecar_of(self._place) / NOTE).unlink()
        return failure

    async def _report(self, commit: str, applied_to: list[str], *, is_gone: bool) -> None:
        kept = (
            f" It has left the stash, and is kept as {await self._keep(commit)}" if is_gone else ""
        )
        if applied_to:
            await self._warn(
                f"The work holds your stash entry's changes to {listed(applied_to)}.{kept}"
            )
        elif is_gone and commit not in watched_stash(self._place):
            await self._warn(f"You had a stash entry {commit[:7]}.{kept}")

    async def _take_out(self, commit: str) -> None:
        repository, ref = self.workdir.snapshots.repository, await self._keep(commit)
        if commit in (entries := list(await repository.stash())):
            await repository.git.run("stash", "drop", f"stash@{{{entries.index(commit)}}}")
        await self._warn(f"Some of the task's work was left in the stash. It is moved to {ref}.")

    async def _put_back(
        self, commit: str, subject: str, before: str, paths: list[str], also_edited: list[str]
    ) -> str | None:
        workdir, store = self.workdir, self.workdir.snapshots
        assert workdir.worktree
        await store.repository.git.run("stash", "store", "--quiet", "-m", subject, commit)
        work = await workdir.snapshot(fresh=True)
        ref = await workdir.worktree.keep(work, "with-stash") if also_edited else None
        await workdir.reset(await store.with_files_from(work, before, paths))
        await self._warn("The agent popped your stash entry. It is back, and out of the work.")
        return ref and (
            f"`git stash pop` took the user's own entry. {listed(also_edited)}: now as before, so "
            f"make your change there again, without using the stash. See {ref}."
        )

    async def _applied(self, commit: str, before: str) -> tuple[list[str], list[str]]:
        """Returns the files that have gained this entry's changes, and those that have more."""
        store, work = self.workdir.snapshots, await self.workdir.snapshot()
        parents = (await store.repository.git.text("rev-parse", f"{commit}^@")).split()
        old, new, *rest = [
            await store.repository.tree_of(c) for c in (parents[0], commit, *parents[2:])
        ]
        for untracked in rest:
            new = await store.with_files_from(new, untracked, await store.paths(untracked))
        both = sorted(
            await changed_paths(store, old, new) & await changed_paths(store, before, work)
        )
        differing = await changed_paths(store, new, work) if both else set()
        files = [await store.read(tree, both) for tree in (old, new, before, work)]
        mixed = []
        for path in differing.intersection(both):
            was, stashed, had, has = (versions.get(path, b"") for versions in files)
            if (lines := added_lines(was, stashed)) and lines <= added_lines(had, has):
                mixed.append(path)
        return sorted({*both} - differing | {*mixed}), sorted(mixed)

    async def _keep(self, commit: str) -> str:
        ref = f"refs/waypost/{self.run_log.task_id}/stash-{commit[:7]}"
        await self.workdir.snapshots.repository.git.run("update-ref", ref, commit)
        return ref

    async def _warn(self, text: str) -> None:
        await self.run_log.change(partial(controls.warn, text=text))
