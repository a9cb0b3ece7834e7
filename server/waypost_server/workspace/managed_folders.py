"""Making and removing folders that are Waypost's own."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

Note = TypeVar("Note", bound=BaseModel)


def remove_folder(folder: Path) -> None:
    """Removes a folder, read-only parts included, without following links out of it."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent), *(Path(parent, name) for name in names)):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)  # what a container left as root has to stay


def sidecar_of(copy: Path) -> Path:
    """Returns the folder for our files about a copy: beside it, where no linter or clean looks."""
    return copy.with_name(f".{copy.name}.mirror")


def read_note(copy: Path, name: str, model: type[Note]) -> Note | None:
    """Returns one of our files about a copy, or None if it is missing or damaged."""
    with suppress(OSError, ValidationError):
        return model.model_validate_json((sidecar_of(copy) / name).read_bytes())
    return None


def write_note(copy: Path, name: str, note: BaseModel) -> None:
    sidecar_of(copy).mkdir(parents=True, exist_ok=True)
    draft = sidecar_of(copy) / f"{name}.new"
    draft.write_text(note.model_dump_json(), encoding="utf-8")
    draft.replace(draft.with_name(name))


@contextmanager
def build_atomically(folder: Path, yard: Path | None = None) -> Iterator[Path]:
    """Yields a folder to fill, which then appears at `folder` whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=f"{folder.name}.", dir=yard or folder.parent))
    try:
        yield draft
        with suppress(OSError):
            draft.rename(folder)
        if not folder.is_dir():  # losing a race to another builder is no failure
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
