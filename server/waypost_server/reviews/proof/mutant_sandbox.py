"""Where mutants run: with no network, and writing only to their copy.

A mutant is the project's own code, so unlike a reviewer's command it may read what its tests may.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from waypost_server import runners
from waypost_server.reviews.context import Context
from waypost_server.workspace.bubblewrap import ISOLATION, MAX_MOUNTS, TEMPORARY_FOLDERS, read_only
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.processes import Env
from waypost_server.workspace.sandbox import prefix_of

START_SECONDS = 10


async def can_start(context: Context) -> bool:
    if prefix_of(context.reviewers.projects.user().sandbox):
        return True
    return await _starts(context, ISOLATION, context.workdir.root, context.workdir.env)


async def prefix_for(context: Context, copy: Path, env: Env) -> list[str]:
    """Returns the words that confine a command in a scratch copy. Empty if no sandbox can start."""
    if configured := prefix_of(context.reviewers.projects.user().sandbox):
        return [word.replace("{copy}", str(copy)) for word in configured]
    workdir, temporary = context.workdir, sidecar_of(copy) / "tmp"
    (temporary / "own").mkdir(parents=True, exist_ok=True)
    argv = [*ISOLATION, "--bind", str(temporary), "/tmp", "--setenv", "TMPDIR", "/tmp/own"]
    argv += [word for folder in TEMPORARY_FOLDERS[1:] for word in ("--tmpfs", folder)]
    # The copy borrows from the workdir's environment, and Go's shim is Waypost's own code.
    values = (*workdir.env.values(), sys.executable, __file__)
    named = (Path(entry) for value in values for entry in value.split(os.pathsep))
    projects = workdir.root, workdir.snapshots.repository.main, context.sandbox.home
    for path in _in_temporary_folders([*projects, *named]):
        argv += read_only(path)
    for path in (copy.parent, _go_cache(env)):
        argv += ["--bind-try", str(path), str(path)]
    (discarded := temporary / "report").touch()
    for check in context.runner.checks:
        for report in runners.report_files(check.run, copy / (check.cwd or "")):
            argv += [] if report.is_relative_to(copy) else ["--bind", str(discarded), str(report)]
    # uv would write to its cache, and ask the network whether the environment is up to date.
    argv += ["--setenv", "UV_CACHE_DIR", "/tmp/uv", "--setenv", "UV_NO_SYNC", "1"]
    return argv if await _starts(context, argv, copy, env) else []


async def _starts(context: Context, prefix: Sequence[str], cwd: Path, env: Env) -> bool:
    processes = context.workdir.processes
    done = await processes.run([*prefix, "true"], cwd=cwd, env=env, timeout=START_SECONDS)
    return done.exit_code == 0


def _in_temporary_folders(paths: Sequence[Path]) -> list[Path]:
    """Returns the folders at the top of /tmp and /var/tmp in which any of these paths lie."""
    tops = {
        Path(folder, path.relative_to(folder).parts[0])
        for given in paths
        for path in (given, Path(os.path.realpath(given)) if given.is_absolute() else given)
        for folder in TEMPORARY_FOLDERS[:2]
        if path.is_relative_to(folder) and path != Path(folder)
    }
    return sorted(filter(os.path.isdir, tops))[:MAX_MOUNTS]


def _go_cache(env: Env) -> Path:
    """Returns Go's build cache. Its entries are named by their content, so a mutant adds to it."""
    caches = env.get("XDG_CACHE_HOME") or f"{env.get('HOME', '/nonexistent')}/.cache"
    return Path(env.get("GOCACHE") or f"{caches}/go-build")
