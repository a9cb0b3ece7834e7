"""What goes into a reviewer's evidence packet, so that it has no need to go looking."""

import asyncio
from collections.abc import Sequence
from functools import partial

from waypost_protocol.events import Event
from waypost_protocol.findings import Finding
from waypost_protocol.plans import Criterion
from waypost_protocol.proofs import Proof
from waypost_protocol.tasks import Task
from waypost_server.llm.evidence_packet import (
    MAX_FILE_LIST_CHARS,
    MAX_LOG_ENTRIES,
    EvidencePacket,
    share_out,
)
from waypost_server.reviews.change_set import ROLE_ORDER
from waypost_server.reviews.check_results import describe_result
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence
from waypost_server.reviews.finding_order import ranked
from waypost_server.reviews.integrity import role
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.store import Store
from waypost_server.tasks import proof_text
from waypost_server.tasks.commands import later_words
from waypost_server.tasks.lifecycle import subject
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.red_steps import is_red
from waypost_server.text import bullets, counted

# Together they bound the first request, whatever the size of the change or the log.
MAX_OBJECTIVE_CHARS = 8_000
MAX_CRITERIA_CHARS = 20_000
MAX_PLAN_CHARS = 10_000
MAX_CHECKS_CHARS = 6_000
MAX_FINDINGS_CHARS = 10_000
MAX_PROOF_CHARS = 4_000
MAX_DIFF_CHARS = 60_000
MAX_REPORT_CHARS = 4_000

MAX_PROOF_ITEMS = 12
MAX_CRITERIA = 101  # the objective, and the longest checklist

RED_STEP = (
    "This step is to add tests that fail, and at most empty stubs. Later steps write the code, and "
    "cannot edit the tests. So a check that fails, as expected, is no fault here: judge whether "
    "the tests ask for the right behaviour."
)


def judged_criteria(spec: ReviewSpec) -> Sequence[Criterion]:
    """Returns those that the reviewer rules on. The rest keep what their checks said."""
    if spec.kind == "plan":
        text = "The plan covers the whole objective, in an order that can work."
        return [Criterion(id="plan", text=text)]
    return spec.criteria[:MAX_CRITERIA]


def unasked_fields(spec: ReviewSpec, evidence: Evidence) -> list[str]:
    """Returns the fields of a ruling for which this review has no use."""
    is_asked = {
        "criteria": bool(judged_criteria(spec)),
        "invariants": spec.kind == "progress",
        "legitimate": any(finding.blocking for finding in evidence.waivable),
    }
    return [name for name, asked in is_asked.items() if not asked]


def add_objective(packet: EvidencePacket, objective: str) -> None:
    packet.add("objective", "The objective, in the user's words", objective, MAX_OBJECTIVE_CHARS)


def add_requirements(packet: EvidencePacket, spec: ReviewSpec) -> None:
    task, node = spec.task, spec.node
    if spec.objective:
        add_objective(packet, spec.objective)
    if task and (words := later_words.as_text(task)):
        title = "What the user said later, oldest first. The later word holds"
        packet.add("objective", title, words, 2 * later_words.MAX_CHARS)
    if isinstance(task, TaskRecord) and task.internal.has_landed_before:
        said = "The work on the objective is in the base already. The change is a later repair."
        packet.add("objective", "Earlier work", said, len(said))
    if task and task.planned:
        packet.add("plan", "The plan", _plan_text(task), MAX_PLAN_CHARS)
    if task and task.invariants:
        title = "Invariants, which every step must keep to"
        packet.add("objective", title, "\n".join(task.invariants), 2 * MAX_PLAN_CHARS)
    if node and task and task.planned:
        text = f"{node.title}\n{node.objective or ''}"
        text = f"{RED_STEP}\n\n{text}" if is_red(node) else text
        packet.add("objective", f"The step under review: {node.id}", text, MAX_REPORT_CHARS)
    if criteria := judged_criteria(spec):
        texts = ["the whole objective" if c.text == spec.objective else c.text for c in criteria]
        limits = share_out([len(text) for text in texts], MAX_CRITERIA_CHARS)
        lines = [
            f"{c.id} ({c.source}): {packet.cut(text, limit)}"
            for c, text, limit in zip(criteria, texts, limits, strict=True)
        ]
        packet.add("criteria", "The criteria, by id", "\n".join(lines), 2 * MAX_CRITERIA_CHARS)


