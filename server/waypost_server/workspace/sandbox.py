"""Where a reviewer's commands run: a fresh copy, with no network, no keys and no daemon."""

import asyncio
import os
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Final, Literal

from waypost_protocol.errors import Refusal
from waypost_server.workspace import bubblewrap, build_caches
from waypost_server.workspace.bubblewrap import Withholds
from waypost_server.workspace.command_environment import env_for_checks
from waypost_server.workspace.dependencies import active_venv, share_dependencies
from waypost_server.workspace.git import escape_path
from waypost_server.workspace.managed_folders import remove_folder
from waypost_server.workspace.outside_files import is_installed, list_outside, on_disk
from waypost_server.workspace.process_output import Excerpt
from waypost_server.workspace.processes import MIB, Env, Processes, shell
from waypost_server.workspace.scratch_copies import exported_copy
from waypost_server.workspace.snapshots import SnapshotStore
from waypost_server.workspace.venv_overlays import is_venv

START_SECONDS = 60
MAX_GO_CACHES = 8
MEMORY_SECONDS = 600
"""For how long it is remembered whether a sandbox starts."""

COPY: Final = "copy"
Setting = list[str] | Literal["copy"]
"""The `sandbox` key: a command prefix, none for bubblewrap, or a copy that nothing confines."""

