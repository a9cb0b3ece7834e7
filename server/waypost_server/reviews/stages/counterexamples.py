"""The stage that runs again the commands with which the reviewer sent this work back before."""

import re

from waypost_protocol.findings import Finding
from waypost_protocol.reviews import CommandRun, Review
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, Rerun, blocker
from waypost_server.reviews.record import KIND
from waypost_server.reviews.reviewer import commands
from waypost_server.reviews.reviewer.commands import Commands, NotRun
from waypost_server.reviews.reviewer.lookups import Lookups
from waypost_server.tasks import counterexamples
from waypost_server.text import one_line

RULE = "counterexampleUnchanged"
RUNNING_AGAIN = "Running again the counterexample"
MAX_REVIEWS_SEARCHED = 20
MAX_ITEM_CHARS = commands.MAX_COMMAND_CHARS + 4 * commands.MAX_OUTPUT_CHARS

# What differs between two runs of one fault. A time or a number that stands alone may be the point.
_INCIDENTAL = (
    r"(?<= at )0x[0-9a-f]{8,}",  # an object's address
    r'(?<=", line )\d+',  # a place in a traceback
    r"(?:\bin |\(|\t|Time: +)\d+(?:\.\d+ ?m?s| ?ms)\b",  # the times that test runners print
    r"duration_ms:? [\d.]+",
    r"^ *(?:Start at|Duration)  .*",
    r"^(?P<kept> *[✓×❯] .*?) \d+ms$",
)
_VARYING = re.compile("|".join(_INCIDENTAL), re.MULTILINE)


async def run(context: Context, evidence: Evidence) -> Evidence:
    if not (earlier := await _objected_to(context)):
        return Evidence()
    packet = (await Lookups.open(context.workdir, context.tree, context.spec.task)).packet
    await packet.withhold_renamed(context.spec.base, context.tree)
    runner, reruns = await Commands.open(context, packet), []
    for before in earlier:
        try:
            now = await runner.run(before.command, RUNNING_AGAIN) if runner else None
        except NotRun:
            now = None
        reruns.append(Rerun(before, now))
    unchanged = [_finding(each.now) for each in reruns if each.now and is_unchanged(each)]
    return Evidence(waivable=unchanged, reruns=reruns)


def is_unchanged(rerun: Rerun) -> bool:
    """Whether the work gives just what the reviewer objected to."""
    if not rerun.now:
        return False
    before, now = (_VARYING.sub(r"\g<kept>", run.on_change) for run in (rerun.before, rerun.now))
    return before == now


def add_to_packet(packet: EvidencePacket, evidence: Evidence, runner: Commands | None) -> None:
    """Adds each earlier counterexample, with what it gave then and what it gives now."""
    for rerun in evidence.reruns:
        now = commands.both_sides(rerun.now) if rerun.now else "It could not be run again."
        then = f"Then, on the attempt that was sent back: {rerun.before.on_change}"
        if runner and rerun.now:
            runner.allow_as_counterexample(rerun.now)
        title = f"An earlier review's counterexample, run again: {rerun.before.command}"
        text = f"$ {rerun.before.command}\n{then}\nNow:\n{now}"
        packet.add("command", title, text, MAX_ITEM_CHARS)


def _finding(now: CommandRun) -> Finding:
    command = one_line(now.command.replace("`", "'"), 100)
    message = f"The counterexample `{command}` still gives what the reviewer objected to."
    return blocker(RULE, message, evidence=commands.with_command(now))


async def _objected_to(context: Context) -> list[CommandRun]:
    spec = context.spec
    if not spec.task:
        return await _of_earlier_verifications(context)
    steps = {spec.node.id if spec.node and spec.kind == "node" else None}
    return counterexamples.recall(spec.task, steps | {None} if spec.is_final else steps)


async def _of_earlier_verifications(context: Context) -> list[CommandRun]:
    """Returns those that `verify` has raised against this same work since it last passed."""
    spec, workdir = context.spec, context.workdir
    owner = str(workdir.snapshots.repository.common)
    reviews, _ = await workdir.store.page(KIND, Review, owner=owner, limit=MAX_REVIEWS_SEARCHED)
    work = None, str(workdir.root), spec.base, spec.objective
    changed, found = {change.path for change in context.change_set.changes}, {}
    for review in reviews:
        is_same_work = (review.task_id, review.cwd, review.base, review.objective) == work
        if not is_same_work or changed.isdisjoint(change.path for change in review.changes):
            continue
        if review.accepted_at or (review.verdict == "pass" and review.reviewer):
            break
        if (run := review.counterexample) and run.command not in found:
            found[run.command] = run
    return list(found.values())[: counterexamples.MAX_PER_STEP][::-1]
