"""Makes a copy of a checkout test its own code, with the checkout's dependencies."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.workspace import node_modules
from waypost_server.workspace.folders import annex, building
from waypost_server.workspace.git import shown, without_repository
from waypost_server.workspace.overlays import is_overlay, is_venv, overlay, ways_back
from waypost_server.workspace.processes import Env
from waypost_server.workspace.relocation import Relocation

PACKAGE_DEPTH = 5

_SEARCH_PATHS = {"CLASSPATH", "MYPYPATH", "NODE_PATH", "PATH", "PERL5LIB", "PYTHONPATH", "RUBYLIB"}
_COLOUR_VARIABLES = {"CLICOLOR_FORCE", "COLORTERM", "FORCE_COLOR", "MYPY_FORCE_COLOR", "PY_COLORS"}
# Python trusts a .pyc while its source has the same size and the same second of change.
_NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}
_UNATTENDED = {
    "CARGO_TERM_COLOR": "never",
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "PIP_NO_INPUT": "1",
    "TERM": "dumb",
}


def for_checks(env: Env) -> dict[str, str]:
    """No bytecode, no colour, no prompts or watch modes, and no other repository."""
    plain = {k: v for k, v in without_repository(env).items() if k not in _COLOUR_VARIABLES}
    return {"CI": "true", **plain, **_NO_BYTECODE, **_UNATTENDED}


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
        message = f"{shown(copy)} cannot go on PATH: choose a WAYPOST_HOME without a colon."
        raise Refusal("setup", message)
    try:
        return await asyncio.to_thread(_mirror, checkout, copy, env, link, infer)
    except OSError as error:
        raise Refusal("setup", f"Cannot give {shown(copy)} its dependencies: {error}") from error


@dataclass(frozen=True)
class SharedDependencies:
    """What a copy was given. Looking at these few paths tells whether to `mirror` it again."""

    copy: Path
    given: list[Path]
    venvs: list[Path]

    @classmethod
    async def of(cls, checkout: Path, copy: Path, link: Sequence[str]) -> "SharedDependencies":
        found = await asyncio.to_thread(list, _installations(checkout, copy, PACKAGE_DEPTH))
        paths = [*(copy / name for name in link), *(copy / p.relative_to(checkout) for p in found)]
        return cls(copy, [path for path in (*paths, annex(copy)) if path.exists()], _venvs(copy))

    def are_intact(self) -> bool:
        shared = any(path.is_symlink() and path.is_dir() for path in self.given)
        present = all(path.exists() for path in self.given)
        return present and not shared and _venvs(self.copy) == self.venvs


def _venvs(folder: Path) -> list[Path]:
    found = (Path(entry) for entry in os.scandir(folder) if entry.is_dir())
    return sorted(path for path in found if path.name == "node_modules" or is_venv(path))


def _mirror(
    checkout: Path, copy: Path, env: Env, link: Sequence[str], infer: bool
) -> dict[str, str]:
    relocation = Relocation.between(checkout, copy)
    relocation.install()
    for name in link:
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).parts:
            raise Refusal("setup", f"Cannot link {name!r}: name a path inside the repository.")
        _provide(checkout / name, copy / name, relocation)
    if infer:
        for source in list(_installations(checkout, copy, PACKAGE_DEPTH)):
            _provide(source, copy / source.relative_to(checkout), relocation)
    active = _active_venv(env)
    return _environment(env, relocation, active, _venv_for_copy(active, relocation, infer))


def _installations(folder: Path, twin: Path, depth: int) -> Iterator[Path]:
    """What package managers left in those folders of the checkout that the copy has too."""
    for child in [folder / entry.name for entry in os.scandir(folder) if entry.is_dir()]:
        if child.name == "node_modules" or child.suffix == ".egg-info" or is_venv(child):
            yield child
        elif depth and child.name != ".git" and not child.is_symlink():
            counterpart = twin / child.name
            if counterpart.is_dir() and not counterpart.is_symlink():
                yield from _installations(child, counterpart, depth - 1)


def _provide(source: Path, target: Path, relocation: Relocation) -> None:
    if not source.exists() or not target.parent.resolve().is_relative_to(relocation.copy):
        return
    if target.is_symlink():
        is_installed = is_venv(target) or target.name == "node_modules"
        if is_installed and relocation.of(target) != target.resolve():
            _refuse_ways_back([target], relocation)
    elif is_venv(source):
        if (source / "bin").is_dir() and (not target.exists() or is_overlay(target)):
            _refuse_ways_back(ways_back(source, relocation), relocation)
            overlay(source, target, relocation)
    elif source.name == "node_modules":
        if not target.exists():
            node_modules.clone(source, target, relocation)
    elif source.suffix == ".egg-info" and source.is_dir():
        if not target.exists():  # an egg-link finds the version and entry points there
            with building(target, relocation.annex) as draft:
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


def _refuse_ways_back(culprits: Iterable[Path], relocation: Relocation) -> None:
    if culprit := next(iter(culprits), None):
        raise Refusal(
            "setup",
            f"{shown(culprit)} leads back to {shown(relocation.origins[-1])}, so checks would test "
            "that code instead of the copy's. Add a `setup` command to .waypost.toml that installs "
            "the project afresh.",
        )


def _active_venv(env: Env) -> Path | None:
    python = shutil.which("python3", path=env.get("PATH", ""))
    for candidate in (env.get("VIRTUAL_ENV"), python and Path(python).parent.parent):
        if candidate and Path(candidate).is_absolute() and is_venv(Path(candidate)):
            return Path(candidate).resolve()
    return None


def _venv_for_copy(active: Path | None, relocation: Relocation, infer: bool) -> Path | None:
    """The copy's own, else a stand-in for the one that is active, else one that was inferred."""
    present = sorted(
        (venv for venv in relocation.copy.iterdir() if is_venv(venv) and (venv / "bin").is_dir()),
        key=lambda venv: (is_overlay(venv), venv.name not in (".venv", "venv"), venv.name),
    )
    counterpart = relocation.of(active) if active else None
    if present and not is_overlay(present[0]):
        return counterpart if counterpart in present and not is_overlay(counterpart) else present[0]
    if active is None or counterpart is None:
        return present[0] if present else None
    if is_venv(counterpart) and {relocation.copy, relocation.annex} & {*counterpart.parents}:
        return counterpart
    if infer:  # otherwise a setup command is about to install the project afresh
        _refuse_ways_back(ways_back(active, relocation), relocation)
    stand_in = relocation.annex / f"venv-{hashlib.sha256(os.fsencode(active)).hexdigest()[:8]}"
    overlay(active, stand_in, relocation)
    return stand_in


