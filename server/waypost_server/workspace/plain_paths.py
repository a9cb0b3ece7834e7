"""Paths for worktrees and copies that any Makefile can take: no spaces, quotes or colons."""

import hashlib
import os
import re
from pathlib import Path

from waypost_protocol.home import Home

_AWKWARD = re.compile(r"[^\w./+@-]+")


def plain_name(name: str) -> str:
    return _AWKWARD.sub("-", name)


def plain_folder(home: Path) -> Path:
    """Returns Waypost's home if its path is plain, or else a private folder that stands for it."""
    if not _AWKWARD.search(str(home)):
        return home
    parent = Path.home().resolve() / ".waypost"
    if _AWKWARD.search(str(parent)):
        parent = Path(f"/var/tmp/waypost-{os.getuid()}").resolve()
    Home(parent).create()
    return parent / hashlib.sha256(os.fsencode(home)).hexdigest()[:8]
