"""Making and removing folders that are Waypost's own."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def erase(folder: Path) -> None:
    """Removes a folder, read-only parts included, without following links out of it."""
    if not folder.exists():
        return
    # TemporaryDirectory knows how to clear permissions, and the move frees the name at once.
    with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as trash:
        folder.rename(Path(trash, "erased"))


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Gives a folder to fill, which then appears at `folder` whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f"{folder.name}.", dir=folder.parent))
    try:
        yield draft
        with suppress(OSError):
            draft.rename(folder)
        if not folder.is_dir():  # losing a race to another builder is no failure
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
