"""The stage that puts the review's question to the reviewer. Only a valid answer is evidence."""

from datetime import UTC, datetime
from typing import Literal

from waypost_protocol.reviews import Citation, CriterionVerdict, Stage
from waypost_server.llm import ModelFault
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, ReviewerRuling
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.reviewer import answers, packet_contents, prompts
from waypost_server.reviews.reviewer.answers import Notes, RulingAnswer, RulingWithCounterexample
from waypost_server.reviews.reviewer.conversation import MAX_ROUNDS, Conversation
from waypost_server.reviews.reviewer.lookups import Lookups
from waypost_server.reviews.reviewer.sandbox_requests import SandboxRequests
from waypost_server.reviews.stages import counterexamples


def applies(context: Context) -> bool:
    return bool(context.spec.options.reviewer and context.change_set.changes)


async def run(context: Context, evidence: Evidence) -> Evidence:
    spec, workdir, progress = context.spec, context.workdir, context.progress
    if not spec.options.reviewer:
        raise ReviewFault("There is no reviewer to ask.", "setup")
    model = context.reviewers.open(spec.options.reviewer, workdir)
    lookups = await Lookups.open(workdir, context.tree, spec.task)
    lookups.cutoff = context.log_cutoff
    await lookups.packet.withhold_renamed(spec.base, context.tree)
    runner, commands = context.sandbox_runner, None
    if spec.is_submission and await runner.is_available():
        commands = SandboxRequests(runner, lookups.packet)

    async def announce(seconds: float) -> None:
        runner.set_time_left(seconds)
        records = [lookups.packet.record(context.review_id)]
        await progress.emit("asking", f"Asking {model.route}", seconds, records)

    conversation = Conversation(
        model,
        prompts.system(spec.is_advisory),
        lookups,
        context.reviewers.projects.user(),
        progress.add_usage,
        announce,
        context.runner.budget,
    )
    if commands:
        conversation.default_seconds = runner.limits.seconds
        conversation.seconds_used = runner.seconds_used
    try:
        with progress.timing_reviewer(model.route):
            return await _ask(context, evidence, conversation, commands)
    except ModelFault as fault:
        raise ReviewFault(fault.message) from None


async def _ask(
    context: Context,
    evidence: Evidence,
    conversation: Conversation,
    commands: SandboxRequests | None,
) -> Evidence:
    spec, packet, added = context.spec, conversation.lookups.packet, Evidence()
    question, criteria = prompts.QUESTIONS[spec.kind], packet_contents.judged_criteria(spec)
    if spec.reason:
        question += f" You are asked because: {packet.cut(spec.reason, 2000)}"
    packet_contents.add_requirements(packet, spec)
    shape, rounds = RulingWithCounterexample if commands else RulingAnswer, MAX_ROUNDS
    if commands and spec.options.independent:
        added = await _inspect_independently(context, evidence, conversation, commands)
        question = f"{prompts.DECIDE} {question}"
    elif spec.kind in ("plan", "planning"):
        await packet.add_file_list(context.tree)
    else:
        await _add_work(context, evidence, conversation, commands)
        if commands:
            question, rounds = (
                f"{commands.instructions}\n\n{question}",
                commands.runner.limits.rounds,
            )
    await packet_contents.add_agent_account(packet, context)

    def read(ruling: RulingAnswer) -> ReviewerRuling:
        if spec.is_advisory:
            ruling.criteria = []
        ids, redact = [criterion.id for criterion in criteria], packet.redact
        verdict = answers.validate(ruling, ids, packet.items, evidence.waivable)
        counterexample = commands.counterexample(ruling) if commands else None
        answered = {answer.id: answer for answer in ruling.criteria}
        judged = [
            CriterionVerdict(
                id=criterion.id,
                text=criterion.text,
                status=answered[criterion.id].status,
                reason=redact(answered[criterion.id].reason),
                citations=[Citation(**dict(quote)) for quote in answered[criterion.id].citations],
            )
            for criterion in criteria
        ]
        excuses = {e.finding: redact(e.why) for e in ruling.legitimate if e.why.strip()}
        invariants = [redact(text) for text in ruling.invariants if text.strip()]
        route, conclusion = conversation.model.route, redact(ruling.finding.strip())
        return ReviewerRuling(
            route, verdict, conclusion, judged, excuses, invariants, counterexample
        )

    question += prompts.about_findings(evidence.waivable)
    unasked = packet_contents.unasked_fields(spec, evidence)
    ruling = await conversation.ask(question, shape, read, rounds, without=unasked)
    return added + Evidence(ruling=ruling)


async def _add_work(
    context: Context,
    evidence: Evidence,
    conversation: Conversation,
    commands: SandboxRequests | None,
) -> None:
    """Shows the reviewer the work, and from then on lets it run commands."""
    lookups = conversation.lookups
    await packet_contents.add_work(lookups.packet, context, evidence)
    counterexamples.add_to_packet(lookups.packet, evidence, commands)
    lookups.run_command = commands.serve if commands else None


async def _inspect_independently(
    context: Context, evidence: Evidence, conversation: Conversation, commands: SandboxRequests
) -> Evidence:
    """Has the reviewer plan its checks, then run them. Its notes are stored before it sees more."""
    packet, progress, notes = conversation.lookups.packet, context.progress, []

    async def take_notes(name: Literal["checks", "findings"], question: str, rounds: int) -> None:
        answer = await conversation.ask(question, Notes, answers.require_notes, rounds)
        notes.append(Stage(name=name, text=packet.redact(answer.notes), at=datetime.now(UTC)))
        progress.show(evidence + Evidence(reviewer_notes=notes))
        await progress.emit("stage", f"The reviewer's {name} are on record")

    conversation.lookups.task = None
    await take_notes("checks", prompts.PLAN_CHECKS, 0)
    await _add_work(context, evidence, conversation, commands)
    await take_notes(
        "findings", f"{commands.instructions}\n\n{prompts.INSPECT}", commands.runner.limits.rounds
    )
    conversation.lookups.task = context.spec.task
    return Evidence(reviewer_notes=notes)
