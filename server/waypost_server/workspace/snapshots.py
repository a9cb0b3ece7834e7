"""Snapshots: a working tree as a git tree, taken without touching the user's index or objects.

Each repository has a bare one of ours beside it. That borrows the user's objects for reading, and
copies those that a snapshot needs, so that `git gc` over there cannot take a snapshot away.
"""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from filelock import AsyncFileLock

from waypost_server.text import counted
from waypost_server.workspace import commit_settings, snapshot_index
from waypost_server.workspace.git import Git, GitError, escape_path, unescape_path
from waypost_server.workspace.managed_folders import build_atomically
from waypost_server.workspace.repository import Repository

MIB = 1024 * 1024
MAX_READ_BYTES = 16 * MIB
MAX_SEARCH_BYTES = 16 * MIB
MAX_MATCH_BYTES = 1000
MAX_PATH_ARGUMENTS = 200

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
            folder = self.folder / path_key(repository.common)
            self._stores[repository] = SnapshotStore(repository, folder)
        return self._stores[repository]

    def move(self, old_common: Path, new_common: Path) -> None:
        """Keeps the snapshots of a repository that was moved."""
        old, new = (self.folder / path_key(common) for common in (old_common, new_common))
        if old.is_dir():
            shutil.copytree(old, new, dirs_exist_ok=True, copy_function=_link_if_missing)

    def forget(self, repository: Repository) -> None:
        """Drops the index of a checkout that is gone. Its snapshots stay readable."""
        self._stores.pop(repository, None)
        folder = self.folder / path_key(repository.common)
        for file in folder.glob(f"{path_key(repository.root)}.*"):
            file.unlink(missing_ok=True)


