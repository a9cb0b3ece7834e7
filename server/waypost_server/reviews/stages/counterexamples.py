"""The stage that runs again the commands with which the reviewer sent this work back before."""

import re

from waypost_protocol.findings import Finding
from waypost_protocol.reviews import CommandRun, Review
from waypost_server.llm.evidence_packet import EvidencePacket
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence, Rerun, blocker
from waypost_server.reviews.record import KIND
from waypost_server.reviews.reviewer.sandbox_requests import SandboxRequests
from waypost_server.reviews.sandboxed import limits
from waypost_server.reviews.sandboxed.runner import NotRun
from waypost_server.tasks import counterexamples, run_text
from waypost_server.tasks.record import Counterexample
from waypost_server.text import one_line

RUNNING_AGAIN = "Running again the counterexample"
MAX_REVIEWS_SEARCHED = 20
MAX_ITEM_CHARS = limits.MAX_COMMAND_CHARS + 4 * limits.MAX_OUTPUT_CHARS

# What differs between two runs of one fault. Any other time or number may be the point.
_PLACE = re.compile(r'(?<= at )0x[0-9a-f]{8,}|(?<=", line )\d+')
_RUNNERS_LINE = re.compile(
    r"(?m)^[ =]*(?:\d+ (?:x?passed|x?failed|errors?|skipped|deselected|passing)\b|no tests ran"
    r"|Ran \d+ tests? |test result: |Finished .*target\(s\)|--- (?:FAIL|PASS|SKIP): "
    r"|(?:ok *|FAIL)\t|[✓✔✖✕×❯▶] |Time:  |(?:Start at|Duration)  |(?:[#ℹ] )?duration_ms).*"
)
_TIME = re.compile(
    r"\s*\(?\b(?:[\d.]+ ?m?s|\d+:\d\d:\d\d)\b\)?(?=$|[,)]| =| \(\w)|(?<=duration_ms).*"
)


async def run(context: Context, evidence: Evidence) -> Evidence:
    if not (earlier := await _objected_to(context)):
        return Evidence()
    runner, reruns, unchanged = context.sandbox_runner, [], []
    can_run = await runner.is_available()
    with runner.ahead_of_the_model():
        for before in earlier:
            try:
                now = await runner.run(before.run.command, RUNNING_AGAIN) if can_run else None
            except NotRun:
                now = None
            reruns.append(rerun := Rerun(before.run, now))
            binds = counterexamples.still_binds(before, context.spec.task)
            unchanged += [_finding(now)] if now and binds and is_unchanged(rerun) else []
    return Evidence(waivable=unchanged, reruns=reruns)


def is_unchanged(rerun: Rerun) -> bool:
    """Whether the work gives just what the reviewer objected to."""
    return rerun.now is not None and _essence(rerun.before) == _essence(rerun.now)


def _essence(run: CommandRun) -> str:
    """Returns the result without objects' addresses, line numbers and test runners' times."""
    return _RUNNERS_LINE.sub(lambda line: _TIME.sub("", line[0]), _PLACE.sub("", run.on_change))


def add_to_packet(
    packet: EvidencePacket, evidence: Evidence, commands: SandboxRequests | None
) -> None:
    """Adds each earlier counterexample, with what it gave then and what it gives now."""
    for rerun in evidence.reruns:
        now = commands.offer(rerun.now) if commands and rerun.now else "It could not be run again."
        then = f"Then, on the attempt that was sent back: {rerun.before.on_change}"
        title = f"An earlier review's counterexample, run again: {rerun.before.command}"
        text = f"$ {rerun.before.command}\n{then}\nNow:\n{now}"
        packet.add("command", title, text, MAX_ITEM_CHARS)


def _finding(now: CommandRun) -> Finding:
    command = one_line(now.command.replace("`", "'"), 100)
    message = f"The counterexample `{command}` still gives what the reviewer objected to."
    return blocker(counterexamples.RULE, message, evidence=run_text.with_command(now))


async def _objected_to(context: Context) -> list[Counterexample]:
    spec = context.spec
    if not spec.task:
        return await _of_earlier_verifications(context)
    steps = {spec.node.id if spec.node and spec.kind == "node" else None}
    return counterexamples.recall(spec.task, steps | {None} if spec.is_final else steps)


async def _of_earlier_verifications(context: Context) -> list[Counterexample]:
    """Returns those that `verify` has raised against this same work since it last passed."""
    spec, workdir = context.spec, context.workdir
    owner = str(workdir.snapshots.repository.common)
    reviews, _ = await workdir.store.page(KIND, Review, owner=owner, limit=MAX_REVIEWS_SEARCHED)
    work = None, str(workdir.root), spec.base, spec.objective
    changed = {change.path for change in context.change_set.changes}
    found: dict[str, Counterexample] = {}
    later: list[Review] = []
    for review in reviews:
        is_same_work = (review.task_id, review.cwd, review.base, review.objective) == work
        if not is_same_work or changed.isdisjoint(change.path for change in review.changes):
            continue
        if review.accepted_at or (review.verdict == "pass" and review.reviewer):
            break
        run = review.counterexample
        if run and not any(counterexamples.withdraws(each, run) for each in later):
            found[run.command] = found.get(run.command) or Counterexample(run=run)
        later.append(review)
    return list(found.values())[: counterexamples.MAX_PER_STEP][::-1]
