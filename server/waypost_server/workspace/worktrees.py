"""Worktrees that Waypost made: the only checkouts that it ever resets or commits in."""

import asyncio
import os
import shlex
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from waypost_protocol.errors import Refusal
from waypost_server.locks import KeyedLocks
from waypost_server.text import listed
from waypost_server.workspace import branch_ownership, submodules
from waypost_server.workspace.commit_hooks import GitWithHooks, HookObjected, HookRewrote
from waypost_server.workspace.git import GitError, escape_path
from waypost_server.workspace.managed_folders import remove_folder, sidecar_of
from waypost_server.workspace.processes import Env, Processes
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshot_index import fingerprint
from waypost_server.workspace.snapshots import Snapshots

MAX_IGNORE_ROUNDS = 10
OWN_ACTION = "waypost"
"""Begins the reflog's entry when Waypost moves a branch."""

# Git fails on meeting the half-written registration of another worktree.
_registry_locks = KeyedLocks()


class Worktree:
    def __init__(
        self, snapshots: Snapshots, origin: Repository, path: Path, branch: str, run: Processes
    ) -> None:
        self.path = path
        self.branch = branch
        self._ref = f"refs/heads/{branch}"
        self._task_id = path.parent.name.partition("-")[0]
        self._origin = origin
        self._repository = Repository(path, origin.common, origin.main)
        self._git = self._repository.git
        self._registry_lock = _registry_locks.of(origin.common)
        self._processes = run
        self._hooked = GitWithHooks(self._repository, origin.root, run, OWN_ACTION)
        self._stores = snapshots
        self._known_state: tuple[str, list[object]] | None = None
        self.snapshots = snapshots.of(self._repository)

    @classmethod
    def at(
        cls, snapshots: Snapshots, repository: Repository, path: Path, branch: str, run: Processes
    ) -> "Worktree":
        """Returns the worktree for this path, without creating it."""
        path = path.resolve()
        if (path / ".git").is_dir() or any(
            checkout.is_relative_to(path) for checkout in (repository.root, repository.main)
        ):
            message = (
                f"{escape_path(path)} holds a checkout that Waypost did not make. Move it away."
            )
            raise Refusal("setup", message)
        return cls(snapshots, repository, path, branch, run)

    async def create_if_missing(self, tip: str) -> None:
        """Makes what is missing. A branch or files that exist already stay as they are."""
        async with self._registry_lock:
            if not self.is_complete():
                await self._create(tip)

    def is_complete(self) -> bool:
        """Whether it exists and was finished. Its index tells, since that is written last."""
        indexed = any((found / "index").exists() for found in self._registrations())
        return indexed and (self.path / ".git").is_file()

    def is_at(self, tip: str) -> bool:
        """Whether git's files are exactly as they were when we last put it at `tip`."""
        return self._known_state is not None and self._known_state == (tip, self._git_state())

    def was_used_since(self, moment: float) -> bool:
        return self._processes.ran_in(self.path, moment)

    async def tip(self) -> str:
        """Returns the branch's commit, or "" if the branch is gone."""
        return await self._origin.git.text("rev-parse", "--verify", "-q", self._ref, ok=(0, 1))

    async def has_committed(self, tree: str, parent: str) -> bool:
        return not self.is_at(parent) and await self._matching_tip(tree, parent) is not None

    async def unsaved(self, leave_out: Sequence[str], trunk: str | None = None) -> str | None:
        """Says what only this worktree holds. With `trunk`, its own branch is to go as well."""
        if not self.is_complete():
            return "Git no longer knows it as a worktree."
        head = await self._repository.head()
        staged = await self._git.run("diff-index", "--cached", "--name-only", "HEAD", "--", limit=0)
        tree = await self.snapshots.take(leave_out)
        if staged or not head or tree != await self._repository.tree_of(head):
            return "It has uncommitted changes."
        others = await self._git.records("ls-files", "-z", "--others", "--exclude-standard")
        if any(path.endswith(b"/") for path in others):
            return "It holds another repository."
        changed, new = await submodules.edited_files(self.path)
        if inner := [*changed, *new, *await submodules.with_unpushed_commits(self.path)]:
            return f"It has work inside a submodule: {listed(inner)}."
        if not await self._repository.branch() or (
            trunk and not await self._repository.is_ancestor(self._ref, f"refs/heads/{trunk}")
        ):
            return "It has commits that are on no other branch."
        return None

    async def reset_head(self, tip: str) -> None:
        """Puts HEAD and the index on our branch at `tip`, whatever an agent did. Files stay."""
        if self.is_at(tip):
            return
        tip = await self._repository.resolve(tip)
        self._remove_stale_locks()
        for registration in self._registrations():
            for unfinished in ("rebase-merge", "rebase-apply", "sequencer"):
                remove_folder(registration / unfinished)
        await self._git.run("update-ref", "--no-deref", "-m", "waypost: reclaim", self._ref, tip)
        await self._git.run("symbolic-ref", "HEAD", self._ref)
        await self._git.run("reset", "--quiet", "--mixed", tip, "--")
        self._remember_state(tip)

    async def restore(self, tree: str, leave_out: Sequence[str] = ()) -> None:
        """Makes the files equal the snapshot. Ignored files, caches and `leave_out` stay."""
        store = self.snapshots
        if not (self._known_state and self.is_at(self._known_state[0])):
            self._remove_stale_locks()
            await self._git.run("reset", "--quiet", "--mixed")
        # The snapshot's ignore rules go first, so that they decide what is kept. Changing one
        # can bring another to light.
        for _ in range(MAX_IGNORE_ROUNDS):
            current = await store.take(leave_out)
            rules = [
                path
                for change in await store.changes(current, tree)
                for path in (change.path, change.old_path)
                if path and PurePosixPath(path).name == ".gitignore"
            ]
            if not rules:
                break
            await store.overwrite(await store.with_files_from(current, tree, rules), leave_out)
        await store.overwrite(tree, leave_out)
        if await store.take(leave_out) != tree:
            # It holds ignored files, which count only while they are tracked.
            await self._stage(tree, await self._repository.head())

    async def commit(
        self, tree: str, parent: str, message: str, env: Env, has_hooks: bool = True
    ) -> str:
        """Commits exactly that snapshot, which the files hold, through hooks and signing.

        Otherwise it leaves no commit, and raises HookRewrote, HookObjected or a Refusal.
        """
        if not self.is_at(parent):
            parent = await self._repository.resolve(parent)
            if done := await self._matching_tip(tree, parent):
                await self.reset_head(done)
                return done
            await self.reset_head(parent)
        await self._stage(tree, parent)
        command = ("commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")
        finished, hook = await self._hooked.run(command, env, message, has_hooks)
        done = await self._matching_tip(tree, parent)
        if done and finished.exit_code == 0:
            self._remember_state(done)
            return done
        rewritten = tree
        if finished.exit_code == 0 or (hook and hook.could_run):
            with suppress(GitError):
                if hook:  # one that fails leaves its fixes unstaged
                    await self._git.run("add", "--update")
                made = ("write-tree",) if hook else ("rev-parse", "HEAD^{tree}")
                rewritten = await self._git.text(*made)
        await self.reset_head(parent)
        if rewritten != tree:
            raise HookRewrote(rewritten)
        if hook and hook.could_run:
            raise HookObjected(hook.name, finished.output)
        if finished.timed_out:
            cause = "git commit did not finish; a hook or signing may be waiting for input"
        elif hook:
            cause = f"Git's {hook.name} hook cannot run"
        elif finished.exit_code == 0:
            cause = "A git hook moved the branch"
        else:
            cause = "git commit failed"
        advice = f"Nothing was committed; the work is still in {escape_path(self.path)}."
        raise Refusal("setup", f"{cause}. {advice}\n{finished.output}".strip())

    async def try_message(self, message: str, env: Env) -> HookObjected | None:
        """Runs the commit-msg hook alone. Git before 2.36 cannot, and then nothing objects."""
        file = self._registrations()[0] / "COMMIT_EDITMSG"
        file.write_text(message, encoding="utf-8", errors="replace")
        # The first may be what makes the message fit, as by adding a ticket's number.
        for name, *more in (("prepare-commit-msg", "message"), ("commit-msg",)):
            command = ("hook", "run", "--ignore-missing", name, "--", str(file), *more)
            finished, hook = await self._hooked.run(command, env)
            if hook:
                return HookObjected(hook.name, finished.output) if hook.could_run else None
        return None

    async def keep(self, tree: str, name: str) -> str:
        """Saves a snapshot on top of HEAD, under a ref of this task. Returns the ref."""
        ref = f"refs/waypost/{self._task_id}/{name}-{tree[:7]}"
        await self.snapshots.save(tree, "HEAD", ref, f"Files that are not on {self.branch}")
        return ref

    async def remove(self, *, delete_branch: bool) -> None:
        for folder in (self.path, sidecar_of(self.path)):
            await asyncio.to_thread(remove_folder, folder)
        self._stores.forget(self._repository)
        async with self._registry_lock:
            self._unregister()
            if delete_branch and await self.tip() and not await self._is_branch_foreign():
                await self._origin.git.run("branch", "--delete", "--force", "--", self.branch)

    async def _is_branch_foreign(self) -> bool:
        return await branch_ownership.is_foreign(self._origin, self.branch, self._task_id)

    def _remember_state(self, tip: str) -> None:
        # A branch that is packed, or kept in another format, has no file that would show a move.
        self._known_state = (tip, state) if (state := self._git_state()) else None

    def _git_state(self) -> list[object]:
        try:
            (folder,) = self._registrations()
            branch = (self._origin.common / self._ref).read_bytes()
            names = sorted(path.name for path in folder.iterdir())
            index = fingerprint(folder / "index")
            return [branch, (folder / "HEAD").read_bytes(), names, index] if index else []
        except (OSError, ValueError):
            return []

    async def _create(self, tip: str) -> None:
        if await self._is_branch_foreign():
            rename = shlex.join(["git", "branch", "--move", self.branch, "NEW-NAME"])
            why = f"There is now a branch {self.branch} that this task did not make."
            raise Refusal("setup", f"{why} `{rename}` frees the name.")
        self._unregister()
        if self.path.exists() and any(found.name != ".git" for found in self.path.iterdir()):
            # Probably half a checkout, but possibly work whose registration was lost.
            self.path.rename(f"{self.path}.abandoned-{uuid.uuid4().hex[:8]}")
        remove_folder(self.path)
        git = self._origin.git
        start = None if await self.tip() else await self._origin.resolve(tip)
        try:
            if start:
                await branch_ownership.create(self._origin, self.branch, start, self._task_id)
            await git.run("worktree", "add", "--no-checkout", "--", self.path, self.branch)
        except GitError as error:
            raise Refusal(
                "setup", f"Git cannot make a worktree on {self.branch}: {error}"
            ) from None
        # git-crypt looks for its keys in each worktree's own git folder.
        own = Path(await git.text("rev-parse", "--absolute-git-dir"))
        for keys in (own / "git-crypt", self._origin.common / "git-crypt"):
            for link in (found / "git-crypt" for found in self._registrations()):
                if keys.is_dir() and not link.exists():
                    link.symlink_to(keys)
        await self._git.run("read-tree", "--reset", "-u", "HEAD")
        if start:
            self._remember_state(start)

    def _registrations(self) -> list[Path]:
        """Returns git's records of this worktree. `git worktree prune` would take others' too."""
        found = []
        for pointer in self._origin.common.glob("worktrees/*/gitdir"):
            with suppress(OSError):
                target = os.fsdecode(pointer.read_bytes()).removesuffix("\n")
                if (pointer.parent / target).resolve() == self.path / ".git":
                    found.append(pointer.parent)
        return found

    def _unregister(self) -> None:
        self._remove_stale_locks()
        for registration in self._registrations():
            remove_folder(registration)

    def _remove_stale_locks(self) -> None:
        """Removes the locks of a git that was killed. Nothing else runs here between steps."""
        locks = [lock for found in self._registrations() for lock in found.glob("*.lock")]
        for lock in (*locks, self._origin.common / f"{self._ref}.lock"):
            with suppress(FileNotFoundError, NotADirectoryError):
                lock.unlink()

    async def _matching_tip(self, tree: str, parent: str) -> str | None:
        if tip := await self.tip():
            shape = await self._git.text("rev-parse", f"{tip}^{{tree}}", f"{tip}^@")
            if shape.split() == [tree, parent]:
                return tip
        return None

    async def _stage(self, tree: str, base: str | None) -> None:
        known = f"{base}^{{tree}}" if base else await self.snapshots.empty()
        await self.snapshots.publish(tree, known)
        await self._git.run("read-tree", "--reset", tree)
