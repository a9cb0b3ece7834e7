"""Keeps each checkpoint in a folder of its own: a record, and a copy of each file.

Nothing is shared with git or with the snapshots, so no `gc` and no pruning can take a part away.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from waypost_server.checkpoints.contents import blob_name
from waypost_server.checkpoints.records import StoredCheckpoint
from waypost_server.workspace.managed_folders import remove_folder

MAX_STORED_BYTES = 2 * 2**30
# A record has the first name until there is nothing more to find out or to tell.
_OPEN, _CLOSED = "open.json", "closed.json"
_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


@dataclass(frozen=True)
class Storage:
    folder: Path

    def create(self) -> str:
        """Makes a checkpoint's folder, and returns its id."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        while True:
            id = "".join(secrets.choice(_ID_LETTERS) for _ in range(5))
            with suppress(FileExistsError):
                (self.folder / id).mkdir()
                return id

    def add_blob(self, id: str, content: bytes) -> str:
        self.blob_file(id, name := blob_name(content)).write_bytes(content)
        return name

    def blob_file(self, id: str, blob: str) -> Path:
        return self.folder / id / blob

    def write(self, checkpoint: StoredCheckpoint) -> None:
        """Writes the record, and deletes the copies that it no longer names."""
        folder = self.folder / checkpoint.id
        name = _CLOSED if checkpoint.settled_at and not checkpoint.untold else _OPEN
        (folder / "draft").write_text(checkpoint.model_dump_json(exclude_none=True), "utf-8")
        (folder / "draft").replace(folder / name)
        for unused in {file.name for file in folder.iterdir()} - checkpoint.blobs - {name}:
            (folder / unused).unlink()

    def remove(self, id: str) -> None:
        remove_folder(self.folder / id)

    def read(self, *, only_open: bool = False, since: float = 0) -> list[StoredCheckpoint]:
        """Returns the checkpoints that were written since then, newest first."""
        found = {}
        for name in (_OPEN,) if only_open else (_OPEN, _CLOSED):
            for file in self.folder.glob(f"*/{name}"):
                with suppress(OSError, ValidationError):
                    if file.stat().st_mtime >= since:
                        found[file.parent] = StoredCheckpoint.model_validate_json(file.read_bytes())
        return sorted(found.values(), key=lambda checkpoint: checkpoint.at, reverse=True)

    def expired(self, before: float) -> list[str]:
        """Returns those that are older than `before`, and the oldest of too many."""
        ages = []
        for folder in self.folder.glob("*"):
            with suppress(OSError):
                size = sum(file.stat().st_size for file in folder.iterdir())
                ages.append((folder.stat().st_mtime, size, folder.name))
        found, total = [], 0
        for written, size, id in sorted(ages, reverse=True):
            total += size
            if written < before or total > MAX_STORED_BYTES:
                found.append(id)
        return found
