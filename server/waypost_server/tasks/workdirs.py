"""Opens a task's workdir: the person's checkout, or a worktree that is made and set up here."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Lane, Task
from waypost_server.locks import KeyedLocks
from waypost_server.store import Record, Store
from waypost_server.tasks import worktree_setup
from waypost_server.tasks.artifacts import KIND, CheckArtifacts
from waypost_server.tasks.environments import Env, Environments
from waypost_server.tasks.origins import origin_of
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.workdir import Workdir
from waypost_server.workspace import submodules
from waypost_server.workspace.dependencies import SharedDependencies
from waypost_server.workspace.git import GitError
from waypost_server.workspace.inventory import NOTE, Inventory, free_port
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.plain_paths import plain_folder, plain_name
from waypost_server.workspace.processes import Processes
from waypost_server.workspace.provisions import Provisions
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots, SnapshotStore
from waypost_server.workspace.worktrees import Worktree


@dataclass(frozen=True)
class Workdirs:
    home: Path
    store: Store
    snapshots: Snapshots
    processes: Processes
    environments: Environments
    _locks: KeyedLocks = field(default_factory=KeyedLocks)
    _held: dict[str, dict[Path, tuple[Workdir, SharedDependencies]]] = field(default_factory=dict)

    @cached_property
    def folders(self) -> list[Path]:
        """Where new worktrees go, and then where others may be."""
        places = dict.fromkeys((plain_folder(self.home), self.home))
        return [place / "worktrees" for place in places]

    @property
    def scratch(self) -> Path:
        return self.folders[0].with_name("scratch")

    def worktree_path(self, task_id: str, repository: Repository) -> Path:
        """Returns a path that ends in the project's own name, which some builds depend on."""
        return self.folders[0] / task_id / plain_name(repository.main.name)

    def path(self, task: Task, lane: int | None = None) -> Path:
        own = Path((task.run and task.run.worktree) or task.cwd)
        return own.parent.with_name(f"{task.id}-{lane}") / own.name if lane else own

    def exists(self, task: Task, lane: int | None = None) -> bool:
        return bool(task.run and task.run.worktree) and self.path(task, lane).exists()

    def lanes(self, task: Task) -> list[int]:
        beside = self.path(task).parent.parent.glob(f"{task.id}-*")
        numbers = (path.name.partition("-")[2] for path in beside)
        return sorted(int(n) for n in numbers if n.isdecimal() and self.exists(task, int(n)))

    def task_ids(self) -> list[str]:
        """Returns the ids of the tasks that have a worktree on disk."""
        return sorted({path.name.partition("-")[0] for path in self._holders()})

    def noted_objects(self) -> set[bytes]:
        """Returns the names of the git objects that our notes beside worktrees cite."""
        names: set[bytes] = set()
        for note in (note for holder in self._holders() for note in holder.glob(".*/*.json")):
            with suppress(FileNotFoundError):
                names.update(re.findall(rb'"([0-9a-f]{40}|[0-9a-f]{64})"', note.read_bytes()))
        return names

    @contextmanager
    def caching(self, task: Task) -> Iterator[None]:
        """Caches the task's worktrees, so that they are not examined each time they are opened."""
        self._held[task.id] = {}
        try:
            yield
        finally:
            self._held.pop(task.id, None)

    async def checkout(
        self, repository: Repository, env: Env, link: Sequence[str] = (), setup: str | None = None
    ) -> Workdir:
        return await self._workdir(
            self.snapshots.of(repository), env, Provisions(repository.root, link, setup)
        )

    async def open(self, task: Task, lane: Lane | None = None) -> Workdir:
        """Returns the workdir, after making a worktree that is missing or was not fully set up."""
        run, env = task.run, await self.environments.of(task.id)
        if not run or not run.worktree:
            assert isinstance(task, TaskRecord)
            link = run.link if run else task.internal.link
            return await self.checkout(await origin_of(task), env, link, task.internal.setup)
        number = lane.number if lane else None
        path = self.path(task, number)
        async with self._locks.of(path):
            held = self._held.get(task.id, {})
            if path in held:
                workdir, shared = held[path]
                whole = workdir.worktree and workdir.worktree.is_complete() and shared.are_intact()
                wanted = replace(workdir.provisions, link=run.link, setup=run.setup)
                if whole and workdir.provisions == wanted and workdir.provisions.checkout.exists():
                    return workdir
            repository = await origin_of(task)
            worktree = self._worktree(task, repository, number)
            if not worktree.is_complete():
                (sidecar_of(path) / NOTE).unlink(missing_ok=True)
                await self.store.commit(records=[Record(KIND, str(path), None)])
            start = lane.base if lane else run.tip
            await worktree.create_if_missing((start and start.commit) or "")
            await submodules.clone_into(path, repository.root, await submodules.commits(path))
            provisions = Provisions(repository.root, run.link, run.setup)
            workdir = await self._workdir(worktree.snapshots, env, provisions, worktree)
            await worktree_setup.provide(workdir)
            if task.id in self._held:
                shared = await SharedDependencies.of(repository.root, path, workdir.link)
                held[path] = workdir, shared
            return workdir

    def is_at_tip(self, task: Task) -> bool:
        """Whether the task's branch is known, without asking git, to be where it was put."""
        workdir, _ = self._held.get(task.id, {}).get(self.path(task), (None, None))
        tip = task.run and task.run.tip and task.run.tip.commit
        return bool(workdir and workdir.worktree and tip and workdir.worktree.is_at(tip))

    async def open_existing(self, task: Task, lane: int | None = None) -> Workdir | None:
        """Returns a worktree that is whole, without setting it up. No command can run there."""
        if not self.exists(task, lane):
            return None
        repository = await origin_of(task)
        worktree = self._worktree(task, repository, lane)
        if not worktree.is_complete():
            return None
        return await self._workdir(worktree.snapshots, {}, Provisions(repository.root), worktree)

    async def unsaved(self, task: Task, lane: int | None = None) -> str | None:
        """Says what would be lost with this worktree, besides files that git ignores."""
        if not self.exists(task, lane):
            return None
        try:
            if not (workdir := await self.open_existing(task, lane)) or not workdir.worktree:
                return "Git no longer knows it as a worktree."
            artifacts = await workdir.known.present(workdir.snapshots.repository)
            return await workdir.worktree.unsaved(sorted(artifacts), task.branch if lane else None)
        except (Refusal, GitError) as error:
            return f"Git cannot tell whether it holds work: {error}"

    async def close(self, task: Task, *, delete_branch: bool, lane: int | None = None) -> None:
        """Removes a worktree, even one whose folder is gone: git would hold on to its branch."""
        if not (task.run and task.run.worktree and task.branch and Path(task.repository).is_dir()):
            return
        async with self._locks.of(path := self.path(task, lane)):
            worktree = self._worktree(task, await origin_of(task), lane)
            await worktree.remove(delete_branch=delete_branch)
            await self.store.commit(records=[Record(KIND, str(path), None)])
            with suppress(OSError):  # it is gone, or holds something else
                path.parent.rmdir()

    async def _workdir(
        self,
        snapshots: SnapshotStore,
        env: Env,
        provisions: Provisions,
        worktree: Worktree | None = None,
    ) -> Workdir:
        root = snapshots.repository.root
        known = await self.store.get(KIND, str(root), CheckArtifacts) or CheckArtifacts()
        inventory = Inventory.of(root) if worktree else None
        if worktree and not inventory:
            copies = (path for holder in self._holders() for path in holder.glob("[!.]*"))
            ports = {other.port for other in map(Inventory.of, copies) if other}
            inventory = Inventory(port=free_port(ports))
            inventory.save(root)
            # Release 0.1.0 stored the paths of a worktree's artifacts, and not what they held.
            known.add(root, sorted({*known.paths} - {*known.products}), by_check=False)
            await self.store.commit(records=[Record(KIND, str(root), known)])
        shared = self.store, self.processes, self.scratch
        return Workdir(snapshots, env, provisions, *shared, known, worktree, inventory)

    def _holders(self) -> list[Path]:
        """Returns the folders that each hold one worktree."""
        return [holder for folder in self.folders for holder in folder.glob("*")]

    def _worktree(self, task: Task, repository: Repository, lane: int | None) -> Worktree:
        branch = f"waypost/{task.id}.{lane}" if lane else task.branch
        assert branch
        return Worktree.at(
            self.snapshots, repository, self.path(task, lane), branch, self.processes
        )
