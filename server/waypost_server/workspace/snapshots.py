"""Snapshots: a working tree as a git tree, taken without touching the user's index or objects.

Each repository has a bare one of ours beside it. That borrows the user's objects for reading, and
copies those that a snapshot needs, so that `git gc` over there cannot take a snapshot away.
"""

import asyncio
import hashlib
import os
import re
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import AsyncFileLock

from waypost_server.workspace import index
from waypost_server.workspace.folders import building
from waypost_server.workspace.git import Git, GitError, shown, stored
from waypost_server.workspace.repository import Repository

MIB = 1024 * 1024
MOST_READ = 16 * MIB
SEARCH_OUTPUT = 16 * MIB
SEARCH_LINE = 1000
MOST_PATH_ARGUMENTS = 200

Status = Literal["added", "modified", "deleted", "renamed"]
_STATUSES: dict[bytes, Status] = {b"A": "added", b"D": "deleted"}
_COMPARE = ("diff-tree", "-r", "--find-renames", "-l1000", "--ignore-submodules=none")


@dataclass(frozen=True)
class Change:
    status: Status
    path: str
    old_path: str | None = None


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._stores: dict[Repository, SnapshotStore] = {}

    def of(self, repository: Repository) -> "SnapshotStore":
        if repository not in self._stores:
            folder = self.folder / key_of(repository.common)
            self._stores[repository] = SnapshotStore(repository, folder)
        return self._stores[repository]

    def forget(self, repository: Repository) -> None:
        """Drops the index of a checkout that is gone. Its snapshots stay readable."""
        self._stores.pop(repository, None)
        for file in (self.folder / key_of(repository.common)).glob(f"{key_of(repository.root)}.*"):
            file.unlink(missing_ok=True)