def _plan_text(task: Task) -> str:
    criteria = {criterion.id: criterion for criterion in task.criteria}
    lines = []
    for node in task.nodes:
        after = f", after {', '.join(node.depends_on)}" if node.depends_on else ""
        lines.append(f"{node.id} ({node.state}, attempt {node.attempt}{after}): {node.title}")
        lines += ["    [It only adds failing tests, which later steps make pass]"] * is_red(node)
        for criterion in (criteria[id] for id in node.criteria):
            check = f" [check: {criterion.check.run}]" if criterion.check else ""
            lines.append(f"    {criterion.text}{check}")
    return "\n".join(lines) or "There is none yet."


async def add_work(packet: EvidencePacket, context: Context, evidence: Evidence) -> None:
    """Adds what Waypost itself established: checks, the proof, findings and the diff."""
    workdir, base, changes = context.workdir, context.spec.base, context.change_set.changes
    if evidence.checks:
        text = "\n".join(f"`{r.check.run}` {describe_result(r)}" for r in evidence.checks)
        packet.add("check", "Checks that Waypost ran on this tree", text, MAX_CHECKS_CHARS)
    if proof := evidence.proof:
        title = "What Waypost measured by running the checks"
        packet.add("proof", title, _proof_text(proof), MAX_PROOF_CHARS)
    if findings := ranked([*evidence.findings, *evidence.waivable]):
        text = "\n".join(_finding_text(finding, packet) for finding in findings)
        packet.add("findings", "Findings of Waypost's own rules", text, MAX_FINDINGS_CHARS)
    roles = await asyncio.to_thread(lambda: {c.path: role(c.path, ()) for c in changes})
    lines = [f"{change.status} {change.path} ({roles[change.path]})" for change in changes]
    if "test" in roles.values() and "source" not in roles.values():
        lines.insert(0, "Tests changed, and no source file did.")
    text = "\n".join(lines) or "Nothing changed."
    packet.add("files", f"The {counted(len(changes), 'changed file')}", text, MAX_FILE_LIST_CHARS)
    artifacts = sorted(workdir.artifacts)
    tree = await workdir.snapshots.with_files_from(context.tree, base, artifacts)
    by_role = partial(sorted, key=lambda path: ROLE_ORDER.index(role(path, ())))
    await packet.add_diff(base, tree, MAX_DIFF_CHARS, by_role)


def _proof_text(proof: Proof) -> str:
    lists = proof_text.details(proof, MAX_PROOF_ITEMS)
    parts = [f"{name}:\n{bullets(items)}" for name, items in lists.items()]
    return "\n".join([f"Level: {proof.level}", proof.summary, *parts])


def _finding_text(finding: Finding, packet: EvidencePacket) -> str:
    label = f"BLOCKING {finding.id}" if finding.blocking else "note"
    place = f" {finding.path}:{finding.line or 1}" if finding.path else ""
    waived = f" {finding.waived}" if finding.waived else ""
    text = f"{label}{place}: {finding.message}{waived}"
    if finding.blocking and finding.evidence:
        text += f"\n{packet.quote(finding.path or '', finding.evidence, 1000)}"
    return text


async def add_agent_account(packet: EvidencePacket, context: Context) -> None:
    """Adds what the agent did and said. Independent mode holds this back until the end."""
    if task := context.spec.task:
        packet.add_log(await task_log(context.workdir.store, task, context.log_cutoff))
    if report := context.spec.report:
        packet.add("report", "The agent's own report: a claim, not proof", report, MAX_REPORT_CHARS)


async def task_log(store: Store, task: Task, cutoff: int | None) -> list[Event]:
    """Returns the latest events of the task and its session that a model may be shown."""
    logs = [await store.latest_events(name, 4 * MAX_LOG_ENTRIES) for name in _subjects(task)]
    return [event for log in logs for event in log if may_be_shown(event, task, cutoff)]


def may_be_shown(event: Event, task: Task, cutoff: int | None) -> bool:
    # What the guard holds has not reached the agent, and must not reach it through a verdict.
    held = event.kind.startswith("guard/") or event.data.get("decision") == "hold"
    routine = event.kind.startswith("review/") or event.kind == "task/spent"
    in_time = event.at >= task.created_at and event.seq <= (cutoff or event.seq)
    return event.subject in _subjects(task) and in_time and not held and not routine


def _subjects(task: Task) -> list[str]:
    return [subject(task.id), *([f"session:{task.session_id}"] if task.session_id else [])]
