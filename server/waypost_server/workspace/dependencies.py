"""Gives a copy the checkout's dependencies, in such a way that it still tests its own code."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.workspace import node_modules
from waypost_server.workspace.command_environment import env_for_copy
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.managed_folders import build_atomically, sidecar_of
from waypost_server.workspace.path_mapping import PathMapping
from waypost_server.workspace.processes import Env
from waypost_server.workspace.venv_overlays import is_overlay, is_venv, make_overlay, refuse_leaks

MAX_PACKAGE_DEPTH = 5


async def share_dependencies(
    checkout: Path, copy: Path, env: Env, *, link: Sequence[str] = (), infer: bool = True
) -> dict[str, str]:
    """Gives `copy` what it lacks, and returns the environment for commands that run there.

    `link` names ignored files and folders to share. `infer` adds virtual environments and
    node_modules. Call it again after a setup command, to pick up a venv which that made.
    """
    checkout, copy = checkout.resolve(), copy.resolve()
    if checkout == copy:
        return dict(env)
    if os.pathsep in str(copy):
        message = f"{escape_path(copy)} cannot go on PATH: choose a WAYPOST_HOME without a colon."
        raise Refusal("setup", message)
    try:
        return await asyncio.to_thread(_share, checkout, copy, env, link, infer)
    except OSError as error:
        raise Refusal(
            "setup", f"Cannot give {escape_path(copy)} its dependencies: {error}"
        ) from error


@dataclass(frozen=True)
class SharedDependencies:
    """What a copy was given. A look at these few paths tells whether to share them again."""

    copy: Path
    given: list[Path]
    venvs: list[Path]

    @classmethod
    async def of(cls, checkout: Path, copy: Path, link: Sequence[str]) -> "SharedDependencies":
        found = await asyncio.to_thread(list, _installed_folders(checkout, copy, MAX_PACKAGE_DEPTH))
        paths = [*(copy / name for name in link), *(copy / p.relative_to(checkout) for p in found)]
        given = [path for path in (*paths, sidecar_of(copy)) if path.exists()]
        return cls(copy, given, _venvs(copy))

    def are_intact(self) -> bool:
        shared = any(path.is_symlink() and path.is_dir() for path in self.given)
        present = all(path.exists() for path in self.given)
        return present and not shared and _venvs(self.copy) == self.venvs


def _venvs(folder: Path) -> list[Path]:
    found = (Path(entry) for entry in os.scandir(folder) if entry.is_dir())
    return sorted(path for path in found if path.name == "node_modules" or is_venv(path))


def _share(
    checkout: Path, copy: Path, env: Env, link: Sequence[str], infer: bool
) -> dict[str, str]:
    mapping = PathMapping.between(checkout, copy)
    mapping.install()
    for name in link:
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).parts:
            raise Refusal("setup", f"Cannot link {name!r}: name a path inside the repository.")
        _share_path(checkout / name, copy / name, mapping)
    if infer:
        for source in list(_installed_folders(checkout, copy, MAX_PACKAGE_DEPTH)):
            _share_path(source, copy / source.relative_to(checkout), mapping)
    active = _active_venv(env)
    return env_for_copy(env, mapping, active, _venv_for_copy(active, mapping, infer))


def _installed_folders(folder: Path, destination: Path, depth: int) -> Iterator[Path]:
    """Yields what package managers left in those folders of the checkout that the copy has too."""
    for child in [folder / entry.name for entry in os.scandir(folder) if entry.is_dir()]:
        if child.name == "node_modules" or child.suffix == ".egg-info" or is_venv(child):
            yield child
        elif depth and child.name != ".git" and not child.is_symlink():
            counterpart = destination / child.name
            if counterpart.is_dir() and not counterpart.is_symlink():
                yield from _installed_folders(child, counterpart, depth - 1)


def _share_path(source: Path, target: Path, mapping: PathMapping) -> None:
    if not source.exists() or not target.parent.resolve().is_relative_to(mapping.copy):
        return
    if target.is_symlink():
        is_installed = is_venv(target) or target.name == "node_modules"
        if is_installed and mapping.of(target) != target.resolve():
            raise mapping.leak_refusal(target)
    elif is_venv(source):
        if (source / "bin").is_dir() and (not target.exists() or is_overlay(target)):
            refuse_leaks(source, mapping)
            make_overlay(source, target, mapping)
    elif source.name == "node_modules":
        if not target.exists():
            node_modules.clone(source, target, mapping)
    elif source.suffix == ".egg-info" and source.is_dir():
        if not target.exists():  # an egg-link finds the version and entry points there
            with build_atomically(target, mapping.sidecar) as draft:
                shutil.copytree(source, draft, dirs_exist_ok=True)
    elif source.is_dir():
        # A real folder of links, because an ignore rule such as `data/` does not match a link.
        target.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            if not os.path.lexists(target / child.name):
                (target / child.name).symlink_to(child)
    elif not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.symlink_to(source)


def _active_venv(env: Env) -> Path | None:
    python = shutil.which("python3", path=env.get("PATH", ""))
    for candidate in (env.get("VIRTUAL_ENV"), python and Path(python).parent.parent):
        if candidate and Path(candidate).is_absolute() and is_venv(Path(candidate)):
            return Path(candidate).resolve()
    return None


def _venv_for_copy(active: Path | None, mapping: PathMapping, infer: bool) -> Path | None:
    """Returns the copy's own venv, else an overlay of the active one, else an inferred one."""
    present = sorted(
        (venv for venv in mapping.copy.iterdir() if is_venv(venv) and (venv / "bin").is_dir()),
        key=lambda venv: (is_overlay(venv), venv.name not in (".venv", "venv"), venv.name),
    )
    counterpart = mapping.of(active) if active else None
    if present and not is_overlay(present[0]):
        return counterpart if counterpart in present and not is_overlay(counterpart) else present[0]
    if active is None or counterpart is None:
        return present[0] if present else None
    if is_venv(counterpart) and {mapping.copy, mapping.sidecar} & {*counterpart.parents}:
        return counterpart
    if infer:  # otherwise a setup command is about to install the project afresh
        refuse_leaks(active, mapping)
    overlay = mapping.sidecar / f"venv-{hashlib.sha256(os.fsencode(active)).hexdigest()[:8]}"
    make_overlay(active, overlay, mapping)
    return overlay
