"""Lets a copy start with the workdir's build caches, without ever taking a build for its own."""

import os
import re
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path

from waypost_server.workspace import bytecode
from waypost_server.workspace.managed_folders import remove_folder, sidecar_of
from waypost_server.workspace.processes import Env

_TARGET_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
_UNIT = re.compile(r"(.+)-([0-9a-f]{16})(?:\..*)?")


def lend(workdir: Path, copy: Path, env: Env) -> None:
    """Gives a fresh copy Python's bytecode, and the dependencies that Cargo has built."""
    bytecode.lend(workdir, copy)
    named = _named_target(env)
    for manifest in (*copy.glob("Cargo.toml"), *copy.glob("*/Cargo.toml")):
        package = workdir / manifest.parent.relative_to(copy)
        target = _own_target(copy) if named else manifest.with_name("target")
        if not os.path.lexists(target):
            try:
                _lend_crates(package, package / (named or "target"), target)
            except OSError:
                remove_folder(target)


def kept_apart(env: Env, copy: Path) -> dict[str, str]:
    """Returns `env` for a copy, so that no cache outside it holds a result of its code."""
    apart = {name: value for name, value in env.items() if name != bytecode.OTHER_FOLDER}
    if _named_target(env):
        # Cargo tells a workspace's builds apart by time, and not by where the workspace lies.
        apart["CARGO_TARGET_DIR"] = str(_own_target(copy))
    if any(any(copy.glob(f"{above}go.mod")) for above in ("", "*/", "*/*/")):
        # Go would reuse a test's result though a program that the test builds has changed.
        apart["GOFLAGS"] = f"-count=1 {env.get('GOFLAGS') or _saved_go_flags(env)}".strip()
    return apart


def _named_target(env: Env) -> str | None:
    """Returns the folder outside the project in which Cargo is told to build."""
    named = next(filter(None, map(env.get, _TARGET_VARIABLES)), "")
    return named if named.startswith("/") else None


def _own_target(copy: Path) -> Path:
    return sidecar_of(copy) / "target"


def _saved_go_flags(env: Env) -> str:
    """Returns what `go env -w` has set, which the variable overrides."""
    home = Path(env.get("HOME", "/nonexistent"))
    folders = env.get("XDG_CONFIG_HOME") or home / ".config", home / "Library/Application Support"
    for file in [env["GOENV"]] if env.get("GOENV") else [f"{each}/go/env" for each in folders]:
        with suppress(OSError, ValueError):
            return " ".join(re.findall(r"(?m)^GOFLAGS=(.*)", Path(file).read_text()))
    return ""


def _lend_crates(package: Path, theirs: Path, ours: Path) -> None:
    """Copies what was built of crates from registries and git. The project's own are left out."""
    foreign = _foreign_crates(package)
    for prints in (*theirs.glob("*/.fingerprint"), *theirs.glob("*/*/.fingerprint")):
        units = filter(None, (_UNIT.fullmatch(unit.name) for unit in prints.iterdir()))
        hashes = {unit[2] for unit in units if unit[1] in foreign}
        folders = (prints.with_name(name) for name in ("deps", "build", ".fingerprint"))
        for built in (each for folder in folders for each in folder.glob("*")):
            if (unit := _UNIT.fullmatch(built.name)) and unit[2] in hashes:
                copied = ours / built.relative_to(theirs)
                copied.parent.mkdir(parents=True, exist_ok=True)
                if built.is_dir():
                    shutil.copytree(built, copied, symlinks=True)
                else:
                    shutil.copy2(built, copied)
    if ours.exists():
        (ours / ".gitignore").write_text("*\n")


def _foreign_crates(package: Path) -> set[str]:
    """Returns the names of the dependencies whose sources no change to the project can reach."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if not any("directory" in file.read_text() for file in package.glob(".cargo/config*")):
            crates = tomllib.loads((package / "Cargo.lock").read_text())["package"]
            own = {crate["name"] for crate in crates if "source" not in crate}
            return {crate["name"] for crate in crates} - own
    return set()
