"""Builds the bubblewrap prefix that shows a command the system, its toolchains and one copy."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.outside_files import TOOL_CACHES, on_disk
from waypost_server.workspace.processes import Env
from waypost_server.workspace.venv_overlays import is_venv, lent_sites

MAX_MOUNTS = 200

ISOLATION = (
    *("bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
# Sockets stay reachable through a read-only mount, so the folders that hold them are hidden.
TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/run")
_SYSTEM_FOLDERS = {
    *("bin", "dev", "etc", "gnu", "lib", "lib32", "lib64", "libx32", "nix", "opt", "proc"),
    *("sbin", "snap", "sys", "usr", "var"),
}
"""Any other folder at the top may hold people's files, such as `/home`, `/mnt` or `/builds`."""
_TOOLCHAINS = (
    *(".rustup", ".cargo/bin", ".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository"),
    *(".local/lib", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx"),
    *(".local/share/mise", ".local/share/virtualenvs", ".cache/pypoetry/virtualenvs"),
    *(".cache/node/corepack", ".asdf/installs", ".asdf/plugins", ".tool-versions"),
)
_NAMED_TOOLCHAINS = {
    "CARGO_HOME": ("bin", "git", "registry"),  # its top holds the registry's token
    "GOPATH": ("pkg",),
    **dict.fromkeys(("GEM_HOME", "GOMODCACHE", "GOROOT", "JAVA_HOME"), (".",)),
    **dict.fromkeys(("PYENV_ROOT", "RUSTUP_HOME", "VIRTUAL_ENV"), (".",)),
}
_PREFIX_MARKS = ("pyvenv.cfg", "conda-meta", "lib", "libexec", "versions", "pkg")

Lent = Mapping[Path, Sequence[str]]
"""By checkout, the paths in it that git ignores and a command may read. The workdir is last."""


def prefix_for(copy: Path, lent: Lent, env: Env, private: Sequence[Path]) -> list[str]:
    """Returns the words that confine a command to `copy`, and hide the `private` folders.

    The copy stands at the path of each checkout in `lent`. So an editable install finds the copy's
    code, whether it leads to the workdir or to the checkout that a worktree has its packages from.
    """
    *_, root = lent
    user = Path(env.get("HOME", "/nonexistent"))
    hidden = _hidden_folders(user)
    argv = [*ISOLATION, *_emptied(hidden)]
    venvs = [on_disk(place, name) for place, names in lent.items() for name in names]
    unseen = (*map(Path, (*TEMPORARY_FOLDERS, "/home", "/root")), user, *private, *lent)
    shown: list[Path] = []
    for path in sorted({*_toolchains(env, user, filter(is_venv, venvs))}):
        is_hidden = any(map(path.is_relative_to, hidden))
        would_expose = any(folder.is_relative_to(path) for folder in unseen)
        if is_hidden and not would_expose and not any(map(path.is_relative_to, shown)):
            shown.append(path)
            argv += read_only(path)
    argv += _emptied(private)
    for place, names in lent.items():
        argv += [*read_only(sidecar_of(place)), "--bind", str(copy), str(place)]
        for name in [name for name in names if _is_vacant(copy, name)][:MAX_MOUNTS]:
            argv += read_only(path := on_disk(place, name))
            caches = sorted(path / cache for cache in TOOL_CACHES)
            argv += _emptied(caches) if path.name == "node_modules" else ()
    return [*argv, "--chdir", str(root)]


def read_only(path: Path) -> list[str]:
    return ["--ro-bind-try", str(path), str(path)]


def _emptied(folders: Iterable[Path]) -> list[str]:
    """Returns the words that put an empty, writable folder over each of these that exists."""
    real = (folder for folder in folders if folder.is_dir() and not folder.is_symlink())
    return [word for folder in real for word in ("--tmpfs", str(folder))]


def _hidden_folders(user: Path) -> list[Path]:
    tops = (top for top in Path("/").iterdir() if top.name not in _SYSTEM_FOLDERS)
    folders = {path.resolve() for path in (*tops, *map(Path, TEMPORARY_FOLDERS), user)}
    system = {Path("/"), *(Path("/", name).resolve() for name in _SYSTEM_FOLDERS)}
    return sorted(filter(os.path.isdir, folders - system))


def _is_vacant(copy: Path, name: str) -> bool:
    """Whether a mount there would cover none of the tree's files, and go through no link."""
    path = on_disk(copy, name)
    return not os.path.lexists(path) and Path(os.path.realpath(path.parent)) == path.parent


def _toolchains(env: Env, user: Path, venvs: Iterable[Path]) -> Iterator[Path]:
    """Yields what the programs on PATH and the venvs need, in case it lies in a hidden folder."""
    yield from (user / name for name in _TOOLCHAINS)
    for variable, parts in _NAMED_TOOLCHAINS.items():
        yield from (Path(env[variable], part) for part in parts) if env.get(variable) else ()
    entries = env.get("PATH", "").split(os.pathsep)
    folders = [Path(os.path.normpath(entry)) for entry in entries if entry[:1] == "/"]
    folders += [venv / "bin" for venv in venvs]
    for python in filter(os.path.exists, [folder / "python3" for folder in folders]):
        folders.append(python.resolve().parent)
        yield from lent_sites(python.parent.parent) if is_venv(python.parent.parent) else ()
    for folder in folders:
        shared = folder.parent in (user, user / ".local", user / ".cargo")
        is_prefix = any(os.path.lexists(folder.parent / mark) for mark in _PREFIX_MARKS)
        yield folder
        if folder.name in ("bin", "shims") and is_prefix and not shared:
            yield folder.parent
