"""Runs checks, in a workdir or in scratch copies, within a time budget, and caches the results."""

import asyncio
import time
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from waypost_protocol.checks import Check, CheckResult
from waypost_protocol.methods.review import Output
from waypost_server import runners
from waypost_server.locks import KeyedLocks
from waypost_server.reviews import check_durations
from waypost_server.reviews.check_cache import LastPass, cache_key
from waypost_server.reviews.check_results import CheckRun, read_result, report_stamps
from waypost_server.reviews.faults import OutOfTime
from waypost_server.reviews.time_budget import TimeBudget
from waypost_server.runners import tracing
from waypost_server.store import Record, Store
from waypost_server.tasks.registry import short_id
from waypost_server.tasks.workdir import Workdir
from waypost_server.workspace import bytecode, file_copies
from waypost_server.workspace.command_environment import env_for_checks
from waypost_server.workspace.cpu_offload import offload
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.processes import Env, Processes, shell

R = TypeVar("R")

LOCK_POLL_SECONDS = 0.02
CHECKING = "WAYPOST_CHECKING"
"""Tells a `waypost verify` inside a check that it would wait for itself."""


@dataclass(frozen=True)
class CheckRunner:
    """What all runs of checks in the daemon share."""

    store: Store
    processes: Processes
    _locks: KeyedLocks = field(default_factory=KeyedLocks)

    def for_workdir(self, workdir: Workdir) -> "WorkdirRunner":
        return WorkdirRunner(self, workdir, self._locks.of(workdir.snapshots.repository.common))


