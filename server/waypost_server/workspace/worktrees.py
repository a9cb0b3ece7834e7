"""Worktrees that Waypost made: the only checkouts that it ever resets or commits in."""

import asyncio
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from waypost_protocol.errors import Refusal
from waypost_server.locks import KeyedLocks
from waypost_server.workspace import submodules
from waypost_server.workspace.folders import annex, erase
from waypost_server.workspace.git import Git, GitError, shown, without_repository
from waypost_server.workspace.index import stamp
from waypost_server.workspace.processes import Env, Processes, ProcessResult
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots

COMMIT_DEADLINE = 600.0
HOOK_OUTPUT = 8000
IGNORE_RULE_DEPTH = 10

# Git fails on meeting the half-written registration of another worktree.
_registries = KeyedLocks()


class Worktree:
    def __init__(
        self, snapshots: Snapshots, origin: Repository, path: Path, branch: str, run: Processes
    ) -> None:
        self.path = path
        self.branch = branch
        self._ref = f"refs/heads/{branch}"
        self._origin = origin
        self._repository = Repository(path, origin.common, origin.main)
        self._git = self._repository.git
        self._registry = _registries.of(origin.common)
        self._processes = run
        self._stores = snapshots
        self._settled: tuple[str, list[object]] | None = None
        self.snapshots = snapshots.of(self._repository)

    @classmethod
    def at(
        cls, snapshots: Snapshots, repository: Repository, path: Path, branch: str, run: Processes
    ) -> "Worktree":
        """Makes nothing."""
        path = path.resolve()
        if (path / ".git").is_dir() or any(
            checkout.is_relative_to(path) for checkout in (repository.root, repository.main)
        ):
            message = f"{shown(path)} holds a checkout that Waypost did not make. Move it away."
            raise Refusal("setup", message)
        return cls(snapshots, repository, path, branch, run)

    async def make_whole(self, tip: str) -> None:
        """Makes what is missing. A branch or files that exist already stay as they are."""
        async with self._registry:
            if not self.is_whole():
                await self._create(tip)

    def is_whole(self) -> bool:
        """The index is written last, so a worktree that has one was finished."""
        indexed = any((found / "index").exists() for found in self._registrations())
        return indexed and (self.path / ".git").is_file()

    def is_at(self, tip: str) -> bool:
        """True only if git's files are exactly as they were when we last put it at `tip`."""
        return self._settled is not None and self._settled == (tip, self._traces())

    def was_used_since(self, moment: float) -> bool:
        return self._processes.ran_in(self.path, moment)

    async def tip(self) -> str:
        """Empty if the branch is gone."""
        return await self._origin.git.text("rev-parse", "--verify", "-q", self._ref, ok=(0, 1))

    async def has_committed(self, tree: str, parent: str) -> bool:
        return not self.is_at(parent) and await self._tip_if(tree, parent) is not None

    async def unsaved(self, leave_out: Sequence[str], trunk: str | None = None) -> str | None:
        """What only this worktree holds. With `trunk`, its own branch is to go as well."""
        if not self.is_whole():
            return "Git no longer knows it as a worktree."
        head = await self._repository.head()
        staged = await self._git.run("diff-index", "--cached", "--name-only", "HEAD", "--", limit=0)
        tree = await self.snapshots.take(leave_out)
        if staged or not head or tree != await self._repository.tree_of(head):
            return "It has uncommitted changes."
        others = await self._git.records("ls-files", "-z", "--others", "--exclude-standard")
        if any(path.endswith(b"/") for path in others):
            return "It holds another repository."
        if inner := await submodules.holding_work(self._repository):
            return f"It has work inside the submodule {inner}."
        if not await self._repository.branch() or (
            trunk and not await self._repository.is_ancestor(self._ref, f"refs/heads/{trunk}")
        ):
            return "It has commits that are on no other branch."
        return None

    async def reclaim(self, tip: str) -> None:
        """Puts HEAD and the index on our branch at `tip`, whatever an agent did. Files stay."""
        if self.is_at(tip):
            return
        tip = await self._repository.resolve(tip)
        self._unlock()
        for registration in self._registrations():
            for unfinished in ("rebase-merge", "rebase-apply", "sequencer"):
                erase(registration / unfinished)
        await self._git.run("update-ref", "--no-deref", "-m", "waypost: reclaim", self._ref, tip)
        await self._git.run("symbolic-ref", "HEAD", self._ref)
        await self._git.run("reset", "--quiet", "--mixed", tip, "--")
        self._settle(tip)

    async def restore(self, tree: str, leave_out: Sequence[str] = ()) -> None:
        """Makes the files equal the snapshot. Ignored files, caches and `leave_out` stay."""
        store = self.snapshots
        if not (self._settled and self.is_at(self._settled[0])):
            self._unlock()
            await self._git.run("reset", "--quiet", "--mixed")
        # The snapshot's ignore rules go first, so that they decide what is kept. Changing one
        # can bring another to light.
        for _ in range(IGNORE_RULE_DEPTH):
            current = await store.take(leave_out)
            rules = [
                path
                for change in await store.changes(current, tree)
                for path in (change.path, change.old_path)
                if path and PurePosixPath(path).name == ".gitignore"
            ]
            if not rules:
                break
            await store.overwrite(await store.graft(current, tree, rules), leave_out)
        await store.overwrite(tree, leave_out)
        if await store.take(leave_out) != tree:
            # It holds ignored files, which count only while they are tracked.
            await self._stage(tree, await self._repository.head())

    async def commit(self, tree: str, parent: str, message: str, env: Env) -> str:
        """Commits exactly that snapshot, through the user's hooks and signing."""
        if not self.is_at(parent):
            parent = await self._repository.resolve(parent)
            if done := await self._tip_if(tree, parent):
                await self.reclaim(done)
                return done
            await self.reclaim(parent)
        finished = await self._run_commit(tree, parent, message, env)
        done = await self._tip_if(tree, parent)
        if done and finished.exit_code == 0:
            self._settle(done)
            return done
        await self.reclaim(parent)
        if finished.timed_out:
            cause = "git commit did not finish; a hook or signing may be waiting for input"
        elif finished.exit_code == 0:
            cause = "A git hook changed the commit, so it was no longer what had been reviewed"
        else:
            cause = "git commit was rejected"
        advice = f"Nothing was committed; the work is still in {shown(self.path)}."
        raise Refusal("setup", f"{cause}. {advice}\n{finished.output}".strip())

    async def save(self, tree: str, parent: str, ref: str, message: str) -> None:
        """Keeps a snapshot in the user's repository as a commit under `ref`. No hook runs."""
        parent = await self._repository.resolve(parent)
        await self.snapshots.publish(tree, await self._repository.tree_of(parent))
        git = self._git.using(**await self._missing_identity({}))
        words = message.encode(errors="replace")
        commit = await git.text("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=words)
        await git.run("update-ref", "--", ref, commit)

    async def remove(self, *, delete_branch: bool) -> None:
        for folder in (self.path, annex(self.path)):
            await asyncio.to_thread(erase, folder)
        self._stores.forget(self._repository)
        async with self._registry:
            self._unregister()
            if delete_branch and await self.tip():
                await self._origin.git.run("branch", "--delete", "--force", "--", self.branch)

    def _settle(self, tip: str) -> None:
        # A branch that is packed, or kept in another format, has no file that would show a move.
        self._settled = (tip, traces) if (traces := self._traces()) else None

    def _traces(self) -> list[object]:
        try:
            (folder,) = self._registrations()
            branch = (self._origin.common / self._ref).read_bytes()
            names = sorted(path.name for path in folder.iterdir())
            index = stamp(folder / "index")
            return [branch, (folder / "HEAD").read_bytes(), names, index] if index else []
        except (OSError, ValueError):
            return []

    async def _create(self, tip: str) -> None:
        self._unregister()
        if self.path.exists() and any(found.name != ".git" for found in self.path.iterdir()):
            # Probably half a checkout, but possibly work whose registration was lost.
            self.path.rename(f"{self.path}.abandoned-{uuid.uuid4().hex[:8]}")
        erase(self.path)
        git = self._origin.git
        start = None if await self.tip() else await self._origin.resolve(tip)
        try:
            if start:
                await git.run("branch", "--no-track", "--", self.branch, start)
            await git.run("worktree", "add", "--no-checkout", "--", self.path, self.branch)
        except GitError as error:
            raise Refusal(
                "setup", f"Git cannot make a worktree on {self.branch}: {error}"
            ) from None
        await self._git.run("read-tree", "--reset", "-u", "HEAD")
        if start:
            self._settle(start)

    def _registrations(self) -> list[Path]:
        """Git's records of this worktree. `git worktree prune` would take others' too."""
        found = []
        for pointer in self._origin.common.glob("worktrees/*/gitdir"):
            with suppress(OSError):
                target = os.fsdecode(pointer.read_bytes()).removesuffix("\n")
                if (pointer.parent / target).resolve() == self.path / ".git":
                    found.append(pointer.parent)
        return found

    def _unregister(self) -> None:
        self._unlock()
        for registration in self._registrations():
            erase(registration)

    def _unlock(self) -> None:
        """Removes the locks of a git that was killed. Nothing else runs here between steps."""
        locks = [lock for found in self._registrations() for lock in found.glob("*.lock")]
        for lock in (*locks, self._origin.common / f"{self._ref}.lock"):
            with suppress(FileNotFoundError, NotADirectoryError):
                lock.unlink()

    async def _tip_if(self, tree: str, parent: str) -> str | None:
        if tip := await self.tip():
            shape = await self._git.text("rev-parse", f"{tip}^{{tree}}", f"{tip}^@")
            if shape.split() == [tree, parent]:
                return tip
        return None

    async def _stage(self, tree: str, base: str | None) -> None:
        known = f"{base}^{{tree}}" if base else await self.snapshots.empty()
        await self.snapshots.publish(tree, known)
        await self._git.run("read-tree", "--reset", tree)

    async def _run_commit(self, tree: str, parent: str, message: str, env: Env) -> ProcessResult:
        env = {**without_repository(env), **self._git.variables, "GIT_TERMINAL_PROMPT": "0"}
        env.pop("GPG_TTY", None)
        asked = asyncio.gather(
            self._missing_identity(env), self._absent_hooks(), self._has_hooks(env)
        )
        try:
            await self._stage(tree, parent)
        finally:
            identity, hooks, hooked = await asked
        # Housekeeping would go to the background, and be killed with the rest of the family.
        argv = ["git", "-C", str(self.path), "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
        if hooks:
            argv += ["-c", f"core.hooksPath={hooks}"]
        return await self._processes.run(
            [*argv, "commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"],
            # With no hook it changes no file, and so does not count as a use of the worktree.
            cwd=self.path if hooked else self.path.parent,
            env=env | identity,
            timeout=COMMIT_DEADLINE,
            stdin=message,
            keep=HOOK_OUTPUT,
        )

    async def _has_hooks(self, env: Env) -> bool:
        ask = ("config", "--get-regexp", r"^(core\.hookspath$|hook\.)")
        settings = (await Git(self.path, env).text(*ask, ok=(0, 1))).splitlines()
        files = self._origin.common.glob("hooks/*")
        # One setting is our own, which keeps hooks out of every other call.
        return len(settings) > 1 or any(file.suffix != ".sample" for file in files)

    async def _absent_hooks(self) -> Path | None:
        """Husky keeps its hooks in an ignored folder, which a worktree lacks."""
        setting = ("config", "--local", "--path", "core.hooksPath")
        folder = await self._git.text(*setting, ok=(0, 1))
        return None if (self.path / folder).exists() else self._origin.root / folder

    async def _missing_identity(self, env: Env) -> dict[str, str]:
        git = Git(self.path, {**env, **self._git.variables})
        fallback = {}
        for role in ("AUTHOR", "COMMITTER"):
            ask = ("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT")
            if not await git.text(*ask, ok=(0, 128)):
                fallback[f"GIT_{role}_NAME"] = "Waypost"
                fallback[f"GIT_{role}_EMAIL"] = "waypost@localhost"
        return fallback
