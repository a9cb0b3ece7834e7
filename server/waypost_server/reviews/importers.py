"""Finds the files that may import a test file, whose tests then change along with it."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from waypost_server.workspace.snapshots import SnapshotStore

MAX_MENTIONS = 2000
MAX_FILES = 40
_SCRIPT = re.compile(r".*\.(?:[cm]?[jt]sx?|vue|svelte)")
_QUOTED = re.compile(r"""["'`]([^"'`\s]+)["'`]""")


async def with_importers(
    snapshots: SnapshotStore, trees: Sequence[str], paths: Sequence[str]
) -> list[str] | None:
    """Returns the paths and all that may import them, or None if those are too many to tell."""
    found = list(dict.fromkeys(paths))
    for path in found:  # which grows
        if path.endswith("_test.go"):  # only its own package sees it
            continue
        file = PurePosixPath(path)
        for tree in trees:
            hits = await snapshots.search(tree, file.stem, MAX_MENTIONS)
            importers = {other for other, _, line in hits if _may_import(other, line, file)}
            found += sorted(importers - {*found})
            if len(hits) == MAX_MENTIONS or len(found) > len(paths) + MAX_FILES:
                return None
    return found


def _may_import(other: str, line: str, file: PurePosixPath) -> bool:
    if file.suffix == ".py":
        named = re.search(rf"(?<!\w)(?<!def ){re.escape(file.stem)}(?!\w)", line)
        return other.endswith(".py") and bool(named) and not line.lstrip().startswith("#")
    if not _SCRIPT.fullmatch(other):
        return False
    module = str(file.with_suffix(""))
    for quoted in _QUOTED.findall(line):
        name = quoted.rpartition(".")[0] if _SCRIPT.fullmatch(quoted) else quoted
        if name.startswith("."):
            if posixpath.normpath(posixpath.join(posixpath.dirname(other), name)) == module:
                return True
        elif name.endswith(f"/{file.stem}") or (name == file.stem and name != quoted):
            return True  # by an alias, or by a path that is put together
    return False