@dataclass(frozen=True)
class WorkdirRunner:
    """The scratch copies, cached results and time budget of one review, baseline or plan."""

    _shared: CheckRunner
    workdir: Workdir
    lock: asyncio.Lock
    """One repository's checks run one at a time, since they may share ports and databases."""
    budget: TimeBudget = field(default_factory=TimeBudget)
    checks: list[Check] = field(default_factory=list)
    """All of a review's, in their order."""
    _in_copies: list[tuple[Check, str, CheckRun]] = field(default_factory=list)

    async def run_in_place(self, check: Check, *, keep_going: bool = False) -> CheckRun:
        return await self.run(check, self.workdir.root, self.workdir.env, keep_going=keep_going)

    async def run_in_copy(
        self,
        check: Check,
        tree: str,
        beside: Sequence[str] = (),
        *,
        keep_going: bool = False,
        part_of: Check | None = None,
    ) -> CheckRun:
        """Runs the check on any tree, once. A copy can differ, so this never stands for a pass.

        The copy also gets the workdir's files `beside`. `part_of` is the review's check from which
        this one was narrowed.
        """
        store = self._shared.store
        key = " ".join(["copy", cache_key(self.workdir, check, tree), *beside])
        whole = part_of or check
        for earlier in self.runs_in_copies(whole, tree):
            if earlier.check == check and earlier.kept_going == keep_going:
                return earlier
        if keep_going or not (result := await store.get("result", key, CheckRun)):
            async with self.scratch_copy(tree) as (root, env):
                await asyncio.to_thread(file_copies.mirror, self.workdir.root, root, beside)
                await self.build_for(whole, root, env)
                result = await self.run(check, root, env, keep_going=keep_going)
            if not keep_going:
                await store.commit(records=[Record("result", key, result)])
        self._in_copies.append((whole, tree, result))
        return result

    def runs_in_copies(self, check: Check, tree: str) -> list[CheckRun]:
        """Returns this review's runs of the check on a tree. Each one's `check` says what ran."""
        return [run for whole, on, run in self._in_copies if (whole, on) == (check, tree)]

    async def build_for(self, check: Check, root: Path, env: Env) -> None:
        """Runs in a copy the earlier checks that build, if the workdir shows signs of a build."""
        builds = [c for c in takewhile(check.__ne__, self.checks) if runners.only_builds(c.run)]
        ignored = (await self.workdir.outside()).ignored if builds else []
        for build in builds if any(path.endswith("/") for path in ignored) else ():
            await self.run(build, root, env)

    async def giving_way(self, work: Coroutine[Any, Any, R]) -> R | None:
        """Does work that runs a check without the lock. Gives it up if anyone takes the lock."""
        running = asyncio.create_task(work)
        try:
            while not running.done() and not self.lock.locked():
                await asyncio.wait([running], timeout=LOCK_POLL_SECONDS)
            return running.result() if running.done() else None
        finally:
            running.cancel()
            await asyncio.wait([running])

    def scratch_copy(self, tree: str) -> AbstractAsyncContextManager[tuple[Path, Env]]:
        return self.workdir.scratch_copy(tree)

    async def cached_result(self, check: Check, tree: str) -> CheckRun | None:
        """Returns the last result in the workdir for this command, environment and tree."""
        known = await self._shared.store.get(
            "result", cache_key(self.workdir, check, tree), CheckRun
        )
        return known and known.model_copy(update={"check": check})

    async def reusable_pass(self, check: Check, tree: str) -> CheckRun | None:
        """Returns a recent pass. Ignored files and submodules can change while a tree does not."""
        passed = await self._shared.store.get(
            "passed", cache_key(self.workdir, check, tree), LastPass
        )
        if passed and passed.is_recent and not (self.workdir.root / ".gitmodules").exists():
            return await self.cached_result(check, tree)
        return None

    async def cache_result(self, result: CheckRun, tree: str) -> None:
        key = cache_key(self.workdir, result.check, tree)
        now = LastPass(at=time.time(), uptime=time.monotonic())
        passed = now if result.status == "passed" else None
        duration = check_durations.record_of(self.workdir, result)
        records = [Record("result", key, result), Record("passed", key, passed), duration]
        await self._shared.store.commit(records=records)

    async def output(self, result: CheckResult) -> str:
        found = await self._shared.store.get("output", result.output_id or "", Output)
        return found.text if found else ""

    async def run(
        self,
        check: Check,
        root: Path,
        env: Env,
        *,
        keep_going: bool = False,
        prefix: Sequence[str] = (),
    ) -> CheckRun:
        """Runs the check in the workdir or a copy of it, whose top is `root`.

        With `keep_going`, a test or a linter that fails does not stop the tools after it.
        A `prefix`, such as a sandbox's, comes before the shell. Only a copy can have one.
        """
        cwd = root / (check.cwd or "")
        if not cwd.is_dir():
            return CheckRun(check=check, status="cannotStart", excerpt=f"no folder {check.cwd}")
        stamps = await asyncio.to_thread(report_stamps, check, cwd)
        # A report at an absolute path is the workdir's own, which a run in a copy would overwrite.
        theirs = (
            [] if root == self.workdir.root else [p for p in stamps if not p.is_relative_to(root)]
        )
        timeout = self.budget.timeout(check.timeout)
        env = env_for_checks(env) | {CHECKING: str(root)}
        if await self.workdir.prepare_bytecode(root):
            del env[bytecode.NO_WRITING]
        writable = sidecar_of(root) if prefix else self.workdir.scratch
        writable.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory(dir=writable, ignore_cleanup_errors=True) as notes,
            _restored(theirs),
        ):
            trace = await asyncio.to_thread(
                tracing.prepare, check.run, cwd, env, Path(notes), keep_going=keep_going
            )
            done = await self._shared.processes.run(
                [*prefix, *shell(trace.script)], cwd=cwd, env=trace.env, timeout=timeout
            )
            if done.timed_out and timeout < check.timeout:
                raise OutOfTime(f"The review had no time left for `{check.run}`.")
            read = partial(read_result, check, done, trace, root, stamps)
            result, output = await offload(read, len(done.output))
        result.kept_going = keep_going
        result.output_id = f"o-{short_id(12)}"
        record = Record("output", result.output_id, Output(text=output))
        await self._shared.store.commit(records=[record])
        return result


@contextmanager
def _restored(files: Sequence[Path]) -> Iterator[None]:
    contents = {file: file.read_bytes() for file in files}
    try:
        yield
    finally:
        for file, content in contents.items():
            file.write_bytes(content)
