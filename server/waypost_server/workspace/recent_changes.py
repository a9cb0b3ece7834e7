"""Tells from the times of files whether a folder has changed. It starts no process."""

import os
from contextlib import suppress
from pathlib import Path

from waypost_server.workspace.untracked_files import CACHES

MAX_ENTRIES = 10_000

_PASSED_OVER = frozenset({".git", "node_modules", *CACHES})


def may_have_changed(folder: Path, since: float) -> bool:
    """Whether something in it was written, moved or removed. In a very large one, it may have."""
    seen = 0
    for above, folders, files in os.walk(folder):
        folders[:] = {*folders} - _PASSED_OVER
        for name in {".", *files} - _PASSED_OVER:
            seen += 1
            with suppress(OSError):
                if seen > MAX_ENTRIES or Path(above, name).lstat().st_ctime > since:
                    return True
    return False
