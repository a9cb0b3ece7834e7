"""The runs of a proof, in copies: of the base, and of the change with probes or with a mutant."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from waypost_protocol.checks import Check
from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.context import Context
from waypost_server.reviews.faults import OutOfTime
from waypost_server.reviews.proof import mutant_sandbox
from waypost_server.reviews.proof.allowance import Allowance
from waypost_server.reviews.proof.copies import Copies
from waypost_server.reviews.proof.hits import Hits, log_folder
from waypost_server.workspace.managed_folders import sidecar_of
from waypost_server.workspace.outside_files import on_disk
from waypost_server.workspace.processes import Env

MAX_RESTARTS = 3

Rewrites = Mapping[str, Callable[[Path], bytes]]
"""For some files, what gives their content from the log's folder."""


@dataclass(frozen=True)
class Trial:
    result: CheckRun | None
    """None if it was given up."""
    hits: Hits = field(default_factory=Hits)


class Trials:
    """Keeps one copy of the change for all its runs, so that what they build stays warm."""

    def __init__(
        self, context: Context, allowance: Allowance, copies: Copies, clean_up: AsyncExitStack
    ) -> None:
        self._context, self.allowance, self.copies = context, allowance, copies
        self._clean_up = clean_up
        self._runner = context.runner
        self._copy: tuple[Path, Env] | None = None
        self._sandbox: Sequence[str] | None = None
        self.last_seconds = 0.0
        """How long the last run on the change took."""
        self.was_cut_short = False
        """Whether a run that could have decided the level was given up."""
        self._announced: set[str] = set()

    async def announce(self, summary: str) -> None:
        """Says what kind of run begins, the first time."""
        if summary not in self._announced:
            self._announced.add(summary)
            await self._context.progress.emit("crossCheck", summary, self.allowance.for_deciding)

    async def sandbox(self) -> Sequence[str]:
        """Returns the prefix that confines a command in the copy. Empty if there is no sandbox."""
        if self._sandbox is None:
            self._sandbox = await mutant_sandbox.prefix_for(self._context, *await self._open())
        return self._sandbox

    async def on_tree(
        self, original: Check, check: Check, tree: str, expected_seconds: float, *, confined: bool
    ) -> CheckRun | None:
        """Runs part of the original check on another tree, unless that would take too long."""
        if self.allowance.for_deciding <= expected_seconds:
            return self._given_up().result
        await self.announce("Running the tests without the change")
        async with self._locked(), self.copies.of(tree) as (root, env):
            prefix = await mutant_sandbox.prefix_for(self._context, root, env) if confined else ()
            with suppress(OutOfTime), self._runner.budget.limit(self.allowance.for_deciding):
                await self._runner.build_for(original, root, env)
                return await self._runner.run(check, root, env, prefix=prefix)
        return self._given_up().result

    async def on_change(self, original: Check, check: Check, rewrites: Rewrites) -> Trial:
        """Runs part of the original check on the change, with probes or as it is."""
        await self._open()
        async with self._locked():
            trial = await self._run(original, check, rewrites, self.allowance.for_deciding, ())
        self.was_cut_short |= trial.result is None
        return trial

    async def confined(
        self,
        original: Check,
        check: Check,
        rewrites: Rewrites,
        *,
        is_deciding: bool,
        limit: float = math.inf,
    ) -> Trial:
        """Runs it as a mutant is run: in the sandbox, and with no other review waiting for it."""
        left = self.allowance.for_deciding if is_deciding else self.allowance.for_hints
        trial = await self._confined(original, check, rewrites, min(left, limit))
        self.was_cut_short |= is_deciding and trial.result is None and left <= limit
        return trial

    async def _confined(
        self, original: Check, check: Check, rewrites: Rewrites, seconds: float
    ) -> Trial:
        """With no sandbox it could share a port with another review's check, so it gives way."""
        if prefix := await self.sandbox():
            return await self._run(original, check, rewrites, seconds, prefix)
        for _ in range(MAX_RESTARTS):
            async with self._locked():
                pass
            run = self._run(original, check, rewrites, seconds, ())
            if trial := await self._runner.giving_way(run):
                return trial
        return Trial(None)

    def _given_up(self) -> Trial:
        self.was_cut_short = True
        return Trial(None)

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        with self.allowance.stopped():
            await self._runner.lock.acquire()
        try:
            yield
        finally:
            self._runner.lock.release()

    async def _open(self) -> tuple[Path, Env]:
        if not self._copy:
            copy = self.copies.of(self._context.tree)
            self._copy = await self._clean_up.enter_async_context(copy)
        return self._copy

    async def _run(
        self,
        original: Check,
        check: Check,
        rewrites: Rewrites,
        seconds: float,
        prefix: Sequence[str],
    ) -> Trial:
        root, env = await self._open()
        if not seconds:
            return Trial(None)
        result = None
        with with_probes(root, rewrites) as folder:
            with suppress(OutOfTime), self._runner.budget.limit(seconds):
                await self._runner.build_for(original, root, env)
                result = await self._runner.run(check, root, env, prefix=prefix)
                self.last_seconds = result.seconds
            return Trial(result, await asyncio.to_thread(Hits.read, folder, root))


@contextmanager
def with_probes(copy: Path, rewrites: Rewrites) -> Iterator[Path]:
    """Rewrites files of a copy for a while. Yields the folder of the log that they write to."""
    files = {on_disk(copy, path): content for path, content in rewrites.items()}
    kept = {file: file.read_bytes() for file in files if file.is_file() and not file.is_symlink()}
    with log_folder(sidecar_of(copy)) as folder:
        try:
            for file in kept:
                _rewrite(file, files[file](folder))
            yield folder
        finally:
            for file, content in kept.items():
                _rewrite(file, content)


def _rewrite(file: Path, content: bytes) -> None:
    """Replaces a file, and removes its bytecode, which Python trusts within the same second."""
    mode = file.stat().st_mode
    file.unlink()
    file.write_bytes(content)
    file.chmod(mode)
    for bytecode in file.parent.glob("__pycache__/*.pyc"):
        if bytecode.name.startswith(f"{file.stem}."):
            bytecode.unlink(missing_ok=True)
