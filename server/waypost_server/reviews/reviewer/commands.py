"""Runs a reviewer's commands, each on the change and on the base, and says what came of them."""

import asyncio
import math
import textwrap
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated, Self

from waypost_protocol.errors import Refusal
from waypost_protocol.reviews import CommandRun
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.llm.withheld_files import holds_credentials
from waypost_server.reviews.context import VERSION_FILES, Context
from waypost_server.reviews.reviewer.answers import InvalidAnswer, RulingAnswer, cut_at
from waypost_server.runners import failure_excerpt
from waypost_server.text import one_line
from waypost_server.workspace.processes import ProcessResult
from waypost_server.workspace.sandbox import COPY, SandboxedProject, Setting, readable_paths

MAX_COMMAND_CHARS = 4_000
MAX_OUTPUT_CHARS = 3_000
"""For each side."""
MAX_TITLE_CHARS = 200
# Of the review's time. What the second leaves over is kept for the verdict.
SHARE_OF_ONE_RUN, SHARE_OF_ALL_RUNS = 1 / 5, 2 / 3

_EXTENSIONS = (".so", ".node")
_COMPILED_SOURCES = (".c", ".cc", ".cpp", ".f90", ".h", ".hpp", ".pxd", ".pyx", ".rs")

HOW_TO_RUN = """\
You can run code: request a `command`. Waypost runs it with /bin/sh at the top of the project, once
on the change and once on the base, which is the code before the change, and shows you both. Each
run has {seconds:g} seconds and a fresh copy, so nothing carries over: put a script in a
here-document. The project's installed packages are there, the same on both sides. `.git`, keys,
credentials files, build output and most other ignored files are not. {reach}
You have {most} commands.

Before you pass a change of behaviour, run the objective's own example, and a neighbouring case
that the same cause would affect and that the tests leave out. Ask for both at once. Do not run the
checks again, and run nothing for a change that alters no behaviour.
Before you object to behaviour, run a short command that shows the fault, by printing the wrong
value or by failing, and give its evidence id as `counterexample`. Say in `finding` what it should
give. The agent is shown it, and it is run again on the next attempt. A command that fails for want
of something in the copy shows nothing about the work: then judge by reading.\
"""
CONFINED = "There is no network."
UNCONFINED = (
    "This is the user's own machine, and no sandbox confines you: install nothing, use no network, "
    "and touch nothing outside the copy."
)


@dataclass(frozen=True)
class Limits:
    """Of one review."""

    seconds: float
    """Unless the user has set `review_timeout`."""
    rounds: int
    commands: int


USUAL = Limits(seconds=600, rounds=5, commands=12)
INDEPENDENT = Limits(seconds=1800, rounds=8, commands=40)


class RulingWithCommands(RulingAnswer):
    counterexample: Annotated[str, cut_at(MAX_COMMAND_CHARS)] = ""
    """Unless you pass: the evidence id, such as E9, of a command whose output shows the fault."""


class NotRun(Exception):
    """A command has no result. The message says why, to the model."""


