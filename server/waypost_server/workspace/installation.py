"""Notices that the files which the daemon was started from have been removed or replaced."""

import os
import sys
from importlib import import_module

# Reviews and sessions import these at first use, by when they might be gone.
_GRAMMARS = ("bash", "go", "java", "javascript", "python", "rust", "typescript")

_stamps: dict[str, tuple[int, int] | None] = {}


def load() -> None:
    """Imports the grammars, and notes the interpreter, Waypost's modules and each other package."""
    for grammar in _GRAMMARS:
        import_module(f"tree_sitter_{grammar}")
    files = [sys.executable]
    for name, module in list(sys.modules.items()):
        is_dependency = "." not in name and name not in sys.stdlib_module_names
        if is_dependency or name.startswith("waypost_"):
            files.append(getattr(module, "__file__", None) or sys.executable)
    _stamps.update({file: _stamp(file) for file in files})


def is_intact() -> bool:
    """Whether a new process would run the code that this one runs. Call it off the event loop."""
    return all(_stamp(file) == stamp for file, stamp in _stamps.items())


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path costs more than the call)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
