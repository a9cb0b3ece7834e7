"""Runs the sandboxed commands of one review, each on the change and on the base."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from waypost_protocol.errors import Refusal
from waypost_protocol.reviews import CommandRun
from waypost_server.config.keys import UserKeys
from waypost_server.redaction import Redactor
from waypost_server.reviews.change_set import ChangeSet
from waypost_server.reviews.check_runner import WorkdirRunner
from waypost_server.reviews.record import ReviewProgress
from waypost_server.reviews.sandboxed import sides
from waypost_server.reviews.sandboxed.limits import INDEPENDENT, MAX_COMMAND_CHARS, USUAL, Limits
from waypost_server.reviews.sandboxed.outcomes import outcome
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.text import one_line
from waypost_server.workspace.sandbox import COPY, Finished, Sandbox, Setting

MAX_TITLE_CHARS = 200
_OUT_OF_TIME = "the time for commands ran out. Give your verdict."


class NotRun(Exception):
    """A command has no result. The message says why, to the model."""


@dataclass
class SandboxRunner:
    """Nothing is prepared until the first command is to run."""

    spec: ReviewSpec
    tree: str
    change_set: ChangeSet
    checks: WorkdirRunner
    progress: ReviewProgress
    sandbox: Sandbox
    user: UserKeys
    seconds_used: float = 0
    """Of the review's time, before the model was first asked."""
    _cutoff: float = math.inf
    _sides: sides.Sides | None = None

    @property
    def setting(self) -> Setting:
        is_too_weak = self.spec.options.independent and self.user.sandbox == COPY
        return [] if is_too_weak else self.user.sandbox

    @property
    def limits(self) -> Limits:
        limits = INDEPENDENT if self.spec.options.independent else USUAL
        return replace(limits, seconds=self.user.review_timeout or limits.seconds)

    @property
    def shared_code(self) -> list[str]:
        """Names what may make the sides look alike though their code differs."""
        return list(self._sides.shared_code) if self._sides else []

    async def is_available(self) -> bool:
        """Whether there is somewhere to run commands. Refuses independent mode if not."""
        env = self.checks.workdir.env
        if self.spec.options.independent:
            await self.sandbox.check_starts(self.setting, env)
        return self.setting == COPY or not await self.sandbox.obstacle(self.setting, env)

    def set_time_left(self, seconds: float) -> None:
        """Takes the time that the review has left, of which commands leave some for the verdict."""
        self._cutoff = self.checks.budget.used + seconds - self.limits.seconds_for_verdict

    @contextmanager
    def ahead_of_the_model(self) -> Iterator[None]:
        """Counts what runs inside against the review's time, which has not begun yet."""
        began = self.checks.budget.used
        self.set_time_left(self.limits.seconds)
        yield
        self.seconds_used = self.checks.budget.used - began

    async def run(self, command: str, doing: str) -> CommandRun:
        """Runs it on both sides, or raises NotRun. `doing` begins the line of progress."""
        redact = Redactor(self.checks.workdir.env)
        self._admit(command, redact)
        title, wait = one_line(redact(command), MAX_TITLE_CHARS), self.limits.seconds_of_one_run
        await self.progress.emit("command", f"{doing} `{title}`", 2 * wait)
        try:
            async with asyncio.timeout(self._left):
                change, base = await self._on_both_sides(command)
        except TimeoutError:
            raise NotRun(_OUT_OF_TIME) from None
        except Refusal as refusal:
            raise NotRun(refusal.message) from None
        return CommandRun(
            command=command,
            on_change=await asyncio.to_thread(outcome, change, redact),
            on_base=None if base == change else await asyncio.to_thread(outcome, base, redact),
        )

    @property
    def _left(self) -> float:
        return self._cutoff - self.checks.budget.used

    def _admit(self, command: str, redact: Redactor) -> None:
        if len(command) > MAX_COMMAND_CHARS or "\0" in command:
            raise NotRun(f"a command may have {MAX_COMMAND_CHARS} characters, and no NUL.")
        # It is stored as written, to be run again. What only looks like a key, the model made up.
        if redact.known_keys(command) != command:
            raise NotRun("it holds one of the user's keys.")
        # A run that was given only a moment would look as if the code hung.
        if self._left < self.limits.seconds_of_one_run:
            raise NotRun(_OUT_OF_TIME)

    async def _on_both_sides(self, command: str) -> list[Finished]:
        self._sides = self._sides or await sides.prepare(
            self.spec, self.checks.workdir, self.tree, self.change_set, self.sandbox, self.setting
        )
        project, trees = self._sides.project, self._sides.trees
        timeout = self.limits.seconds_of_one_run
        if self.setting:
            # Without bubblewrap, runs may share ports and databases, with each other and checks.
            async with self.checks.lock if self.setting == COPY else nullcontext():
                return [await project.run(command, tree, timeout) for tree in trees]
        runs = [asyncio.create_task(project.run(command, tree, timeout)) for tree in trees]
        try:
            return await asyncio.gather(*runs)
        finally:
            for run in runs:
                run.cancel()
            await asyncio.wait(runs)
