"""Opens a task's workdir: the person's checkout, or a worktree that is made and set up here."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Lane, Task
from waypost_server.locks import KeyedLocks
from waypost_server.redaction import Redactor
from waypost_server.store import Record, Store
from waypost_server.tasks.environments import Env, Environments
from waypost_server.workspace.dependencies import SharedDependencies, share_dependencies
from waypost_server.workspace.processes import Processes, shell
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.scratch_copies import scratch_copy
from waypost_server.workspace.snapshots import Snapshots, SnapshotStore
from waypost_server.workspace.worktrees import Worktree

SETUP_SECONDS = 1800
SETUP_OUTPUT = 4000
MAX_ARTIFACTS = 20_000
SNAPSHOT_SECONDS = 1.0
BUILD_OUTPUT = re.compile(
    r"(?i)(?:^|/)(?:\.|__pycache__/|node_modules/|(?:build|dist|target|out|htmlcov)/)|\.egg-info/"
    r"|coverage|junit|\.(?:pyc|log|out|tmp|o|a|so|class|tsbuildinfo)$"
)


class CheckArtifacts(BaseModel):
    """Files that a check or the set-up wrote, and git does not ignore. They are nobody's work."""

    paths: list[str] = []
    products: list[str] = []
    """Those that could also be work, such as a lock file. A worktree does not leave these out."""


@dataclass
class Workdir:
    """A folder that work is done in, with its snapshots, environment and check artifacts."""

    snapshots: SnapshotStore
    env: Env
    artifacts: set[str]
    store: Store
    scratch: Path
    link: Sequence[str] = ()
    worktree: Worktree | None = None
    """Present only where the files are Waypost's to reset."""
    ambiguous_artifacts: set[str] = field(default_factory=set)
    _last: tuple[float, str] | None = None

    @property
    def root(self) -> Path:
        return self.snapshots.repository.root

    async def snapshot(self, *, fresh: bool = False) -> str:
        """Returns the files as a tree. A worktree's last one is reused if no child has run since.

        Anyone else's edit in that moment could as well have come right after. Only what is about
        to destroy files needs a `fresh` one.
        """
        if not self.worktree:
            return await self.snapshots.take()
        now = time.monotonic()
        if self._last and not fresh:
            taken, tree = self._last
            if now - taken < SNAPSHOT_SECONDS and not self.worktree.was_used_since(taken):
                return tree
        self._last = (
            now,
            await self.snapshots.take(sorted(self.artifacts - self.ambiguous_artifacts)),
        )
        return self._last[1]

    def scratch_copy(self, tree: str) -> AbstractAsyncContextManager[tuple[Path, Env]]:
        return scratch_copy(self.snapshots, tree, self.root, self.env, self.scratch, self.link)

    def forget_snapshot(self) -> None:
        self._last = None

    async def reset(self, tree: str) -> None:
        assert self.worktree
        try:
            await self.worktree.restore(tree, sorted(self.artifacts - self.ambiguous_artifacts))
        finally:
            self.forget_snapshot()

    async def add_artifacts(self, paths: Iterable[str]) -> None:
        """Records a check's files. A worktree drops ambiguous ones: any that return are work."""
        for path in paths:
            self.artifacts.add(path)
            if self.worktree and not BUILD_OUTPUT.search(path):
                self.ambiguous_artifacts.add(path)
                (self.root / path).unlink(missing_ok=True)
        self.forget_snapshot()
        kept = CheckArtifacts(
            paths=sorted(self.artifacts)[:MAX_ARTIFACTS],
            products=sorted(self.ambiguous_artifacts)[:MAX_ARTIFACTS],
        )
        await self.store.commit(records=[Record("leftovers", str(self.root), kept)])


