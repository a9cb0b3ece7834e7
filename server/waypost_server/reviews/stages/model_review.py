"""The stage that puts the review's question to the reviewer. Only a valid answer is evidence."""

from datetime import UTC, datetime
from typing import Literal

from waypost_protocol.reviews import Citation, CriterionVerdict, Stage
from waypost_server.llm import ModelFault
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, ReviewerRuling
from waypost_server.reviews.faults import ReviewFault
from waypost_server.reviews.reviewer import answers, packet_contents, prompts
from waypost_server.reviews.reviewer.answers import Notes, RulingAnswer
from waypost_server.reviews.reviewer.conversation import MAX_LOOKUPS_PER_ROUND, Conversation
from waypost_server.reviews.reviewer.lookups import Lookups
from waypost_server.runners import failure_excerpt

INDEPENDENT_SECONDS = 1800
INDEPENDENT_ROUNDS = 8
MAX_COMMAND_OUTPUT_CHARS = 7_000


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

    async def announce(seconds: float) -> None:
        records = [lookups.packet.record(context.review_id)]
        await progress.emit("asking", f"Asking {model.route}", seconds, records)

    conversation = Conversation(
        model,
        prompts.system(spec.is_advisory, MAX_LOOKUPS_PER_ROUND),
        lookups,
        context.reviewers.projects.user(),
        progress.add_usage,
        announce,
        context.runner.budget,
    )
    try:
        with progress.timing_reviewer(model.route):
            return await _ask(context, evidence, conversation)
    except ModelFault as fault:
        raise ReviewFault(fault.message) from None


async def _ask(context: Context, evidence: Evidence, conversation: Conversation) -> Evidence:
    spec, packet, added = context.spec, conversation.lookups.packet, Evidence()
    question, criteria = prompts.QUESTIONS[spec.kind], packet_contents.judged_criteria(spec)
    if spec.reason:
        question += f" You are asked because: {packet.cut(spec.reason, 2000)}"
    packet_contents.add_requirements(packet, spec)
    if spec.options.independent and spec.is_submission:
        added = await _inspect_independently(context, evidence, conversation)
        question = f"{prompts.DECIDE} {question}"
    elif spec.kind in ("plan", "planning"):
        await packet.add_file_list(context.tree)
    else:
        await packet_contents.add_work(packet, context, evidence)
    await packet_contents.add_agent_account(packet, context)

    def read(ruling: RulingAnswer) -> ReviewerRuling:
        if spec.is_advisory:
            ruling.criteria = []
        ids, redact = [criterion.id for criterion in criteria], packet.redact
        verdict = answers.validate(ruling, ids, packet.items, evidence.waivable)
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
        return ReviewerRuling(route, verdict, conclusion, judged, excuses, invariants)

    return added + Evidence(ruling=await conversation.ask(question, RulingAnswer, read))


async def _inspect_independently(
    context: Context, evidence: Evidence, conversation: Conversation
) -> Evidence:
    """Has the reviewer plan its checks, then run them. Its notes are stored before it sees more."""
    workdir, packet, progress = context.workdir, conversation.lookups.packet, context.progress
    prefix, notes = conversation.settings.sandbox, []

    async def run_command(command: str) -> str:
        await progress.emit("command", f"The reviewer runs `{packet.cut(command, 200)}`")
        done = await context.sandbox.run(
            command, workdir.snapshots, context.tree, workdir.env, prefix, workdir.provisions.link
        )
        output = packet.redact(done.output)
        if len(output) > MAX_COMMAND_OUTPUT_CHARS:
            output = failure_excerpt(output)
        ending = "It ran out of time." if done.timed_out else f"Exit code {done.exit_code}."
        return f"{ending}\n{output}"

    async def take_notes(name: Literal["checks", "findings"], question: str, rounds: int) -> None:
        answer = await conversation.ask(question, Notes, answers.require_notes, rounds)
        notes.append(Stage(name=name, text=packet.redact(answer.notes), at=datetime.now(UTC)))
        progress.show(evidence + Evidence(reviewer_notes=notes))
        await progress.emit("stage", f"The reviewer's {name} are on record")

    conversation.default_seconds, conversation.lookups.task = INDEPENDENT_SECONDS, None
    await context.sandbox.check_starts(workdir.snapshots, workdir.env, prefix)
    await take_notes("checks", prompts.PLAN_CHECKS, 0)
    await packet_contents.add_work(packet, context, evidence)
    conversation.lookups.run_command = run_command
    await take_notes("findings", prompts.INSPECT, INDEPENDENT_ROUNDS)
    conversation.lookups.task = context.spec.task
    return Evidence(reviewer_notes=notes)