def _environment(
    env: Env, relocation: Relocation, active: Path | None, venv: Path | None
) -> dict[str, str]:
    moved = {name: _moved(name, value, relocation) for name, value in env.items()}
    moved = {**without_repository(moved), **_NO_BYTECODE, "PWD": str(relocation.copy)}

    hooks = {str(annex(place)) for place in (relocation.copy, *relocation.origins)}
    imports = moved["PYTHONPATH"].split(os.pathsep) if moved.get("PYTHONPATH") else []
    imports = [str(relocation.annex), *(entry for entry in imports if entry not in hooks)]
    moved["PYTHONPATH"] = os.pathsep.join(imports)

    # uv would install the copy into the environment that this names.
    if Path(moved.get("UV_PROJECT_ENVIRONMENT", "")).is_absolute():
        moved["UV_PROJECT_ENVIRONMENT"] = str(venv or relocation.copy / ".venv")
    moved.pop("VIRTUAL_ENV", None)
    if venv:
        scripts = str(venv / "bin")
        replaced = {venv / "bin", (active or venv) / "bin"}
        path = [
            scripts if entry and Path(os.path.realpath(entry)) in replaced else entry
            for entry in moved.get("PATH", os.defpath).split(os.pathsep)
        ]
        moved["PATH"] = os.pathsep.join(path if scripts in path else [scripts, *path])
        moved["VIRTUAL_ENV"] = str(venv)
    return moved


def _moved(name: str, value: str, relocation: Relocation) -> str:
    """Search paths always move. Others only if the copy has that file: it may be an ignored key."""
    if name in _SEARCH_PATHS:
        return os.pathsep.join(map(relocation.of_source, value.split(os.pathsep)))
    counterpart = relocation.of_source(value)
    return counterpart if name != "HOME" and os.path.lexists(counterpart) else value
