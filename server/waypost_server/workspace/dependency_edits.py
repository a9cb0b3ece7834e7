"""Tells an edit to an installed package from an installation."""

import re
from pathlib import Path

from waypost_server.workspace.outside_files import walk

MAX_EDITS_BY_HAND = 5

_INSTALL_RECORD = re.compile(
    r"\.dist-info/|/\.(?:package-lock\.json|modules\.yaml|yarn-integrity|yarn-state\.yml)$"
)
_TOOL_STATE = re.compile(r"/\.(?!pnpm/)|^/bin/|\.pth$|^/pyvenv\.cfg$")


def edited_dependencies(root: Path, folder: str, since: float) -> list[str]:
    """Returns the files of installed packages that were edited by hand since that time.

    They are few, and younger than the records that an installer writes when it has finished.
    """
    folder = folder.rstrip("/")
    if folder.endswith(".egg-info"):
        return []
    files = {path.removeprefix(folder): found.st_mtime for path, found in walk(root, folder)}
    installed = max([since, *(at for path, at in files.items() if _INSTALL_RECORD.search(path))])
    edited = [path for path, at in files.items() if at > installed and not _TOOL_STATE.search(path)]
    return [folder + path for path in sorted(edited)] if len(edited) <= MAX_EDITS_BY_HAND else []
