"""Running one check, and remembering what it gave on which tree."""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from pydantic import BaseModel

from waypost_protocol.checks import Check, CheckResult, TestCounts
from waypost_protocol.methods.review import Output
from waypost_server import runners
from waypost_server.redaction import Redactor
from waypost_server.store import Record, Store
from waypost_server.tasks.registry import short_id
from waypost_server.tasks.workdirs import Workdir
from waypost_server.workspace.dependencies import for_checks
from waypost_server.workspace.offload import offload
from waypost_server.workspace.processes import Env, Processes, ProcessResult, shell
from waypost_server.workspace.scratch import scratch_copy

CHECKING = "WAYPOST_CHECKING"
"""Tells a `waypost verify` inside a check that it would wait for itself."""

MOST_FAILING_NAMED = 2000
REUSE_SECONDS = 3600
LARGEST_REPORT = 16 * 2**20

# These differ between two shells, or two commands in one, that are otherwise the same.
VOLATILE = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|(TERM|TMUX|SSH|VSCODE|ITERM|KITTY|WAYPOST|GIT)_.*"
)
# A pipe or `|| true` hides a runner's exit code. Only these mean to pass with a failure in view.
FORGIVING = re.compile(r"^!|\$\?|--lf\b|--last-failed|rerun|retr(?:y|ies)|\s-s\b|--capture")
REPORT_OPTION = re.compile(r"--junit-?(?:xml|file)[= ]['\"]?([^\s'\"]+)")
REPORT_FOLDERS = ("target/surefire-reports", "build/test-results/test")


class Passed(BaseModel):
    at: float
    uptime: float = 0
    """By the clock that cannot be set."""

    @property
    def is_recent(self) -> bool:
        ages = time.time() - self.at, time.monotonic() - self.uptime
        return all(0 <= age < REUSE_SECONDS for age in ages)


class CheckRunner:
    def __init__(self, store: Store, processes: Processes, scratch: Path) -> None:
        self._store = store
        self._processes = processes
        self._scratch = scratch
        self._turns: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    def turn(self, workdir: Workdir) -> asyncio.Lock:
        """One repository's checks run one at a time, since they may share ports and databases."""
        return self._turns.setdefault(workdir.snapshots.repository.common, asyncio.Lock())

    async def is_reusable(self, workdir: Workdir, check: Check, tree: str) -> bool:
        """What git ignores, and what is in a submodule, can change while the tree does not."""
        known = await self._store.get("passed", _key(workdir, check, tree), Passed)
        return known is not None and known.is_recent and not (workdir.root / ".gitmodules").exists()

    async def cached_result(self, workdir: Workdir, check: Check, tree: str) -> CheckResult | None:
        """The last result for this command, environment and tree."""
        known = await self._store.get("result", _key(workdir, check, tree), CheckResult)
        return known and known.model_copy(update={"check": check})

    async def cache_result(self, workdir: Workdir, result: CheckResult, tree: str) -> None:
        key = _key(workdir, result.check, tree)
        now = Passed(at=time.time(), uptime=time.monotonic())
        passed = now if result.status == "passed" else None
        await self._store.commit(
            records=[Record("result", key, result), Record("passed", key, passed)]
        )

    async def output(self, result: CheckResult) -> str:
        found = await self._store.get("output", result.output_id or "", Output)
        return found.text if found else ""

    async def run(self, check: Check, root: Path, env: Env) -> CheckResult:
        cwd = root / (check.cwd or "")
        if not cwd.is_dir():
            return CheckResult(check=check, status="cannotStart", excerpt=f"no folder {check.cwd}")
        earlier = await asyncio.to_thread(_reports, check, cwd)
        done = await self._processes.run(
            shell(check.run),
            cwd=cwd,
            env=for_checks(env) | {CHECKING: str(root)},
            timeout=check.timeout,
        )
        read = partial(_read, check, done, cwd, dict(env), earlier)
        result, output = await offload(read, len(done.output))
        result.output_id = f"o-{short_id(12)}"
        await self._store.commit(records=[Record("output", result.output_id, Output(text=output))])
        return result

    @asynccontextmanager
    async def copy(self, workdir: Workdir, tree: str) -> AsyncIterator[tuple[Path, Env]]:
        async with scratch_copy(
            workdir.snapshots, tree, workdir.root, workdir.env, self._scratch, workdir.link
        ) as copy:
            yield copy

    async def run_in_copy(self, workdir: Workdir, check: Check, tree: str) -> CheckResult:
        """On another tree than the site's. A copy can differ, so this never stands for a pass."""
        key = f"copy {_key(workdir, check, tree)}"
        if known := await self._store.get("result", key, CheckResult):
            return known
        async with self.copy(workdir, tree) as (root, env):
            result = await self.run(check, root, env)
        await self._store.commit(records=[Record("result", key, result)])
        return result


def _key(workdir: Workdir, check: Check, tree: str) -> str:
    env = sorted(item for item in workdir.env.items() if not VOLATILE.fullmatch(item[0]))
    identity = [str(workdir.root), check.run, check.cwd, tree, env]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _read(
    check: Check, done: ProcessResult, cwd: Path, env: Env, earlier: dict[Path, int]
) -> tuple[CheckResult, str]:
    redact = Redactor(env)
    output = redact(done.output)
    written = [path for path, stamp in _reports(check, cwd).items() if earlier.get(path) != stamp]
    result = CheckResult(
        check=check, status="passed", exit_code=done.exit_code, seconds=round(done.seconds, 3)
    )
    if found := runners.read_results(output, [path.read_bytes() for path in written]):
        result.tests = TestCounts(
            runner=found.runner,
            passed=found.passed,
            failed=found.failed,
            skipped=found.skipped,
            failing=[redact(name) for name in sorted(found.failing)[:MOST_FAILING_NAMED]],
            complete=found.complete and len(found.failing) <= MOST_FAILING_NAMED,
        )
    if done.exit_code != 0:
        obstacle = runners.cannot_start(done.exit_code, output)
        result.status = "timedOut" if done.timed_out else "cannotStart" if obstacle else "failed"
        result.excerpt = obstacle or runners.failure_excerpt(output)
    elif found and found.failed and not FORGIVING.search(check.run):
        result.status, result.excerpt = "failed", runners.failure_excerpt(output)
    return result, output


def _reports(check: Check, cwd: Path) -> dict[Path, int]:
    """The JUnit files, and when each last changed. A time that differs counts, not a later one."""
    paths = [cwd / name for name in REPORT_OPTION.findall(check.run)]
    for folder in REPORT_FOLDERS:
        paths += [*cwd.glob(f"{folder}/TEST-*.xml"), *cwd.glob(f"*/{folder}/TEST-*.xml")]
    found = {path: path.stat() for path in paths if path.is_file()}
    return {path: s.st_ctime_ns for path, s in found.items() if s.st_size <= LARGEST_REPORT}
