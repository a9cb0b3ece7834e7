"""Builds the bubblewrap prefix that shows a command the system, its toolchains and one copy."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.outside_files import TOOL_CACHES, on_disk
from waypost_server.workspace.processes import Env
from waypost_server.workspace.venv_overlays import is_venv, lent_sites

MAX_MOUNTS = 200
MAX_LINKS_FOLLOWED = 8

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
_SYSTEM_PROGRAMS = {*map(Path, ("/bin", "/sbin", "/usr/bin", "/usr/sbin"))}
"""These hold hundreds of links, and none into a hidden folder."""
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
# Of Python, conda, version managers, Go, Node, a JDK and Maven, which need their whole folder.
_TOOLCHAIN_MARKS = ("pyvenv.cfg", "conda-meta", "versions", "pkg", "include", "release", "boot")
_LIBRARIES = ("lib", "lib64", "libexec")

Lent = Mapping[Path, Sequence[str]]
"""By checkout, the paths in it that git ignores and a command may read. The workdir is last."""
Withholds = Callable[[str], bool]
"""Says of a path whether its content is kept from the model."""


def prefix_for(
    copy: Path,
    lent: Lent,
    env: Env,
    private: Sequence[Path],
    withholds: Withholds = lambda path: False,
) -> list[str]:
    """Returns the words that confine a command to `copy`, and hide the `private` folders.

    The copy stands at the path of each checkout in `lent`. So an editable install finds the copy's
    code, whether it leads to the workdir or to the checkout that a worktree has its packages from.
    What the command writes elsewhere goes to folders beside the copy, for the caller to remove.
    """
    *_, root = lent
    user = Path(env.get("HOME", "/nonexistent"))
    hidden = _hidden_folders(user)
    argv = [*ISOLATION, *_emptied([*hidden, Path("/dev/shm")], copy), "--remount-ro", "/dev"]
    venvs = [on_disk(place, name) for place, names in lent.items() for name in names]
    unseen = (*map(Path, (*TEMPORARY_FOLDERS, "/home", "/root")), user, *private, *lent)
    shown: list[Path] = []
    for path in sorted({*_toolchains(env, user, filter(is_venv, venvs))}):
        is_hidden = any(map(path.is_relative_to, hidden))
        would_expose = any(folder.is_relative_to(path) for folder in unseen)
        if is_hidden and not would_expose and not any(map(path.is_relative_to, shown)):
            shown.append(path)
            argv += _lend(path, withholds)
    argv += _emptied(private, copy)
    for place, names in lent.items():
        argv += [*read_only(sidecar_of(place)), "--bind", str(copy), str(place)]
        for name in [name for name in names if _is_vacant(copy, name)][:MAX_MOUNTS]:
            if _leads_to_private(path := on_disk(place, name), lent, user, private):
                continue
            argv += _lend(path, withholds)
            caches = sorted(path / cache for cache in TOOL_CACHES)
            argv += _emptied(caches, copy) if path.name == "node_modules" else ()
    return [*argv, "--chdir", str(root)]


def read_only(path: Path) -> list[str]:
    return ["--ro-bind-try", str(path), str(path)]


def withheld_at_top(folder: Path, withholds: Withholds) -> list[Path]:
    """Returns the credentials files in a folder of packages. Deeper ones are the packages' own."""
    with suppress(OSError):
        return [file for file in folder.iterdir() if withholds(file.name) and file.is_file()]
    return []


def _lend(path: Path, withholds: Withholds) -> list[str]:
    files = (file for file in withheld_at_top(path, withholds) if not file.is_symlink())
    return [*read_only(path), *(w for file in files for w in ("--ro-bind", os.devnull, str(file)))]


def _emptied(folders: Iterable[Path], copy: Path) -> list[str]:
    """Returns the words that put an empty, writable folder over each of these that exists.

    It lies on disk. A tmpfs could fill the memory, and bubblewrap before 0.7 cannot limit one.
    """
    real = (folder for folder in folders if folder.is_dir() and not folder.is_symlink())
    return [word for each in real for word in ("--bind", mkdtemp(dir=copy.parent), str(each))]


def _hidden_folders(user: Path) -> list[Path]:
    tops = (top for top in Path("/").iterdir() if top.name not in _SYSTEM_FOLDERS)
    folders = {path.resolve() for path in (*tops, *map(Path, TEMPORARY_FOLDERS), user)}
    system = {Path("/"), *(Path("/", name).resolve() for name in _SYSTEM_FOLDERS)}
    return sorted(filter(os.path.isdir, folders - system))


def _leads_to_private(path: Path, lent: Lent, user: Path, private: Sequence[Path]) -> bool:
    """Whether it is a link to what is hidden, which a mount would follow. Worktrees lie there."""
    target = Path(os.path.realpath(path))
    own = [Path(os.path.realpath(each)) for place in lent for each in (place, sidecar_of(place))]
    if any(kept.is_relative_to(target) for kept in (user.resolve(), *private, *own)):
        return True
    around = [folder for folder in (*private, *own) if target.is_relative_to(folder)]
    return max(around, key=lambda folder: len(folder.parts), default=None) in private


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
    folders += [each / "bin" for venv in venvs for each in (venv, venv.resolve())]
    for program in {p for folder in {*folders} - _SYSTEM_PROGRAMS for p in _link_targets(folder)}:
        yield program  # and not its neighbours, which may be anything of the user's
        yield from _prefix_of(program.parent, user)
    for python in filter(os.path.exists, [folder / "python3" for folder in folders]):
        folders.append(python.resolve().parent)
        yield from lent_sites(python.parent.parent) if is_venv(python.parent.parent) else ()
    for folder in folders:
        yield folder
        yield from _prefix_of(folder, user)


def _prefix_of(folder: Path, user: Path) -> Iterator[Path]:
    """Yields the toolchain whose programs are in this folder, or else just their libraries."""
    prefix = folder.parent
    if folder.name not in ("bin", "shims") or prefix in (user, user / ".local", user / ".cargo"):
        return
    marks = {mark for mark in (*_TOOLCHAIN_MARKS, *_LIBRARIES) if os.path.lexists(prefix / mark)}
    # Somebody's project may hold anything. Version managers are clones too.
    is_project = os.path.lexists(prefix / ".git") and "versions" not in marks
    if marks.intersection(_TOOLCHAIN_MARKS) and not is_project:
        yield prefix
    elif marks:
        yield from (prefix / name for name in (folder.name, *_LIBRARIES))


def _link_targets(folder: Path) -> Iterator[Path]:
    """Yields each place through which the links among a folder's programs lead."""
    with suppress(OSError):
        for path in filter(Path.is_symlink, folder.iterdir()):
            if os.access(path, os.X_OK) and path.is_file():
                yield path.resolve()
                hop = path
                for _ in range(MAX_LINKS_FOLLOWED):
                    if hop.is_symlink():
                        yield (hop := Path(os.path.normpath(hop.parent / hop.readlink())))
