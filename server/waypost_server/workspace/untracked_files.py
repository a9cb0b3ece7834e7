"""Which untracked files are part of the work. Caches and environments never are."""

import asyncio
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from waypost_server.workspace.git import Git, unescape_path

# Only names that no project uses for its source: `build`, `dist` and `target` are not here.
CACHES = (
    "__pycache__",
    "*.pyc",
    "*.egg-info",
    "*.tsbuildinfo",
    ".coverage",
    ".coverage.*",
    ".dmypy.json",
    ".DS_Store",
    ".eggs",
    ".eslintcache",
    ".gradle",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".nox",
    ".nyc_output",
    ".parcel-cache",
    ".pytest_cache",
    ".pytype",
    ".ruff_cache",
    ".tox",
    ".turbo",
    ".venv",
    "node_modules",
)


async def list_untracked(root: Path, leave_out: Sequence[str] = ()) -> set[bytes]:
    """Returns the untracked files, except caches, environments and nested repositories."""
    # Naming the usual environments beforehand spares git the walk through them.
    environments = [os.fsencode(found.parent.name) for found in root.glob("*/pyvenv.cfg")]
    literals = [*environments, *(unescape_path(str(PurePosixPath(path))) for path in leave_out)]
    patterns = [
        *(name.encode() for name in CACHES),
        *(b"/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", path) for path in literals),
    ]
    paths = await Git.at(root).records(
        "ls-files", "-z", "--others", "--exclude-standard", *(b"--exclude=" + p for p in patterns)
    )

    @cache
    def in_environment(folder: bytes) -> bool:
        if not folder:
            return False
        marker = root / os.fsdecode(folder) / "pyvenv.cfg"
        return in_environment(folder.rpartition(b"/")[0]) or os.path.lexists(marker)

    def counts(path: bytes) -> bool:
        folder, _, name = path.rpartition(b"/")
        return bool(name) and not in_environment(folder)

    return await asyncio.to_thread(lambda: set(filter(counts, paths)))
