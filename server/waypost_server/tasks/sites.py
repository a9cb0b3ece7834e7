"""Where a task's work lies: the person's checkout, or a worktree that is made ready here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from waypost_protocol.errors import Refusal
from waypost_protocol.tasks import Task
from waypost_server.redaction import Redactor
from waypost_server.store import Record, Store
from waypost_server.tasks.environments import Env, Environments
from waypost_server.tasks.registry import Tasks
from waypost_server.workspace.environments import mirror
from waypost_server.workspace.processes import Processes, shell
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import Snapshots, SnapshotStore
from waypost_server.workspace.worktrees import Worktree

SETUP_SECONDS = 1800
SETUP_OUTPUT = 4000
MOST_LEFTOVERS = 20_000


class Leftovers(BaseModel):
    """Files that a check or the set-up wrote, and git does not ignore. They are nobody's work."""

    paths: list[str] = []


@dataclass
class Site:
    snapshots: SnapshotStore
    env: Env
    leftovers: set[str]
    store: Store
    link: Sequence[str] = ()
    worktree: Worktree | None = None
    """Present only where the files are Waypost's to reset."""

    @property
    def root(self) -> Path:
        return self.snapshots.repository.root

    async def snapshot(self) -> str:
        return await self.snapshots.take(sorted(self.leftovers) if self.worktree else ())

    async def reset(self, tree: str) -> None:
        assert self.worktree
        await self.worktree.restore(tree, sorted(self.leftovers))

    async def add_leftovers(self, paths: Iterable[str]) -> None:
        self.leftovers.update(paths)
        kept = Leftovers(paths=sorted(self.leftovers)[:MOST_LEFTOVERS])
        await self.store.commit(records=[Record("leftovers", str(self.root), kept)])


@dataclass(frozen=True)
class Sites:
    folder: Path
    store: Store
    tasks: Tasks
    snapshots: Snapshots
    processes: Processes
    environments: Environments

    def worktree_path(self, task_id: str, repository: Repository) -> Path:
        """It ends in the project's own name, which some builds depend on."""
        return self.folder / task_id / repository.main.name

    async def checkout(self, repository: Repository, env: Env, link: Sequence[str] = ()) -> Site:
        known = await self.store.get("leftovers", str(repository.root), Leftovers) or Leftovers()
        return Site(self.snapshots.of(repository), env, set(known.paths), self.store, link)

    async def open(self, task: Task) -> Site:
        """A worktree that is missing, or whose set-up was cut off, is made whole."""
        repository = await Repository.find(Path(task.cwd))
        env = await self.environments.of(task.id)
        run = task.run
        if not run or not run.worktree:
            return await self.checkout(repository, env, run.link if run else ())
        async with self.tasks.lock(f"site:{task.id}"):
            path = Path(run.worktree)
            # The record is written when the set-up has finished, and so also says that it has.
            known = await self.store.get("leftovers", run.worktree, Leftovers)
            if known and not path.exists():
                await self.store.commit(records=[Record("leftovers", run.worktree, None)])
                known = None
            worktree = await self._worktree(task, repository)
            site = Site(worktree.snapshots, env, set(), self.store, run.link, worktree)
            site.env = await mirror(repository.root, path, env, link=run.link, infer=not run.setup)
            if known:
                site.leftovers.update(known.paths)
            elif run.setup:
                await self._set_up(site, run.setup)
                site.env = await mirror(repository.root, path, env, link=run.link, infer=False)
            else:
                await site.add_leftovers(())
            return site

    async def close(self, task: Task, *, delete_branch: bool) -> None:
        assert task.run
        if task.run.worktree and (path := Path(task.run.worktree)).exists():
            async with self.tasks.lock(f"site:{task.id}"):
                worktree = await self._worktree(task, await Repository.find(Path(task.cwd)))
                await worktree.remove(delete_branch=delete_branch)
                await self.store.commit(records=[Record("leftovers", task.run.worktree, None)])
                if not any(path.parent.iterdir()):
                    path.parent.rmdir()

    async def _worktree(self, task: Task, repository: Repository) -> Worktree:
        run = task.run
        assert run and run.worktree and run.tip and run.tip.commit and task.branch  # noqa: PT018
        return await Worktree.ensure(
            self.snapshots,
            repository,
            Path(run.worktree),
            task.branch,
            run.tip.commit,
            processes=self.processes,
        )

    async def _set_up(self, site: Site, command: str) -> None:
        before = await site.snapshot()
        done = await self.processes.run(
            shell(command), cwd=site.root, env=site.env, timeout=SETUP_SECONDS
        )
        if done.exit_code != 0:
            ending = "ran out of time" if done.timed_out else f"exited with {done.exit_code}"
            output = Redactor(site.env)(done.output)[-SETUP_OUTPUT:].strip()
            raise Refusal(
                "setup",
                f"The set-up command `{command}` {ending}. "
                f"Mend `setup` in .waypost.toml.\n{output}",
            )
        changes = await site.snapshots.changes(before, await site.snapshot())
        site.leftovers.update(change.path for change in changes if change.status == "added")
        if any(change.status != "added" for change in changes):
            await site.reset(before)
        await site.add_leftovers(())