TOOLCHAIN_VARIABLES = (
    *("PATH", "HOME", "LANG", "LC_ALL", "TZ", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"),
    *("NODE_PATH", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME"),
)
"""What locates programs. None of these holds a secret."""
_TOOL_SETTINGS = (
    *("DJANGO_SETTINGS_MODULE", "GEM_HOME", "GEM_PATH", "GOCACHE", "GOFLAGS", "GOMODCACHE"),
    *("GOTOOLCHAIN", "LD_LIBRARY_PATH", "NODE_ENV", "NODE_OPTIONS", "PYENV_ROOT"),
    *("PYENV_VERSION", "RUSTUP_TOOLCHAIN", "UV_PROJECT_ENVIRONMENT"),
)
# These tools would first ask the network whether what is installed is up to date.
_OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "npm_config_offline": "true",
    "UV_NO_SYNC": "1",
}

_NODE_TOOLS = "node_modules/.bin"
_GO_CACHE = "/tmp/.go-build"


def prefix_of(setting: Setting) -> list[str]:
    """Returns the user's own sandbox. Empty if what has to be confined is left to bubblewrap."""
    return [] if setting == COPY else setting


def program_of(setting: Setting) -> str:
    return (prefix_of(setting) or bubblewrap.ISOLATION)[0]


def remedy(setting: Setting) -> str:
    if prefix_of(setting):
        return "Mend `sandbox` in your config.toml."
    own = "`sandbox` in your config.toml to a command prefix."
    if sys.platform == "linux":
        return f"Install bubblewrap and allow it user namespaces, or set {own}"
    return f"Set {own}"


def require(setting: Setting, env: Env) -> None:
    """Refuses independent mode if its sandbox is not installed."""
    if not _find(setting, env):
        raise refusal(_missing(setting), setting)


@dataclass(frozen=True)
class Sandbox:
    home: Path
    """Waypost's own, which no command may see."""
    processes: Processes
    _probed: dict[tuple[str, ...], tuple[float, str | None]] = field(default_factory=dict)

    async def obstacle(self, setting: Setting, env: Env, *, afresh: bool = False) -> str | None:
        """Says why no command can be confined, or returns None if it can."""
        if not (program := _find(setting, env)):
            return _missing(setting)
        key, now = (program, *prefix_of(setting)), time.monotonic()
        if afresh or key not in self._probed or now - self._probed[key][0] > MEMORY_SECONDS:
            self._probed[key] = now, await self._probe(prefix_of(setting), env)
        return self._probed[key][1]

    async def check_starts(self, setting: Setting, env: Env) -> None:
        """Refuses independent mode if its sandbox cannot start."""
        if obstacle := await self.obstacle(setting, env, afresh=True):
            raise refusal(obstacle, setting)

    async def _probe(self, prefix: Sequence[str], env: Env) -> str | None:
        (self.home / "scratch").mkdir(exist_ok=True)
        with TemporaryDirectory(dir=self.home / "scratch", ignore_cleanup_errors=True) as name:
            copy, env = Path(name).resolve() / "copy", _without_keys(env)
            copy.mkdir()
            words = _filled_in(prefix, copy) or await asyncio.to_thread(
                bubblewrap.prefix_for, copy, {copy: ()}, env, [self.home.resolve()]
            )
            argv = [*words, *shell("true")]
            done = await self.processes.run(argv, cwd=copy, env=env, timeout=START_SECONDS)
        if done.exit_code == 0:
            return None
        ending = "it ran out of time" if done.timed_out else f"exit code {done.exit_code}"
        return f"the sandbox cannot start ({' '.join(done.output[-500:].split()) or ending})"


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """Absent: it ran out of time."""
    output: str
    errors: str


@dataclass(frozen=True)
class SandboxedProject:
    """Runs commands on a workdir's trees, each in a fresh copy with the workdir's packages."""

    sandbox: Sandbox
    setting: Setting
    snapshots: SnapshotStore
    env: Env
    scratch: Path
    lent: bubblewrap.Lent
    withholds: Withholds

    async def run(self, command: str, tree: str, timeout: float) -> Finished:
        """Returns the result, which does not name the copy. Refuses if it cannot start."""
        env, streams = _without_keys(self.env), {fd: Excerpt(MIB) for fd in (1, 2)}
        prepare = partial(self._prepare, env)
        async with exported_copy(self.snapshots, tree, self.scratch, prepare, env) as (copy, env):
            done = await self.sandbox.processes.run(
                [*await asyncio.to_thread(self._prefix, copy, env, tree), *shell(command)],
                cwd=copy,
                env=env_for_checks(env),
                timeout=timeout,
                keep=0,
                on_data=lambda fd, data: streams[fd].feed(data),
            )
        # Only under bubblewrap does the workdir's path lead to the copy.
        top = "." if self.setting else str(self.snapshots.repository.root)
        output, errors = (stream.text().replace(str(copy), top) for stream in streams.values())
        if not self.setting and done.exit_code == 1 and errors.startswith("bwrap: "):
            raise Refusal("setup", f"The sandbox cannot start: {errors.strip()}")
        # Whether the shell lives to report on its child is a race, and no part of the result.
        errors = errors.removesuffix("Terminated\n") if done.timed_out else errors
        return Finished(done.exit_code, output, errors)

    def _prefix(self, copy: Path, env: Env, tree: str) -> list[str]:
        if self.setting:
            return _filled_in(prefix_of(self.setting), copy)
        common = self.snapshots.repository.common
        private = self.sandbox.home.resolve(), common
        words = bubblewrap.prefix_for(copy, self.lent, env, private, self.withholds)
        words += ["--bind", str(self._go_cache(tree)), _GO_CACHE, "--setenv", "GOCACHE", _GO_CACHE]
        # Set inside, so that nothing of the project's can stand in for bwrap.
        return [*words, "--setenv", "PATH", self._path_with_tools(env)]

    def _go_cache(self, tree: str) -> Path:
        """Returns a build cache that no other tree's code has written to. Only the latest stay.

        From cold, Go builds its library for each run. The user's cache holds other projects.
        """
        caches = self.scratch / "go"
        (cache := caches / tree).mkdir(parents=True, exist_ok=True)
        os.utime(cache)
        with suppress(OSError):  # another run is removing the same ones
            for old in sorted(caches.iterdir(), key=os.path.getmtime)[:-MAX_GO_CACHES]:
                remove_folder(old)
        return cache

    def _path_with_tools(self, env: Env) -> str:
        """Returns PATH with the project's own tools first. An active venv keeps its place."""
        root = self.snapshots.repository.root
        lent = (on_disk(root, name) for name in self.lent[root])
        venvs = [] if active_venv(env) else [p for p in lent if p.parent == root and is_venv(p)]
        venvs.sort(key=lambda venv: venv.name not in (".venv", "venv"))
        folders = *(venv / "bin" for venv in venvs[:1]), root / _NODE_TOOLS
        return os.pathsep.join([*map(str, folders), env.get("PATH", os.defpath)])

    async def _prepare(self, env: Env, copy: Path) -> dict[str, str]:
        if (copy / ".gitmodules").exists():
            await asyncio.to_thread(self._strip_submodules, copy)
        if self.setting:
            lent = self.lent[root := self.snapshots.repository.root]
            # A hard link or a link to the user's files would let a write out of their sandbox.
            env = await share_dependencies(
                root, copy, env, link=lent, private=self.setting != COPY, allow_leaks=True
            )
            await asyncio.to_thread(self._strip_lent, copy, lent)
        if self.setting == COPY:
            env = {**env, "PATH": f"{copy / _NODE_TOOLS}{os.pathsep}{env.get('PATH', os.defpath)}"}
        return build_caches.kept_apart(env, copy)

    def _strip_lent(self, copy: Path, lent: Sequence[str]) -> None:
        for folder in (on_disk(copy, name).resolve() for name in lent):
            if folder.is_relative_to(copy):
                for file in bubblewrap.withheld_at_top(folder, self.withholds):
                    file.unlink()

    def _strip_submodules(self, copy: Path) -> None:
        """Removes their history and their credentials files, which no tree of ours lists."""
        for folder, inner, names in os.walk(copy):
            if ".git" in inner:
                inner.remove(".git")
                remove_folder(Path(folder, ".git"))
            for file in (Path(folder, name) for name in names):
                if self.withholds(escape_path(file.relative_to(copy))):
                    file.unlink()


async def readable_paths(checkout: Path, link: Sequence[str], withholds: Withholds) -> list[str]:
    """Returns the checkout's installed packages, and all of `link` but the credentials files."""
    outside = await list_outside(checkout)

    def choose() -> list[str]:
        installed = [name for name in outside.ignored if is_installed(on_disk(checkout, name))]
        linked = [part for name in link for part in _safe_parts(checkout, name, withholds)]
        packages = (n for n in (*outside.dependencies, *installed) if _is_as_named(checkout, n))
        names = (*packages, *linked)
        return list(dict.fromkeys(name.rstrip("/") for name in names))

    return await asyncio.to_thread(choose)


def _is_as_named(checkout: Path, name: str) -> bool:
    """Whether it holds packages, and is not just a link that is named like such a folder."""
    target = Path(os.path.realpath(path := on_disk(checkout, name)))
    return target.name == path.name or is_venv(target)


def _safe_parts(checkout: Path, name: str, withholds: Withholds) -> Iterator[str]:
    """Yields the path, or, if it is a folder with credentials files, what else is in it."""
    path, name = on_disk(checkout, name), name.rstrip("/")
    if not os.access(path, os.R_OK):
        return
    if not path.is_dir():
        if not withholds(name) and not withholds(path.resolve().name):
            yield name
    elif is_installed(path) or not any(withholds(f) for _, _, fs in os.walk(path) for f in fs):
        yield name
    elif not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _safe_parts(checkout, escape_path(child.relative_to(checkout)), withholds)


def _without_keys(env: Env) -> dict[str, str]:
    kept = (*TOOLCHAIN_VARIABLES, *_TOOL_SETTINGS)
    return {name: env[name] for name in kept if name in env} | _OFFLINE


def _filled_in(prefix: Sequence[str], copy: Path) -> list[str]:
    return [word.replace("{copy}", str(copy)) for word in prefix]


def _find(setting: Setting, env: Env) -> str | None:
    return shutil.which(program_of(setting), path=env.get("PATH", ""))


def _missing(setting: Setting) -> str:
    return f"`{program_of(setting)}` is not on PATH"


def refusal(obstacle: str, setting: Setting) -> Refusal:
    return Refusal("setup", f"Independent mode needs a sandbox, and {obstacle}. {remedy(setting)}")
