"""Where a reviewer's commands run: a fresh copy, with no network, no keys and no daemon."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from waypost_protocol.errors import Refusal
from waypost_server.workspace.command_environment import env_for_checks
from waypost_server.workspace.managed_folders import remove_folder, sidecar_of
from waypost_server.workspace.outside_files import is_installed
from waypost_server.workspace.processes import Env, Processes, ProcessResult, shell
from waypost_server.workspace.repository import Repository
from waypost_server.workspace.snapshots import SnapshotStore

COMMAND_SECONDS = 600
MAX_MOUNTS = 200

TOOLCHAIN_VARIABLES = (
    *("PATH", "HOME", "LANG", "LC_ALL", "TZ", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"),
    *("NODE_PATH", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME"),
)
"""What locates programs. None of these holds a secret."""

# Sockets stay reachable through a read-only mount, so the folders that hold them are hidden.
TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/run")
_HIDDEN_FOLDERS = (*TEMPORARY_FOLDERS, "/home", "/root")
ISOLATION = (
    *("bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_TOOLCHAINS = (
    *(".rustup", ".cargo/bin", ".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository"),
    *(".local/lib", ".local/share/uv/python", ".local/share/pipx", ".local/share/mise"),
)
_PREFIX_MARKS = ("pyvenv.cfg", "conda-meta", "lib", "libexec", "versions", "pkg")


def require(prefix: Sequence[str], env: Env) -> None:
    program = prefix[0] if prefix else "bwrap"
    if not shutil.which(program, path=env.get("PATH", "")):
        raise Refusal(
            "setup",
            f"Independent mode needs a sandbox, and `{program}` is not on PATH. "
            "Install bubblewrap, or set `sandbox` in your config.toml to a command prefix.",
        )


@dataclass(frozen=True)
class Sandbox:
    home: Path
    """Waypost's own, which no command may see."""
    processes: Processes

    async def check_starts(self, snapshots: SnapshotStore, env: Env, prefix: Sequence[str]) -> None:
        """Refuses a sandbox that cannot start, which must not look like commands that fail."""
        require(prefix, env)
        done = await self.run("true", snapshots, await snapshots.empty(), env, prefix)
        if done.exit_code != 0:
            raise Refusal("setup", f"The sandbox cannot start: {done.output.strip()[-500:]}")

    async def run(
        self,
        command: str,
        snapshots: SnapshotStore,
        tree: str,
        env: Env,
        prefix: Sequence[str],
        link: Sequence[str] = (),
    ) -> ProcessResult:
        (self.home / "scratch").mkdir(exist_ok=True)
        holder = Path(tempfile.mkdtemp(dir=self.home / "scratch"))
        copy = holder / snapshots.repository.root.name
        env = env_for_checks({name: env[name] for name in TOOLCHAIN_VARIABLES if name in env})
        try:
            await snapshots.export(tree, copy)
            if prefix:
                wrapper = [word.replace("{copy}", str(copy)) for word in prefix]
            else:
                wrapper = await self._bubblewrap(snapshots.repository, copy, env, link)
            return await self.processes.run(
                [*wrapper, *shell(command)], cwd=copy, env=env, timeout=COMMAND_SECONDS
            )
        finally:
            await asyncio.shield(asyncio.to_thread(remove_folder, holder))

    async def _bubblewrap(
        self, repository: Repository, copy: Path, env: Env, link: Sequence[str]
    ) -> list[str]:
        """Returns the bwrap prefix. The copy stands at the workdir's path, so that venvs work."""
        root, user = repository.root, Path(env.get("HOME", "/nonexistent"))
        hidden = [path.resolve() for path in (*map(Path, _HIDDEN_FOLDERS), user) if path.is_dir()]
        hidden = sorted({path for path in hidden if path != path.parent})
        argv = list(ISOLATION)
        for path in hidden:
            argv += ["--tmpfs", str(path)]
        for path in sorted(set(_toolchains(env, user))):
            is_hidden = any(path.is_relative_to(folder) for folder in hidden)
            would_expose = any(kept.is_relative_to(path) for kept in (*hidden, root, self.home))
            if is_hidden and not would_expose:
                argv += read_only(path)
        argv += ["--tmpfs", str(self.home), *read_only(sidecar_of(root))]
        if repository.main != root:
            # A worktree borrows packages from the main checkout.
            argv += ["--tmpfs", str(repository.main)]
            main = Repository(repository.main, repository.common, repository.main)
            argv += await _dependency_mounts(main, link)
        argv += ["--bind", str(copy), str(root), *await _dependency_mounts(repository, link)]
        return [*argv, "--chdir", str(root)]


async def _dependency_mounts(repository: Repository, link: Sequence[str]) -> list[str]:
    """Returns mounts for installed and linked folders. Other ignored files may be private."""
    ignored = (repository.root / name for name in await repository.ignored())
    paths = [*filter(is_installed, ignored), *(repository.root / name for name in link)]
    return [word for path in paths[:MAX_MOUNTS] for word in read_only(path)]


def read_only(path: Path) -> list[str]:
    return ["--ro-bind-try", str(path), str(path)]


def _toolchains(env: Env, user: Path) -> Iterator[Path]:
    """Yields what the programs on PATH need, in case it lies in a hidden folder."""
    yield from (user / name for name in _TOOLCHAINS)
    folders = [Path(entry) for entry in env.get("PATH", "").split(os.pathsep) if entry[:1] == "/"]
    pythons = [
        (folder / "python3").resolve() for folder in folders if (folder / "python3").exists()
    ]
    for folder in (*folders, *(python.parent for python in pythons)):
        shared = folder.parent in (user, user / ".local", user / ".cargo")
        is_prefix = any((folder.parent / mark).exists() for mark in _PREFIX_MARKS)
        whole_prefix = folder.name in ("bin", "shims") and is_prefix and not shared
        yield folder.parent if whole_prefix else folder
