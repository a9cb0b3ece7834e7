"""Turns a Python interpreter's editable installs from a checkout to its copy, at start-up.

This file is copied beside the copy as `sitecustomize.py`, and runs in the project's interpreter.
Hence no syntax newer than 3.7, and no import that start-up has not paid for already.
"""

# ruff: noqa: PTH110, PTH117, PTH118, PTH119, PTH120, PTH123

from __future__ import annotations

import os
import sys


def map_source_path(path: str, copy: str, origins: list[str]) -> str:
    """Returns the copy's counterpart of a path to the checkout's own files; others as they are."""
    if not os.path.isabs(path):
        return path
    real = folder = os.path.realpath(path)
    while folder not in origins:
        parent = os.path.dirname(folder)
        if folder in (copy, parent) or _holds_dependencies(folder):
            return path
        folder = parent
    return copy + real[len(folder) :]


def _holds_dependencies(folder: str) -> bool:
    return (
        os.path.basename(folder) in ("site-packages", "dist-packages")
        or folder == sys.base_prefix
        or os.path.exists(os.path.join(folder, "pyvenv.cfg"))
        or os.path.exists(os.path.join(folder, "conda-meta"))
    )


def _redirect(sidecar: str) -> None:
    with open(os.path.join(sidecar, "places"), "rb") as places:
        copy, *origins = os.fsdecode(places.read()).split("\0")

    def move(path: str) -> str:
        return map_source_path(path, copy, origins)

    sys.path[:] = [entry if entry == sidecar else move(entry) for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable___"):  # setuptools
            tables = [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
        elif name == "editables.redirector":  # hatchling and pdm
            tables = [module.RedirectingFinder._redirections]
        else:
            continue
        for table in tables:
            for key, where in table.items():
                table[key] = move(where) if isinstance(where, str) else [move(w) for w in where]


def _run_shadowed(sidecar: str) -> None:
    """Runs the `sitecustomize` of the interpreter or the project, which this one hides."""
    from importlib.machinery import PathFinder

    later = sys.path[sys.path.index(sidecar) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ in ("sitecustomize", "overlay"):
    _redirect(os.path.dirname(__file__))
if __name__ == "sitecustomize":
    _run_shadowed(os.path.dirname(__file__))