class SnapshotStore:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self._folder = folder
        self._index = folder / f"{path_key(repository.root)}.index"
        self._lock = asyncio.Lock()
        self._last_copied: str | None = None
        self._state: snapshot_index.IndexState | None = None
        theirs = alternate_objects(repository.common)
        self._own_objects = Git(folder, {"GIT_DIR": str(folder)})
        # Reading happens away from the checkout, where no .gitattributes can hide a change.
        self._reader = self._own_objects.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs)
        self._writer = repository.git.using(
            GIT_OBJECT_DIRECTORY=folder / "objects",
            GIT_ALTERNATE_OBJECT_DIRECTORIES=theirs,
            GIT_INDEX_FILE=self._index,
        )

    @property
    def object_folders(self) -> tuple[Path, Path]:
        """The folders that together hold all objects of its snapshots."""
        return self._folder / "objects", self.repository.common / "objects"

    @property
    def untracked(self) -> list[str]:
        """The files of the last snapshot that the user's index lacks, as far as is known."""
        return list(map(escape_path, self._state.others)) if self._state else []

    async def take(
        self, leave_out: Sequence[str] = (), choose: snapshot_index.Choice | None = None
    ) -> str:
        """Returns the tree of the files as they are, uncommitted and untracked ones included."""
        async with self._locked():
            return await self._take(leave_out, choose)

    async def staged(self, index: Path) -> str:
        """Returns the tree that a commit of this index would have."""
        await self._open()
        with TemporaryDirectory(dir=self._folder) as temp:
            own = shutil.copyfile(index, f"{temp}/index")  # since git writes the tree into it
            return await self._writer.using(GIT_INDEX_FILE=own).text("write-tree", "--missing-ok")

    async def empty(self) -> str:
        return await (await self._open()).text("mktree")

    async def changes(self, old: str, new: str) -> list[Change]:
        git = await self._open()
        await self._fetch_differing(old, new)
        fields = iter(await git.records(*_COMPARE, "-z", "--name-status", *_hashes(old, new)))
        changes = []
        for status in fields:
            path = escape_path(next(fields))
            if status.startswith(b"R"):
                changes.append(Change("renamed", escape_path(next(fields)), path))
            else:
                changes.append(Change(_STATUSES.get(status, "modified"), path))
        return changes

    async def diff(self, old: str, new: str, limit: int) -> str:
        git = await self._open()
        await self._fetch_differing(old, new)
        patch = await git.run(*_COMPARE, "--patch", *_hashes(old, new), limit=limit)
        marker = f"\n[... diff cut at {limit} bytes ...]\n" if len(patch) > limit else ""
        return patch[:limit].decode(errors="replace") + marker

    async def read(self, tree: str, paths: Sequence[str], limit: int = MIB) -> dict[str, bytes]:
        """Returns the files, except the absent, those over `limit`, and the last of too many."""
        wanted = {unescape_path(path): path for path in paths}
        found, blobs, bytes_left = {}, {}, max(limit, MAX_READ_BYTES)
        if self._is_partial:
            entries = await self._entries(tree, paths)
            asked = (e.split() for e in entries if snapshot_index.path_of(e) in wanted)
            await self._fetch([name for _, kind, name, *_ in asked if kind == b"blob"])
        for entry in await self._entries(tree, paths, "--long"):
            _, kind, name, size = entry.partition(b"\t")[0].split()
            path = wanted.get(snapshot_index.path_of(entry))
            if path and kind == b"blob" and not size.isdigit():
                raise GitError(f"the repository lacks the content of {path}")
            if path and kind == b"blob" and int(size) <= limit:
                found[path] = name, int(size)
        for path in wanted.values():
            if path in found and found[path][1] <= bytes_left:
                blobs[path] = found[path]
                bytes_left -= found[path][1]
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
        names = await git.run("ls-tree", "-r", "-z", "--name-only", *_hashes(tree))
        return escape_path(names).split("\0")[:-1]

    async def submodules(self, tree: str) -> dict[str, str]:
        """Returns the commit of each submodule, by its path."""
        entries = await (await self._open()).records("ls-tree", "-r", "-z", *_hashes(tree))
        links = (entry for entry in entries if entry.startswith(b"160000 "))
        return {escape_path(snapshot_index.path_of(e)): e.split()[2].decode() for e in links}

    async def object_ids(self, tree: str, paths: Sequence[str]) -> dict[str, str]:
        """Returns git's id for the content of each of these paths that the tree has."""
        wanted = {unescape_path(path): path for path in paths}
        entries = {snapshot_index.path_of(e): e for e in await self._entries(tree, paths)}
        return {wanted[p]: entries[p].split()[2].decode() for p in wanted.keys() & entries.keys()}

    async def digest(self, tree: str, names: re.Pattern[str]) -> str:
        """Returns what is the same for two trees only if the files with such names are."""
        entries = await (await self._open()).records("ls-tree", "-r", "-z", *_hashes(tree))
        matching = (e for e in entries if names.search(os.fsdecode(snapshot_index.path_of(e))))
        return await asyncio.to_thread(lambda: hashlib.sha256(b"".join(matching)).hexdigest())

    async def search(
        self, tree: str, text: str, limit: int, within: str = ""
    ) -> list[tuple[str, int, str]]:
        """Returns the path, number and start of the first `limit` lines that hold `text`.

        `within` is a file, a folder or a glob, whose `*` also matches a slash.
        """
        if not text or "\0" in text + within or "\n" in text:
            return []
        git = (await self._open()).using(GIT_LITERAL_PATHSPECS="0")
        output = await git.run(
            *("grep", "-z", "-I", "-F", "--line-number", "--no-column", "--no-color"),
            b"-e" + text.encode(errors="replace"),
            *_hashes(tree),
            *(("--", b":(top)" + unescape_path(within)) if within else ()),
            ok=(0, 1),
            limit=MAX_SEARCH_BYTES,
        )
        hit = re.compile(rb"[^:]*:([^\0]*)\0(\d+)\0([^\n]*)\n?")
        hits: list[tuple[str, int, str]] = []
        position = 0
        while len(hits) < limit and (found := hit.match(output, position)):
            line = found[3][:MAX_MATCH_BYTES].decode(errors="replace")
            hits.append((escape_path(found[1]), int(found[2]), line))
            position = found.end()
        return hits

    async def paths_holding(self, tree: str, words: Sequence[str], *, exactly: bool) -> list[str]:
        """Returns the text files that hold any of the words: whole, or else as any part or case."""
        escaped = (re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", word) for word in words)
        pattern = "|".join(word for word in escaped if word.isprintable())
        if not pattern:
            return []
        output = await (await self._open()).run(
            *("grep", "-z", "-I", "-w" if exactly else "-i", "-E", "-l", "--no-color"),
            b"-e" + pattern.encode(errors="replace"),
            *_hashes(tree),
            ok=(0, 1),
        )
        return [hit.partition(":")[2] for hit in escape_path(output).split("\0")[:-1]]

    async def with_files_from(self, tree: str, source: str, paths: Sequence[str]) -> str:
        """Returns `tree` with `source`'s versions of those files, and none where it has none."""
        wanted = {unescape_path(path) for path in paths}
        old = [e for e in await self._entries(tree, paths) if snapshot_index.path_of(e) in wanted]
        new = [e for e in await self._entries(source, paths) if snapshot_index.path_of(e) in wanted]
        return await self._edit_tree(tree, [*map(snapshot_index.removal_entry, old), *new])

    async def amend(self, tree: str, files: Mapping[str, bytes]) -> str:
        """Returns `tree` with other content in some of its files."""
        git = await self._open()
        wanted = {unescape_path(path): content for path, content in files.items()}
        entries = []
        for entry in await self._entries(tree, list(files)):
            if (path := snapshot_index.path_of(entry)) in wanted:
                blob = await git.text("hash-object", "-w", "--stdin", stdin=wanted[path])
                entries.append(b"%b blob %b\t%b" % (entry.split()[0], blob.encode(), path))
        return await self._edit_tree(tree, entries)

    async def with_files_on_disk(self, tree: str, paths: Sequence[str]) -> str:
        """Returns `tree` with these files of the checkout, though git ignores them."""
        await self._open()
        with TemporaryDirectory(dir=self._folder) as temp:
            git = self._writer.using(GIT_INDEX_FILE=f"{temp}/index")
            await git.run("read-tree", *_hashes(tree))
            names = b"".join(unescape_path(path) + b"\0" for path in paths)
            await git.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=names)
            return await git.text("write-tree", "--missing-ok")

    async def export(self, tree: str, into: Path) -> None:
        """Writes the files as a checkout would, through the repository's filters."""
        await self._open()
        into.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._folder) as temp:
            git = Git(into, self._writer.variables).using(
                GIT_DIR=self.repository.common,
                GIT_WORK_TREE=into.absolute(),
                GIT_INDEX_FILE=f"{temp}/index",
            )
            await git.run("read-tree", *_hashes(tree))
            await git.run("checkout-index", "--all", "--force")

    async def overwrite(self, tree: str, leave_out: Sequence[str]) -> None:
        """Replaces the checkout's files with the tree's. Only for worktrees that Waypost made."""
        async with self._locked():
            await self._take(leave_out)
            await self._writer.run("read-tree", "--reset", "-u", *_hashes(tree))

    async def publish(self, tree: str, known: str) -> None:
        """Gives the user's repository the objects of `tree` that its tree `known` lacks."""
        git = await self._open()
        with TemporaryDirectory(dir=self._folder) as temp:
            pack = ("pack-objects", "--quiet", "--revs", f"{temp}/new")
            for name in (await git.text(*pack, stdin=f"{tree}\n^{known}\n".encode())).split():
                with (Path(temp) / f"new-{name}.pack").open("rb") as objects:
                    await self.repository.git.run("unpack-objects", "-q", stdin=objects)

    async def save(self, tree: str, parent: str, ref: str, message: str) -> None:
        """Keeps a snapshot in the user's repository as a commit under `ref`. No hook runs."""
        parent = await self.repository.resolve(parent)
        await self.publish(tree, await self.repository.tree_of(parent))
        git = self.repository.git.using(
            **await commit_settings.fallback_identity(self.repository, {})
        )
        words = message.encode(errors="replace")
        commit = await git.text("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=words)
        await git.run("update-ref", "--", ref, commit)

    @property
    def _is_partial(self) -> bool:
        return any(self.repository.common.glob("objects/pack/*.promisor"))

    async def _fetch_differing(self, old: str, new: str) -> None:
        """Has a partial clone fetch both versions of the files that differ between two trees."""
        if self._is_partial:
            # In the repository itself, git fetches any tree that it lacks.
            raw = ("diff-tree", "-r", "-z", "--raw", "--no-renames", *_hashes(old, new))
            lines = [line[1:].split() for line in (await self._writer.records(*raw))[::2]]
            sides = (side for f in lines for side in ((f[0], f[2]), (f[1], f[3])))
            await self._fetch([name for mode, name in sides if mode[:2] in (b"10", b"12")])

    async def _fetch(self, blobs: Sequence[bytes]) -> None:
        """Has a partial clone fetch those that are missing, in one request."""
        report = await self._reader.run("cat-file", "--batch-check", stdin=b"\n".join(blobs))
        if missing := re.findall(rb"(?m)^(\w+) missing$", report):
            try:
                pack = ("pack-objects", "--quiet", "--stdout", "--window=0")
                await self.repository.git.run(*pack, stdin=b"\n".join([*missing, b""]), limit=0)
                report = await self._reader.run(
                    "cat-file", "--batch-check", stdin=b"\n".join(missing)
                )
                if b" missing" in report:
                    raise GitError("they did not arrive")
            except GitError as error:
                lacking = counted(len(missing), "file")
                message = f"this partial clone lacks {lacking}, which it cannot fetch: {error}"
                raise GitError(message) from error

    async def _edit_tree(self, tree: str, entries: Sequence[bytes]) -> str:
        git = await self._open()
        with TemporaryDirectory(dir=self._folder) as temp:
            git = git.using(GIT_INDEX_FILE=f"{temp}/index")
            await git.run("read-tree", *_hashes(tree))
            await snapshot_index.apply_entries(git, entries)
            return await git.text("write-tree", "--missing-ok")

    async def _take(
        self, leave_out: Sequence[str], choose: snapshot_index.Choice | None = None
    ) -> str:
        update = partial(snapshot_index.update, self._writer, self.repository, leave_out, choose)
        last, self._state = self._state, None
        try:
            tree, self._state = await update(last)
        except GitError:
            # A file vanished while it was read, or a crash damaged the index.
            self._index.unlink(missing_ok=True)
            tree, self._state = await update()
        if tree != self._last_copied:
            await self._copy_borrowed(tree)
            self._last_copied = tree
        return tree

    async def _copy_borrowed(self, tree: str) -> None:
        """Copies the objects of `tree` that are only borrowed."""
        revisions = [tree, f"^{self._last_copied}"] if self._last_copied else [tree]
        needed = await self._reader.run(
            "rev-list",
            "--objects",
            "--no-object-names",
            "--missing=allow-any",
            "--ignore-missing",
            *revisions,
        )
        report = await self._own_objects.run("cat-file", "--batch-check", "--buffer", stdin=needed)
        if borrowed := re.findall(rb"(?m)^(\w+) missing$", report):
            pack = ("pack-objects", "--quiet", "--window=0", "objects/pack/pack")
            await self._reader.run(*pack, stdin=b"\n".join(borrowed) + b"\n")

    async def _entries(self, tree: str, paths: Sequence[str], *options: str) -> list[bytes]:
        """Returns entries of the tree, among them those for `paths`."""
        # Git fails on a path that leads outside; to us it is just not in the tree.
        inside = [p for p in paths if "\0" not in p and not {"", ".."} & {*p.split("/")}]
        if not inside:
            return []
        only = map(unescape_path, inside) if len(inside) <= MAX_PATH_ARGUMENTS else []
        git = await self._open()
        return await git.records("ls-tree", "-r", "-z", *options, "--", *_hashes(tree), *only)

    async def _open(self) -> Git:
        if not self._folder.is_dir():
            hashes = await self.repository.git.text("rev-parse", "--show-object-format")
            with build_atomically(self._folder) as draft:
                git = Git(draft, {"GIT_DIR": str(draft)})
                await git.run("init", "--bare", "--template=", f"--object-format={hashes}")
                await git.run("config", "core.attributesFile", os.devnull)
            self._last_copied = None
        return self._reader

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        async with self._lock:
            await self._open()
            lock_file = self._index.with_suffix(".turn")
            async with AsyncFileLock(lock_file, thread_local=False, run_in_executor=False):
                # Since we hold our own lock, a lock of git's can only be left from a crash.
                self._index.with_suffix(".index.lock").unlink(missing_ok=True)
                yield


def alternate_objects(common: Path) -> str:
    """Returns a repository's objects folder for git to borrow, quoted in case it has a colon."""
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", str(common / "objects")))


def _link_if_missing(source: str, target: str) -> None:
    if not Path(target).exists():
        os.link(source, target)


def path_key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]


def _hashes(*names: str) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch(r"[0-9a-f]{4,64}", name):
            raise GitError(f"not a valid object name: {name!r}")
    return names
