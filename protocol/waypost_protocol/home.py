"""Finds the folder of a user's daemon. Clients import this on every start, so it loads little."""

import errno
import os
from pathlib import Path

from waypost_protocol.errors import Refusal

HOME_VARIABLE = "WAYPOST_HOME"
ROLE_VARIABLE = "WAYPOST_ROLE"

HELD = 75
"""The exit code of a daemon that found its home held by another."""

# macOS binds socket paths of up to 103 bytes, Linux 107.
LONGEST_SOCKET_PATH = 100


class Home:
    """The folder of one daemon, and the files that it and its clients must both find."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get(HOME_VARIABLE)
        self.chosen = bool(chosen)
        """False for the platform's own folders."""
        if chosen:
            self.path = Path(chosen).expanduser().resolve()
            self.config = self.path / "config.toml"
        else:
            import platformdirs

            self.path = platformdirs.user_state_path("waypost").resolve()
            self.config = platformdirs.user_config_path("waypost") / "config.toml"
        self.lock = self.path / "daemon.lock"
        self.holder = self.path / "daemon.holder"
        self.log = self.path / "daemon.log"
        self.database = self.path / "waypost.db"

    def create(self) -> None:
        _make_private(self.path)

    def claim_hint(self, repository: str) -> bool:
        """Whether to say how to get a reviewer, which is true once for each repository."""
        import hashlib

        mark = self.path / "hinted" / hashlib.sha256(os.fsencode(repository)).hexdigest()[:24]
        try:
            mark.parent.mkdir(exist_ok=True)
            mark.touch(exist_ok=False)
        except OSError:  # it was given before, or could not be kept from being given again
            return False
        return True

    def socket(self) -> Path:
        """Returns the socket's path: in the home if that is short enough, else under /tmp."""
        path = self.path / "daemon.sock"
        # Whoever listens there is sent the client's environment, keys and all.
        if os.path.lexists(path):
            _make_private(self.path)
        if len(os.fsencode(path)) <= LONGEST_SOCKET_PATH:
            return path
        import hashlib

        # Not $TMPDIR: an editor and a terminal may disagree about it.
        folder = Path(f"/tmp/waypost-{os.getuid()}")
        _make_private(folder)
        return folder / f"{hashlib.sha256(os.fsencode(self.path)).hexdigest()[:24]}.sock"


def _make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
        if status.st_uid != os.getuid():
            raise PermissionError(0, "it belongs to another user")
        if status.st_mode & 0o022:
            for entry in os.scandir(folder):
                if entry.stat(follow_symlinks=False).st_uid not in (os.getuid(), 0):
                    raise PermissionError(0, f"another user has put {entry.name!r} in it")
        if status.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise Refusal("setup", f"Cannot use {folder}: {error.strerror}. {remedy(error)}") from error


def remedy(error: OSError) -> str:
    """Returns what to do about a home that cannot be written."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some space on that disk, then try again."
    if error.errno in (errno.EROFS, errno.EACCES):
        return f"Make it writable, or set {HOME_VARIABLE} to a folder of your own."
    return f"Set {HOME_VARIABLE} to a folder of your own."
