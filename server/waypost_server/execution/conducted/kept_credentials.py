"""Keeps credentials that would otherwise be lost."""

from collections.abc import Mapping
from pathlib import Path

from waypost_server.workspace.outside_files import on_disk


def keep_credentials(home: Path, task_id: str, files: Mapping[str, bytes]) -> Path:
    """Writes them to a private folder, since a mirror's push would publish a ref."""
    folder = home / "kept" / task_id
    for path, content in files.items():
        on_disk(folder, path).parent.mkdir(parents=True, exist_ok=True)
        on_disk(folder, path).write_bytes(content)
    return folder
