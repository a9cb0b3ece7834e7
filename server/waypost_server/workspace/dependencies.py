"""Gives a copy the checkout's dependencies, in such a way that it still tests its own code."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.workspace import file_copies, node_modules
from waypost_server.workspace.command_environment import env_for_copy
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.managed_folders import build_atomically, sidecar_of
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.path_mapping import PathMapping
from waypost_server.workspace.processes import Env
from waypost_server.workspace.untracked_files import holds_dependencies
from waypost_server.workspace.venv_overlays import is_overlay, is_venv, make_overlay, refuse_leaks

MAX_PACKAGE_DEPTH = 5


async def share_dependencies(
    checkout: Path,
    copy: Path,
    env: Env,
    *,
    link: Sequence[str] = (),
    skip: Container[str] = (),
    private: bool = False,
    allow_leaks: bool = False,
) -> dict[str, str]:
    """Gives `copy` what it lacks, and returns the environment for commands that run there.

    It gets what `link` names, and each "venv" and "node_modules" unless `skip` has that word.
    With `private` these are copied, unless too large, so that no write reaches the checkout.
    A venv that leads back to the checkout's code is refused, unless `allow_leaks` is set.
    Call it again after a setup command, to pick up a venv which that made.
    """
    checkout, copy = checkout.resolve(), copy.resolve()
    if checkout == copy:
        return dict(env)
    try:
        lender = _Lender(PathMapping.between(checkout, copy), skip, private, allow_leaks)
        return await asyncio.to_thread(lender.share, env, link)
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
        found = await asyncio.to_thread(list, _installed_folders(checkout, copy))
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


@dataclass(frozen=True)
class _Lender:
    mapping: PathMapping
    skip: Container[str]
    private: bool
    allow_leaks: bool

    def share(self, env: Env, link: Sequence[str]) -> dict[str, str]:
        checkout, copy = self.mapping.origins[0], self.mapping.copy
        self.mapping.install()
        for name in link:
            if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).parts:
                raise Refusal("setup", f"Cannot link {name!r}: name a path inside the repository.")
            self._share_path(on_disk(checkout, name), on_disk(copy, name))
        for source in list(_installed_folders(checkout, copy)):
            if ("node_modules" if source.name == "node_modules" else "venv") not in self.skip:
                self._share_path(source, copy / source.relative_to(checkout))
        active = active_venv(env)
        return env_for_copy(env, self.mapping, active, self._venv_for_copy(active))

    def _share_path(self, source: Path, target: Path) -> None:
        mapping = self.mapping
        if not source.exists() or not target.parent.resolve().is_relative_to(mapping.copy):
            return
        if target.is_symlink() and target.readlink() == source and self._is_copied(source):
            target.unlink()  # it was too large to copy, or release 0.1.0 linked it
        if target.is_symlink():
            is_installed = is_venv(target) or target.name == "node_modules"
            if is_installed and mapping.of(target) != target.resolve():
                raise mapping.leak_refusal(target)
        elif is_venv(source):
            if (source / "bin").is_dir() and (not target.exists() or is_overlay(target)):
                self._refuse_leaks(source)
                copied = not target.exists() and self._is_copied(source)
                make_overlay(source, target, mapping, copy=copied)
        elif source.name == "node_modules":
            if not target.exists():
                node_modules.clone(source, target, mapping, private=self.private)
        elif source.suffix == ".egg-info" and source.is_dir():
            if not target.exists():  # an egg-link finds the version and entry points there
                with build_atomically(target, mapping.sidecar) as draft:
                    shutil.copytree(source, draft, dirs_exist_ok=True)
        elif self._is_copied(source.resolve()):
            file_copies.copy_missing(source.resolve(), target, mapping)
        elif source.is_dir():
            # A real folder of links, because an ignore rule such as `data/` does not match a link.
            target.mkdir(parents=True, exist_ok=True)
            for child in source.iterdir() if os.access(source, os.R_OK) else ():
                if not os.path.lexists(target / child.name):
                    (target / child.name).symlink_to(child)
        elif not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(source)

    def _is_copied(self, source: Path) -> bool:
        return self.private and file_copies.fits(source, ".")

    def _refuse_leaks(self, venv: Path) -> None:
        if not self.allow_leaks:
            refuse_leaks(venv, self.mapping)

    def _venv_for_copy(self, active: Path | None) -> Path | None:
        """Returns the copy's own venv, else an overlay of the active one, else an inferred one."""
        mapping = self.mapping
        present = sorted(
            (venv for venv in mapping.copy.iterdir() if is_venv(venv) and (venv / "bin").is_dir()),
            key=lambda venv: (is_overlay(venv), venv.name not in (".venv", "venv"), venv.name),
        )
        counterpart = mapping.of(active) if active else None
        if present and not is_overlay(present[0]):
            is_own = counterpart in present and not is_overlay(counterpart)
            return counterpart if is_own else present[0]
        if active is None or counterpart is None:
            return present[0] if present else None
        if is_venv(counterpart) and {mapping.copy, mapping.sidecar} & {*counterpart.parents}:
            return counterpart
        self._refuse_leaks(active)
        overlay = mapping.sidecar / f"venv-{hashlib.sha256(os.fsencode(active)).hexdigest()[:8]}"
        make_overlay(active, overlay, mapping)
        return overlay


def _installed_folders(checkout: Path, copy: Path, inner: Path = Path()) -> Iterator[Path]:
    """Yields what package managers left in those folders of the checkout that the copy has too."""
    if not os.access(checkout / inner, os.R_OK | os.X_OK):  # such as a container's data
        return
    for child in [Path(entry) for entry in os.scandir(checkout / inner) if entry.is_dir()]:
        if holds_dependencies(checkout, child):
            yield child
        elif len(inner.parts) < MAX_PACKAGE_DEPTH and child.name != ".git":
            counterpart = copy / inner / child.name
            if counterpart.is_dir() and not (child.is_symlink() or counterpart.is_symlink()):
                yield from _installed_folders(checkout, copy, inner / child.name)


def active_venv(env: Env) -> Path | None:
    python = shutil.which("python3", path=env.get("PATH", ""))
    for candidate in (env.get("VIRTUAL_ENV"), python and Path(python).parent.parent):
        if candidate and Path(candidate).is_absolute() and is_venv(Path(candidate)):
            return Path(candidate).resolve()
    return None
