"""Deletes the git objects of snapshots that nothing cites any more."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from waypost_server.workspace.git import Git, GitError
from waypost_server.workspace.snapshots import alternate_objects, path_key

log = logging.getLogger(__name__)

KEPT_REFS = "refs/kept/"


async def prune(folder: Path, cited: Iterable[tuple[Path, str]], before: int) -> None:
    """Keeps the `cited` trees, each with its repository, and objects written since `before`."""
    trees: dict[str, set[str]] = defaultdict(set)
    origins = {}
    for common, tree in cited:
        trees[path_key(common)].add(tree)
        origins[path_key(common)] = common
    for store in folder.glob("*/objects"):
        name = store.parent.name
        try:
            await _prune(store.parent, origins.get(name), trees[name], before)
        except GitError as error:
            log.warning("The snapshots in %s were left as they are: %s", store.parent, error)


async def _prune(store: Path, origin: Path | None, trees: set[str], before: int) -> None:
    git = Git(store, {"GIT_DIR": str(store)})
    if origin and (origin / "objects").is_dir():
        git = git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=alternate_objects(origin))
    # The next snapshot of a checkout is built on its last one.
    for index in store.glob("*.index"):
        trees = trees | {await git.using(GIT_INDEX_FILE=index).text("write-tree", "--missing-ok")}
    names = "".join(f"{tree}\n" for tree in trees).encode()
    found = await git.text("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=names)
    present = {line.split()[0] for line in found.splitlines() if line.endswith(" tree")}
    marked = set((await git.text("for-each-ref", "--format=%(objectname)", KEPT_REFS)).split())
    changes = [f"delete {KEPT_REFS}{tree}\n" for tree in marked - present]
    changes += [f"create {KEPT_REFS}{tree} {tree}\n" for tree in present - marked]
    await git.run("update-ref", "--stdin", stdin="".join(changes).encode())
    age = f"@{before} +0000"
    await git.run("repack", "-Adq", "--no-write-bitmap-index", f"--unpack-unreachable={age}")
    await git.run("prune", f"--expire={age}")
