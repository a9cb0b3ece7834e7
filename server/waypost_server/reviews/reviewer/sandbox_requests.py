"""Serves a model's requests to run commands, and finds the run that its objection names."""

from dataclasses import dataclass, field

from waypost_protocol.reviews import CommandRun
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.reviews.reviewer import prompts
from waypost_server.reviews.reviewer.answers import (
    InvalidAnswer,
    RulingAnswer,
    RulingWithCounterexample,
)
from waypost_server.reviews.sandboxed.runner import NotRun, SandboxRunner
from waypost_server.tasks.run_text import both_sides
from waypost_server.text import listed
from waypost_server.workspace.sandbox import COPY


@dataclass
class SandboxRequests:
    runner: SandboxRunner
    packet: EvidencePacket
    _by_evidence: dict[str, CommandRun] = field(default_factory=dict)
    _count: int = 0

    @property
    def instructions(self) -> str:
        limits = self.runner.limits
        return prompts.HOW_TO_RUN.format(
            seconds=round(limits.seconds_of_one_run, 1),
            reach=prompts.UNCONFINED if self.runner.setting == COPY else prompts.CONFINED,
            most=limits.commands,
        )

    async def serve(self, command: str) -> str:
        """Runs a command that the model asks for. Returns the text of the packet's next item."""
        if self._count >= (most := self.runner.limits.commands):
            return f"Not run: a review may run {most} commands. Give your verdict."
        try:
            run = await self.runner.run(command, "The reviewer runs")
        except NotRun as reason:
            return f"Not run: {reason}"
        self._count += 1
        return self.offer(run)

    def offer(self, run: CommandRun) -> str:
        """Returns a run's text for the packet's next item, by whose id the model may name it."""
        self._by_evidence[f"E{len(self.packet.items) + 1}"] = run
        if run.on_base is None and (shared := self.runner.shared_code):
            return f"{both_sides(run)}\n{prompts.SHARED_CODE.format(names=listed(shared))}"
        return both_sides(run)

    def counterexample(self, ruling: RulingAnswer) -> CommandRun | None:
        """Returns the run that an objection names, by its evidence id or by its command."""
        if not isinstance(ruling, RulingWithCounterexample) or ruling.verdict == "pass":
            return None
        if not (name := ruling.counterexample.strip()):
            return None
        runs = self._by_evidence
        by_command = {run.command.strip(): run for run in runs.values()}
        if run := runs.get(name) or by_command.get(name):
            return run
        if any(item.id == name for item in self.packet.items):
            return None  # such as a failing test, which speaks for itself
        choice = f"Give one of {', '.join(runs)}, or leave" if runs else "Leave"
        raise InvalidAnswer(
            f"`counterexample` names no command that was run in this review. {choice} it out."
        )
