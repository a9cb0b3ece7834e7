"""Runs checks in clean copies, and finds which of some files outside the snapshot they need."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Self

from waypost_server.reviews.check_results import CheckRun
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.faults import OutOfTime
from waypost_server.workspace import build_caches, file_copies
from waypost_server.workspace.outside_files import is_build_output, stem
from waypost_server.workspace.processes import Env
from waypost_server.workspace.provisions import Provisions
from waypost_server.workspace.scratch_copies import clean_copy
from waypost_server.workspace.untracked_files import holds_dependencies

MAX_TRIALS = 16
MAX_NARROWING_SECONDS = 300


@dataclass(frozen=True)
class CleanCopies:
    """Makes copies that hold a tree and these provisions, and nothing else unless asked."""

    runner: WorkdirRunner
    provisions: Provisions
    source: Path
    """Where added files come from."""
    always_added: Sequence[str] = ()
    warm: bool = False
    """Whether they start with the workdir's build caches."""

    @classmethod
    async def like_workdir(
        cls,
        runner: WorkdirRunner,
        beside: Sequence[str],
        setup: str | None = None,
        afresh: bool = False,
        *,
        warm: bool = True,
        link_large: bool = True,
    ) -> Self:
        """Returns a maker of copies that have these files of the workdir, and its dependencies."""
        root, link = runner.workdir.root, runner.workdir.provisions.link
        is_small = partial(file_copies.fits, root, limit=file_copies.MAX_SPECULATIVE_BYTES)
        small = await asyncio.to_thread(lambda: list(filter(is_small, beside)))
        # A link risks nothing for what has run in the workdir itself. `setup` has not.
        large = sorted({*beside} - {*small}) if link_large and not setup else []
        provisions = Provisions(root, [*link, *large], setup, bool(setup), afresh)
        return cls(runner, provisions, root, small, warm)

    @classmethod
    async def for_hidden_tests(cls, runner: WorkdirRunner, beside: Sequence[str]) -> Self:
        """Returns a maker of copies that have these files of the workdir, and its dependencies.

        The files are copied and not linked, so that nothing which a test writes reaches the
        workdir. Of those too large for that, build output is left out and the rest is linked.
        """
        root, link = runner.workdir.root, runner.workdir.provisions.link
        huge = await asyncio.to_thread(lambda: [p for p in beside if not file_copies.fits(root, p)])
        linked = [*link, *(path for path in huge if not is_build_output(path))]
        return cls(runner, Provisions(root, linked, private=False), root, beside, warm=True)

    @asynccontextmanager
    async def of(self, tree: str, added: Sequence[str] = ()) -> AsyncIterator[tuple[Path, Env]]:
        """Yields a copy's path and its environment. Raises SetupFailed."""
        workdir, provisions = self.runner.workdir, self.provisions
        env = workdir.env if provisions.checkout == workdir.root else workdir.caller_env
        copy = clean_copy(workdir.snapshots, tree, workdir.scratch, env if self.warm else None)
        async with copy as (root, isolation):
            env = build_caches.kept_apart(env, root)
            # Before the set-up, which may need them, and after it, which may have replaced them.
            installed = list(filter(self._is_installed, added))
            await self._add(root, [*self.always_added, *({*added} - {*installed})])
            env = await provisions.set_up(root, env, workdir.processes)
            await self._add(root, added if provisions.setup else installed)
            yield root, env | isolation

    def _is_installed(self, entry: str) -> bool:
        folders = (self.source / folder for folder in PurePosixPath(entry).parents[:-1])
        return any(holds_dependencies(self.source, folder) for folder in folders)

    async def _add(self, root: Path, entries: Sequence[str]) -> None:
        def add() -> None:
            small = [entry for entry in entries if file_copies.fits(self.source, entry)]
            file_copies.mirror(self.source, root, small)

        await asyncio.to_thread(add)


async def find_needed(
    runner: WorkdirRunner,
    candidates: Sequence[str],
    output: str,
    suffice: Callable[[Sequence[str]], Awaitable[bool]],
) -> list[str] | None:
    """Returns as few of the candidates as suffice, or None if all of them do not.

    Those that the failure's `output` names are tried first. An empty list means a flaky check.
    """
    named = [path for path in candidates if is_named(path, output)]
    if named and await suffice(named):
        needed = named
    elif len(candidates) > len(named) and await suffice(candidates):
        needed = list(candidates)
    else:
        return None
    size, start = max(len(needed) // 2, 1), 0
    with suppress(OutOfTime), runner.budget.limit(MAX_NARROWING_SECONDS):
        for _ in range(MAX_TRIALS):
            if start >= len(needed):
                if size == 1 or not needed:
                    break
                size, start = max(size // 2, 1), 0
            if not runner.budget.left:
                break
            if await suffice(rest := needed[:start] + needed[start + size :]):
                needed = rest
            else:
                start += size
    return needed


def is_named(path: str, text: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(stem(path))}(?!\w)", text))


def is_better(result: CheckRun, other: CheckRun) -> bool:
    """Whether more of the check passes in one result than in the other."""
    if "passed" in (result.status, other.status):
        return other.status != "passed"
    if other.status == "cannotStart":
        return result.status == "failed"
    now, before = (r.tests.passed if r.tests else 0 for r in (result, other))
    return now > before or (bool(result.tests) and not other.tests)
