"""Reads a file as it lies on disk: its own bytes and mode, and of a link only its target."""

import hashlib
import os
import stat
from pathlib import Path

from waypost_server.checkpoints.records import Version

MAX_FILE_BYTES = 25 * 2**20


def blob_name(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def file_status(path: Path) -> os.stat_result | None:
    """Returns the status of a file or link, and None for a folder, a device or nothing."""
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None


def stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"


def read_content(path: Path, status: os.stat_result) -> bytes:
    is_link = stat.S_ISLNK(status.st_mode)
    return os.readlink(os.fsencode(path)) if is_link else path.read_bytes()  # noqa: PTH115


def version_of(path: Path, limit: int = MAX_FILE_BYTES) -> Version | None:
    """Returns a file's version, or None if there is no file. One too large to read has a stamp."""
    if not (status := file_status(path)):
        return None
    try:
        blob = blob_name(read_content(path, status)) if status.st_size <= limit else stamp(status)
    except OSError:
        blob = stamp(status)
    return Version(blob=blob, mode=status.st_mode)


def is_same(one: Version | None, other: Version | None) -> bool:
    """Whether git would take them for the same: of the permissions, one bit counts."""
    if not one or not other:
        return one is other
    return one.blob == other.blob and not (one.mode ^ other.mode) & 0o170100