class SnapshotStore:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self._folder = folder
        self._index = folder / f"{key_of(repository.root)}.index"
        self._turn = asyncio.Lock()
        self._last_kept: str | None = None
        self._reading: index.Reading | None = None
        theirs = alternate(repository.common)
        self._alone = Git(folder, {"GIT_DIR": str(folder)})
        # Reading happens away from the checkout, where no .gitattributes can hide a change.
        self._reader = self._alone.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs)
        self._writer = repository.git.using(
            GIT_OBJECT_DIRECTORY=folder / "objects",
            GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs,
            GIT_INDEX_FILE=self._index,
        )

    async def take(self, leave_out: Sequence[str] = ()) -> str:
        """The tree of the files as they are, uncommitted and untracked ones included."""
        async with self._locked():
            return await self._take(leave_out)

    async def empty(self) -> str:
        return await (await self._open()).text("mktree")

    async def changes(self, old: str, new: str) -> list[Change]:
        git = await self._open()
        fields = iter(await git.records(*_COMPARE, "-z", "--name-status", *_trees(old, new)))
        changes = []
        for status in fields:
            path = shown(next(fields))
            if status.startswith(b"R"):
                changes.append(Change("renamed", shown(next(fields)), path))
            else:
                changes.append(Change(_STATUSES.get(status, "modified"), path))
        return changes

    async def diff(self, old: str, new: str, limit: int) -> str:
        git = await self._open()
        patch = await git.run(*_COMPARE, "--patch", *_trees(old, new), limit=limit)
        marker = f"\n[... diff cut at {limit} bytes ...]\n" if len(patch) > limit else ""
        return patch[:limit].decode(errors="replace") + marker

    async def read(self, tree: str, paths: Sequence[str], limit: int = MIB) -> dict[str, bytes]:
        """Leaves out files that are absent or larger than `limit`, and the last of too many."""
        wanted = {stored(path): path for path in paths}
        found, blobs, room = {}, {}, max(limit, MOST_READ)
        for entry in await self._entries(tree, paths, "--long"):
            _, kind, name, size = entry.partition(b"\t")[0].split()
            path = wanted.get(index.path_of(entry))
            if path and kind == b"blob" and size.isdigit() and int(size) <= limit:
                found[path] = name, int(size)
        for path in wanted.values():
            if path in found and found[path][1] <= room:
                blobs[path] = found[path]
                room -= found[path][1]
        names = b"".join(name + b"\n" for name, _ in blobs.values())
        output = await self._reader.run("cat-file", "--batch", stdin=names) if blobs else b""
        files = {}
        position = 0
        for path, (_, length) in blobs.items():
            start = output.index(b"\n", position) + 1
            files[path] = output[start : start + length]
            position = start + length + 1
        return files

    async def paths(self, tree: str) -> list[str]:
        git = await self._open()
        names = await git.run("ls-tree", "-r", "-z", "--name-only", *_trees(tree))
        return shown(names).split("\0")[:-1]

    async def search(self, tree: str, text: str, limit: int) -> list[tuple[str, int, str]]:
        """The path, number and start of the first `limit` lines that hold `text`."""
        if not text or "\0" in text or "\n" in text:
            return []
        git = await self._open()
        output = await git.run(
            *("grep", "-z", "-I", "-F", "--line-number", "--no-column", "--no-color"),
            b"-e" + text.encode(errors="replace"),
            *_trees(tree),
            ok=(0, 1),
            limit=SEARCH_OUTPUT,
        )
        hit = re.compile(rb"[^:]*:([^\0]*)\0(\d+)\0([^\n]*)\n?")
        hits: list[tuple[str, int, str]] = []
        position = 0
        while len(hits) < limit and (found := hit.match(output, position)):
            line = found[3][:SEARCH_LINE].decode(errors="replace")
            hits.append((shown(found[1]), int(found[2]), line))
            position = found.end()
        return hits

    async def graft(self, tree: str, source: str, paths: Sequence[str]) -> str:
        """`tree` with exactly `source`'s versions of those files, and none where it has none."""
        wanted = {stored(path) for path in paths}
        old = [e for e in await self._entries(tree, paths) if index.path_of(e) in wanted]
        new = [e for e in await self._entries(source, paths) if index.path_of(e) in wanted]
        return await self._edited(tree, [*map(index.removal, old), *new])

    async def amend(self, tree: str, files: Mapping[str, bytes]) -> str:
        """`tree` with other content in some of its files."""
        git = await self._open()
        wanted = {stored(path): content for path, content in files.items()}
        entries = []
        for entry in await self._entries(tree, list(files)):
            if (path := index.path_of(entry)) in wanted:
                blob = await git.text("hash-object", "-w", "--stdin", stdin=wanted[path])
                entries.append(b"%b blob %b\t%b" % (entry.split()[0], blob.encode(), path))
        return await self._edited(tree, entries)

    async def export(self, tree: str, into: Path) -> None:
        """Writes the files as a checkout would, through the repository's filters."""
        await self._open()
        into.mkdir(parents=True, exist_ok=True)
        with self._workbench() as bench:
            git = Git(into, self._writer.variables).using(
                GIT_DIR=self.repository.common,
                GIT_WORK_TREE=into.absolute(),
                GIT_INDEX_FILE=bench / "index",
            )
            await git.run("read-tree", *_trees(tree))
            await git.run("checkout-index", "--all", "--force")

    async def overwrite(self, tree: str, leave_out: Sequence[str]) -> None:
        """Replaces the checkout's files with the tree's. Only for worktrees that Waypost made."""
        async with self._locked():
            await self._take(leave_out)
            await self._writer.run("read-tree", "--reset", "-u", *_trees(tree))

    async def publish(self, tree: str, known: str) -> None:
        """Gives the user's repository the objects of `tree` that its tree `known` lacks."""
        git = await self._open()
        with self._workbench() as bench:
            pack = ("pack-objects", "--quiet", "--revs", bench / "new")
            for name in (await git.text(*pack, stdin=f"{tree}\n^{known}\n".encode())).split():
                with (bench / f"new-{name}.pack").open("rb") as objects:
                    await self.repository.git.run("unpack-objects", "-q", stdin=objects)

    async def _edited(self, tree: str, entries: Sequence[bytes]) -> str:
        git = await self._open()
        with self._workbench() as bench:
            git = git.using(GIT_INDEX_FILE=bench / "index")
            await git.run("read-tree", *_trees(tree))
            await index.edit(git, entries)
            return await git.text("write-tree", "--missing-ok")

    async def _take(self, leave_out: Sequence[str]) -> str:
        last, self._reading = self._reading, None
        try:
            tree, self._reading = await index.follow(self._writer, self.repository, leave_out, last)
        except GitError:
            # A file vanished while it was read, or a crash damaged the index.
            self._index.unlink(missing_ok=True)
            tree, self._reading = await index.follow(self._writer, self.repository, leave_out)
        if tree != self._last_kept:
            await self._keep(tree)
            self._last_kept = tree
        return tree

    async def _keep(self, tree: str) -> None:
        """Copies the objects of `tree` that are only borrowed."""
        revisions = [tree, f"^{self._last_kept}"] if self._last_kept else [tree]
        needed = await self._reader.run(
            "rev-list", "--objects", "--no-object-names", "--missing=allow-any", *revisions
        )
        report = await self._alone.run("cat-file", "--batch-check", "--buffer", stdin=needed)
        if borrowed := re.findall(rb"(?m)^(\w+) missing$", report):
            pack = ("pack-objects", "--quiet", "--window=0", "objects/pack/pack")
            await self._reader.run(*pack, stdin=b"\n".join(borrowed) + b"\n")

    async def _entries(self, tree: str, paths: Sequence[str], *options: str) -> list[bytes]:
        """Entries of the tree, among them those for `paths`."""
        # Git fails on a path that leads outside; to us it is just not in the tree.
        inside = [stored(p) for p in paths if "\0" not in p and not {"", ".."} & {*p.split("/")}]
        if not inside:
            return []
        only = inside if len(inside) <= MOST_PATH_ARGUMENTS else []
        git = await self._open()
        return await git.records("ls-tree", "-r", "-z", *options, "--", *_trees(tree), *only)

    async def _open(self) -> Git:
        if not self._folder.is_dir():
            hashes = await self.repository.git.text("rev-parse", "--show-object-format")
            with building(self._folder) as draft:
                git = Git(draft, {"GIT_DIR": str(draft)})
                await git.run("init", "--bare", "--template=", f"--object-format={hashes}")
                await git.run("config", "core.attributesFile", os.devnull)
            self._last_kept = None
        return self._reader

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        async with self._turn:
            await self._open()
            turn = self._index.with_suffix(".turn")
            async with AsyncFileLock(turn, thread_local=False, run_in_executor=False):
                # Since the turn is ours, a lock of git's can only be left from a crash.
                self._index.with_suffix(".index.lock").unlink(missing_ok=True)
                yield

    @contextmanager
    def _workbench(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            yield Path(folder)


def alternate(common: Path) -> str:
    """A repository's objects, for git to borrow. Quoted, since a colon would split the path."""
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(common / "objects")))


def key_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]


def _trees(*names: str) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch(r"[0-9a-f]{4,64}", name):
            raise GitError(f"not a valid object name: {name!r}")
    return names
