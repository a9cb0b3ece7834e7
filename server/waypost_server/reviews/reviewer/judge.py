"""Puts a review's question to its model, and enters the answer once it is found valid."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from waypost_protocol.base import Usage
from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Citation, CriterionVerdict, Stage
from waypost_protocol.tasks import Task
from waypost_server.llm import ModelFault
from waypost_server.llm.evidence import EvidencePacket
from waypost_server.reviews.job import ADVISORY, OBJECTION, Job, ReviewFault
from waypost_server.reviews.reviewer import answers, dialogue, prompts, review_evidence
from waypost_server.reviews.reviewer.answers import Notes, Ruling
from waypost_server.reviews.reviewer.dialogue import Dialogue
from waypost_server.reviews.reviewer.lookups import Lookups
from waypost_server.reviews.reviewer.reviewers import Reviewers
from waypost_server.runners import failure_excerpt
from waypost_server.workspace.sandbox import Sandbox

INDEPENDENT_SECONDS = 1800
INDEPENDENT_ROUNDS = 8
LONGEST_COMMAND_OUTPUT = 7_000


@dataclass(frozen=True)
class Judge:
    reviewers: Reviewers
    sandbox: Sandbox

    def advisor(self, task: Task) -> str | None:
        """A task that is reviewed by checks only is sent to no model."""
        name = task.reviewer and (self.reviewers.projects.user().advisor or task.reviewer)
        return None if name == "none" else name

    async def decide(self, job: Job) -> None:
        review, began = job.review, time.monotonic()
        independent = job.brief.terms.independent and review.kind in ("node", "completion")
        talk = self._dialogue(job, independent)
        review.reviewer = talk.model.route
        question = prompts.QUESTIONS[review.kind]
        if job.brief.occasion:
            question += f" You are asked because: {talk.packet.cut(job.brief.occasion, 2000)}"
        try:
            review_evidence.add_requirements(talk.packet, job)
            if independent:
                await self._inspect(job, talk)
                question = f"{prompts.DECIDE} {question}"
            elif review.kind in ("plan", "planning"):
                await review_evidence.add_files(talk.packet, job)
            else:
                await review_evidence.add_work(talk.packet, job)
            talk.lookups.task = job.brief.task
            await review_evidence.add_account(talk.packet, job)
            ruling = await talk.ask(question, Ruling, partial(_validate, job, talk.packet))
        except ModelFault as fault:
            raise ReviewFault(fault.message) from None
        finally:
            review.reviewer_seconds = round(time.monotonic() - began, 3)
        _enter(job, talk.packet, ruling)

    def _dialogue(self, job: Job, independent: bool) -> Dialogue:
        review, name = job.review, job.brief.terms.reviewer
        if not name:
            raise ReviewFault("There is no reviewer to ask.", setup=True)
        model, settings = self.reviewers.open(name, job.workdir), self.reviewers.projects.user()
        packet = EvidencePacket(job.workdir.env)

        def on_usage(usage: Usage) -> None:
            review.usage = review.usage + usage if review.usage else usage

        async def before_request(seconds: float) -> None:
            await job.store.commit(records=[packet.record(review.id)])
            await job.emit("asking", f"Asking {model.route}", seconds)

        return Dialogue(
            model,
            prompts.system(review.kind, dialogue.REQUESTS_PER_ROUND),
            packet,
            Lookups(job.workdir, job.tree, cutoff=review.log_cutoff),
            settings.review_timeout or (INDEPENDENT_SECONDS if independent else dialogue.SECONDS),
            settings.review_retries,
            on_usage,
            before_request,
        )

    async def _inspect(self, job: Job, talk: Dialogue) -> None:
        """Each stage is stored before the reviewer is shown anything more."""
        workdir, prefix = job.workdir, self.reviewers.projects.user().sandbox

        async def run(command: str) -> str:
            await job.emit("command", f"The reviewer runs `{talk.packet.cut(command, 200)}`")
            done = await self.sandbox.run(
                command, workdir.snapshots, job.tree, workdir.env, prefix, workdir.link
            )
            output = talk.packet.redact(done.output)
            if len(output) > LONGEST_COMMAND_OUTPUT:
                output = failure_excerpt(output)
            ending = "It ran out of time." if done.timed_out else f"Exit code {done.exit_code}."
            return f"{ending}\n{output}"

        async def stage(name: Literal["checks", "findings"], question: str, rounds: int) -> None:
            notes = (await talk.ask(question, Notes, dialogue.has_notes, rounds)).notes
            text = talk.packet.redact(notes)
            job.review.stages.append(Stage(name=name, text=text, at=datetime.now(UTC)))
            await job.emit("stage", f"The reviewer's {name} are on record")

        await self.sandbox.prove(workdir.snapshots, workdir.env, prefix)
        await stage("checks", prompts.PLAN_CHECKS, 0)
        await review_evidence.add_work(talk.packet, job)
        talk.lookups.run = run
        await stage("findings", prompts.INSPECT, INDEPENDENT_ROUNDS)


def _validate(job: Job, packet: EvidencePacket, ruling: Ruling) -> None:
    if job.review.kind in ADVISORY:
        ruling.criteria = []
    criteria = [criterion.id for criterion in review_evidence.judged_criteria(job)]
    answers.validate(ruling, criteria, packet.items, job.review.findings)


def _enter(job: Job, packet: EvidencePacket, ruling: Ruling) -> None:
    review, redact = job.review, packet.redact
    answered = {answer.id: answer for answer in ruling.criteria}
    judged = [
        CriterionVerdict(
            id=criterion.id,
            text=criterion.text,
            status=answered[criterion.id].status,
            reason=redact(answered[criterion.id].reason),
            citations=[Citation(**dict(quote)) for quote in answered[criterion.id].citations],
        )
        for criterion in review_evidence.judged_criteria(job)
    ]
    review.criteria = judged + ([] if review.kind == "plan" else review.criteria[len(judged) :])
    excuses = {excuse.finding: excuse.why for excuse in ruling.legitimate if excuse.why.strip()}
    for finding in review.findings:
        if finding.blocking and finding.id in excuses:
            finding.blocking = False
            finding.waived = f"The reviewer lets it pass: {redact(excuses[finding.id])}"
    conclusion = redact(ruling.finding.strip())
    review.verdict, review.summary = ruling.verdict, conclusion
    if review.kind == "progress":
        review.invariants = [redact(text) for text in ruling.invariants if text.strip()]
    if review.kind in ADVISORY:
        return
    if ruling.verdict == "pass" and review.kind == "node" and len(review.criteria) > len(judged):
        review.verdict = "needsUser"
        review.summary = (
            f"Only the first {len(judged)} criteria were judged. They pass: {conclusion}"
        )
    elif ruling.verdict == "pass":
        review.summary = f"Accepted by {review.reviewer}: {conclusion}"
    else:
        unmet = "\n".join(
            f"{c.id} is {c.status}: {c.reason}" for c in judged if c.status != "satisfied"
        )
        review.findings.append(
            Finding(rule=OBJECTION, blocking=True, message=conclusion, evidence=unmet or None)
        )