@dataclass
class Commands:
    """The commands of one review. Nothing is prepared until the first is asked for."""

    context: Context
    packet: EvidencePacket
    setting: Setting
    limits: Limits
    seconds: float
    """For the whole review."""
    _by_evidence: dict[str, CommandRun] = field(default_factory=dict)
    _count: int = 0
    _cutoff: float = math.inf
    _prepared: tuple[SandboxedProject, list[str]] | None = None

    @classmethod
    async def open(cls, context: Context, packet: EvidencePacket) -> Self | None:
        """Returns None if there is nowhere to run them, which independent mode refuses."""
        user, env = context.reviewers.projects.user(), context.workdir.env
        setting, limits = user.sandbox, USUAL
        if context.spec.options.independent:
            setting, limits = [] if setting == COPY else setting, INDEPENDENT
            await context.sandbox.check_starts(setting, env)
        elif setting != COPY and await context.sandbox.obstacle(setting, env):
            return None
        return cls(context, packet, setting, limits, user.review_timeout or limits.seconds)

    @property
    def instructions(self) -> str:
        reach = UNCONFINED if self.setting == COPY else CONFINED
        seconds = round(self.seconds * SHARE_OF_ONE_RUN, 1)
        return HOW_TO_RUN.format(seconds=seconds, reach=reach, most=self.limits.commands)

    def set_time_left(self, seconds: float) -> None:
        """Takes the time that the review has left, of which commands leave some for the verdict."""
        reserve = self.seconds * (1 - SHARE_OF_ALL_RUNS)
        self._cutoff = asyncio.get_running_loop().time() + seconds - reserve

    async def serve(self, command: str) -> str:
        """Runs a command that the model asks for. Returns the text of the packet's next item."""
        try:
            run = await self.run(command, "The reviewer runs")
        except NotRun as reason:
            return f"Not run: {reason}"
        self.allow_as_counterexample(run)
        return both_sides(run)

    def allow_as_counterexample(self, run: CommandRun) -> None:
        """Lets the model name this run by the id of the packet's next item."""
        self._by_evidence[f"E{len(self.packet.items) + 1}"] = run

    def counterexample(self, ruling: RulingAnswer) -> CommandRun | None:
        """Returns the run that an objection names, by its evidence id or by its command."""
        name = ruling.counterexample.strip() if isinstance(ruling, RulingWithCommands) else ""
        if not name or ruling.verdict == "pass":
            return None
        runs = self._by_evidence
        by_command = {run.command.strip(): run for run in runs.values()}
        if run := runs.get(name) or by_command.get(name):
            return run
        choice = f"Give one of {', '.join(runs)}, or leave" if runs else "Leave"
        raise InvalidAnswer(
            f"`counterexample` names no command that was run in this review. {choice} it out."
        )

    async def run(self, command: str, doing: str) -> CommandRun:
        """Runs it on both sides, or raises NotRun. `doing` begins the line of progress."""
        self._admit(command)
        context, packet = self.context, self.packet
        title = one_line(packet.cut(command, MAX_TITLE_CHARS), MAX_TITLE_CHARS)
        wait = 2 * self.seconds * SHARE_OF_ONE_RUN
        await context.progress.emit("command", f"{doing} `{title}`", wait)
        try:
            async with asyncio.timeout(None if self._cutoff == math.inf else self._left):
                change, base = await self._on_both_sides(command)
        except TimeoutError:
            raise NotRun("the time for commands ran out. Give your verdict.") from None
        except Refusal as refusal:
            raise NotRun(packet.cut(refusal.message, MAX_OUTPUT_CHARS)) from None
        is_same = (change.exit_code, change.output) == (base.exit_code, base.output)
        return CommandRun(
            command=packet.redact.keys(command),
            on_change=await asyncio.to_thread(self._outcome, change),
            on_base=None if is_same else await asyncio.to_thread(self._outcome, base),
        )

    @property
    def _left(self) -> float:
        return self._cutoff - asyncio.get_running_loop().time()

    def _admit(self, command: str) -> None:
        if len(command) > MAX_COMMAND_CHARS or "\0" in command:
            raise NotRun(f"a command may have {MAX_COMMAND_CHARS} characters, and no NUL.")
        if self._count >= self.limits.commands:
            raise NotRun(f"a review may run {self.limits.commands} commands. Give your verdict.")
        # A run that was given only a moment would look as if the code hung.
        if self._left < self.seconds * SHARE_OF_ONE_RUN:
            raise NotRun("the time for commands ran out. Give your verdict.")
        self._count += 1

    async def _on_both_sides(self, command: str) -> list[ProcessResult]:
        project, trees = self._prepared = self._prepared or await self._prepare()
        timeout = self.seconds * SHARE_OF_ONE_RUN
        if self.setting:
            # Without bubblewrap, runs may share ports and databases, with each other and checks.
            async with self.context.runner.lock if self.setting == COPY else nullcontext():
                return [await project.run(command, tree, timeout) for tree in trees]
        runs = [asyncio.create_task(project.run(command, tree, timeout)) for tree in trees]
        try:
            return await asyncio.gather(*runs)
        finally:
            for run in runs:
                run.cancel()
            await asyncio.wait(runs)

    async def _prepare(self) -> tuple[SandboxedProject, list[str]]:
        """Returns where commands run, and the change and the base without credentials files."""
        context, packet = self.context, self.packet
        spec, workdir, snapshots = context.spec, context.workdir, context.workdir.snapshots
        await packet.withhold_renamed(spec.task.base.tree if spec.task else spec.base, spec.base)
        changes = context.change_set.changes
        renamed = [c.old_path for c in changes if c.old_path and holds_credentials(c.path)]
        base = await snapshots.with_files_from(spec.base, await snapshots.empty(), renamed)
        trees = [await packet.without_withheld(tree) for tree in (context.tree, base)]

        link = [*await workdir.provisions.lent_paths(), *await _generated_code(context)]
        lenders = {snapshots.repository.main, workdir.provisions.checkout} - {workdir.root}
        lent = {
            checkout: await readable_paths(checkout, link, packet.withholds)
            for checkout in (*sorted(lenders), workdir.root)
        }
        place = snapshots, workdir.env, workdir.scratch
        return SandboxedProject(
            context.sandbox, self.setting, *place, lent, packet.withholds
        ), trees

    def _outcome(self, done: ProcessResult) -> str:
        """Returns how a run ended, and its output indented, so that it cannot pose as the other."""
        ending = "It ran out of time." if done.timed_out else f"Exit code {done.exit_code}."
        output = self.packet.redact(done.output).removesuffix("\n")
        if len(output) > MAX_OUTPUT_CHARS:
            output = failure_excerpt(output, MAX_OUTPUT_CHARS)
        output = textwrap.indent(output, "  ")
        if len(output) > MAX_OUTPUT_CHARS:
            output = failure_excerpt(output, MAX_OUTPUT_CHARS)
        return f"{ending}\n{output}" if output else f"{ending} No output."


def both_sides(run: CommandRun) -> str:
    if run.on_base is None:
        return f"The same on the change and on the base: {run.on_change}"
    return f"On the change: {run.on_change}\nOn the base: {run.on_base}"


def with_command(run: CommandRun) -> str:
    return f"$ {run.command}\n{both_sides(run)}"


async def _generated_code(context: Context) -> list[str]:
    """Returns the ignored files that a package needs to be imported, if they suit the base."""
    is_rebuilt = any(c.path.endswith(_COMPILED_SOURCES) for c in context.change_set.changes)
    return [
        path
        for path in (await context.workdir.outside()).ignored
        if PurePosixPath(path).name in VERSION_FILES
        or (path.endswith(_EXTENSIONS) and not is_rebuilt)
    ]