@dataclass(frozen=True)
class Workdirs:
    folder: Path
    scratch: Path
    store: Store
    snapshots: Snapshots
    processes: Processes
    environments: Environments
    _locks: KeyedLocks = field(default_factory=KeyedLocks)
    _held: dict[str, dict[Path, tuple[Workdir, SharedDependencies]]] = field(default_factory=dict)

    def worktree_path(self, task_id: str, repository: Repository) -> Path:
        """Returns a path that ends in the project's own name, which some builds depend on."""
        return self.folder / task_id / repository.main.name

    def path(self, task: Task, lane: int | None = None) -> Path:
        own = Path((task.run and task.run.worktree) or task.cwd)
        return own.parent.with_name(f"{task.id}-{lane}") / own.name if lane else own

    def exists(self, task: Task, lane: int | None = None) -> bool:
        return bool(task.run and task.run.worktree) and self.path(task, lane).exists()

    def lanes(self, task: Task) -> list[int]:
        numbers = (path.name.partition("-")[2] for path in self.folder.glob(f"{task.id}-*"))
        return sorted(int(n) for n in numbers if n.isdecimal() and self.exists(task, int(n)))

    def task_ids(self) -> list[str]:
        """Returns the ids of the tasks that have a worktree on disk."""
        return sorted({path.name.partition("-")[0] for path in self.folder.glob("*")})

    @contextmanager
    def caching(self, task: Task) -> Iterator[None]:
        """Caches the task's worktrees, so that they are not examined each time they are opened."""
        self._held[task.id] = {}
        try:
            yield
        finally:
            self._held.pop(task.id, None)

    async def checkout(self, repository: Repository, env: Env, link: Sequence[str] = ()) -> Workdir:
        known = (
            await self.store.get("leftovers", str(repository.root), CheckArtifacts)
            or CheckArtifacts()
        )
        return Workdir(
            self.snapshots.of(repository), env, set(known.paths), self.store, self.scratch, link
        )

    async def open(self, task: Task, lane: Lane | None = None) -> Workdir:
        """Returns the workdir, after making a worktree that is missing or was not fully set up."""
        run, env = task.run, await self.environments.of(task.id)
        if not run or not run.worktree:
            repository = await Repository.find(Path(task.cwd))
            return await self.checkout(repository, env, run.link if run else ())
        number = lane.number if lane else None
        path = self.path(task, number)
        async with self._locks.of(path):
            held = self._held.get(task.id, {})
            if path in held:
                workdir, provisions = held[path]
                if workdir.worktree and workdir.worktree.is_complete() and provisions.are_intact():
                    return workdir
            repository = await Repository.find(Path(task.cwd))
            # The record is written when the set-up has finished, and so also says that it has.
            known = await self.store.get("leftovers", str(path), CheckArtifacts)
            worktree = self._worktree(task, repository, number)
            if known and not worktree.is_complete():
                await self.store.commit(records=[Record("leftovers", str(path), None)])
                known = None
            start = lane.base if lane else run.tip
            await worktree.create_if_missing((start and start.commit) or "")
            workdir = Workdir(
                worktree.snapshots, env, set(), self.store, self.scratch, run.link, worktree
            )
            workdir.env = await share_dependencies(
                repository.root, path, env, link=run.link, infer=not run.setup
            )
            if known:
                workdir.artifacts.update(known.paths)
                workdir.ambiguous_artifacts.update(known.products)
            elif run.setup:
                await self._set_up(workdir, run.setup)
                workdir.env = await share_dependencies(
                    repository.root, path, env, link=run.link, infer=False
                )
            else:
                await workdir.add_artifacts(())
            if task.id in self._held:
                held[path] = workdir, await SharedDependencies.of(repository.root, path, run.link)
            return workdir

    async def open_existing(self, task: Task, lane: int | None = None) -> Workdir | None:
        """Returns a worktree that is whole, without setting it up. No command can run there."""
        if not self.exists(task, lane):
            return None
        worktree = self._worktree(task, await Repository.find(Path(task.cwd)), lane)
        if not worktree.is_complete():
            return None
        known = await self.store.get("leftovers", str(self.path(task, lane)), CheckArtifacts)
        artifacts = {*known.paths} - {*known.products} if known else set()
        return Workdir(
            worktree.snapshots, {}, artifacts, self.store, self.scratch, worktree=worktree
        )

    async def unsaved(self, task: Task, lane: int | None = None) -> str | None:
        """Says what would be lost with this worktree, besides files that git ignores."""
        if not self.exists(task, lane):
            return None
        if not (workdir := await self.open_existing(task, lane)) or not workdir.worktree:
            return "Git no longer knows it as a worktree."
        return await workdir.worktree.unsaved(
            sorted(workdir.artifacts), task.branch if lane else None
        )

    async def close(self, task: Task, *, delete_branch: bool, lane: int | None = None) -> None:
        """Removes a worktree, even one whose folder is gone: git would hold on to its branch."""
        if not (task.run and task.run.worktree and task.branch and Path(task.cwd).is_dir()):
            return
        async with self._locks.of(path := self.path(task, lane)):
            worktree = self._worktree(task, await Repository.find(Path(task.cwd)), lane)
            await worktree.remove(delete_branch=delete_branch)
            await self.store.commit(records=[Record("leftovers", str(path), None)])
            with suppress(OSError):  # it is gone, or holds something else
                path.parent.rmdir()

    def _worktree(self, task: Task, repository: Repository, lane: int | None) -> Worktree:
        branch = f"waypost/{task.id}.{lane}" if lane else task.branch
        assert branch
        return Worktree.at(
            self.snapshots, repository, self.path(task, lane), branch, self.processes
        )

    async def _set_up(self, workdir: Workdir, command: str) -> None:
        before = await workdir.snapshot()
        done = await self.processes.run(
            shell(command), cwd=workdir.root, env=workdir.env, timeout=SETUP_SECONDS
        )
        if done.exit_code != 0:
            ending = "ran out of time" if done.timed_out else f"exited with {done.exit_code}"
            output = Redactor(workdir.env)(done.output)[-SETUP_OUTPUT:].strip()
            raise Refusal(
                "setup",
                f"The set-up command `{command}` {ending}. "
                f"Mend `setup` in .waypost.toml.\n{output}",
            )
        changes = await workdir.snapshots.changes(before, await workdir.snapshot())
        workdir.artifacts.update(change.path for change in changes if change.status == "added")
        if any(change.status != "added" for change in changes):
            await workdir.reset(before)
        await workdir.add_artifacts(())
