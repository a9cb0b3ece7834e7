"""What goes into a reviewer's evidence packet, so that it has no need to go looking."""

import asyncio
from collections.abc import Sequence
from functools import partial

from waypost_protocol.findings import Finding
from waypost_protocol.plans import Criterion
from waypost_protocol.words import step_name
from waypost_server.llm.evidence_packet import (
    MAX_FILE_LIST_CHARS,
    PART_OVERHEAD_CHARS,
    EvidencePacket,
    share_out,
)
from waypost_server.reviews.change_set import ROLE_ORDER
from waypost_server.reviews.context import Context
from waypost_server.reviews.evidence import Evidence
from waypost_server.reviews.finding_order import ranked
from waypost_server.reviews.integrity import Role, role
from waypost_server.reviews.reviewer import evidence_text
from waypost_server.reviews.reviewer.function_finders import finder_for
from waypost_server.reviews.reviewer.task_log import TaskLog
from waypost_server.reviews.reviewer.tool_versions import tool_versions
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks import blind_tests
from waypost_server.tasks.commands import later_words
from waypost_server.tasks.record import TaskRecord
from waypost_server.tasks.red_steps import is_red
from waypost_server.text import counted

# Together they bound the first request, whatever the size of the change or the log.
MAX_OBJECTIVE_CHARS = 8_000
MAX_CRITERIA_CHARS = 20_000
MAX_PLAN_CHARS = 10_000
MAX_CHECKS_CHARS = 6_000
MAX_FINDINGS_CHARS = 10_000
MAX_PROOF_CHARS = 4_000
MAX_DIFF_CHARS = 60_000
MAX_REPORT_CHARS = 4_000
MAX_FINDING_EVIDENCE_CHARS = 1_000
MAX_BLIND_TEST_CHARS = 6_000

MAX_BLIND_TESTS = 12
MAX_CRITERIA = 101  # the objective, and the longest checklist

ROLE_WORDS: dict[Role, str] = {
    "source": "source",
    "test": "test",
    "test_config": "test configuration",
    "other": "other",
}
SOURCE_WORDS = {"user": "user", "project": "project", "implementation": "planner"}
"""Who asked for a criterion."""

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
        packet.add("plan", "The plan", evidence_text.of_plan(task), MAX_PLAN_CHARS)
    if task and task.invariants:
        title = "Invariants, which every step must keep to"
        packet.add("objective", title, "\n".join(task.invariants), 2 * MAX_PLAN_CHARS)
    if node and task and task.planned:
        text = f"{node.title}\n{node.objective or ''}"
        text = f"{RED_STEP}\n\n{text}" if is_red(node) else text
        packet.add(
            "objective", f"The step under review: {step_name(node.id)}", text, MAX_REPORT_CHARS
        )
    if criteria := judged_criteria(spec):
        texts = ["the whole objective" if c.text == spec.objective else c.text for c in criteria]
        limits = share_out([len(text) for text in texts], MAX_CRITERIA_CHARS)
        lines = [
            f"{c.id} ({SOURCE_WORDS[c.source]}): {packet.cut(text, limit)}"
            for c, text, limit in zip(criteria, texts, limits, strict=True)
        ]
        packet.add("criteria", "The criteria, by id", "\n".join(lines), 2 * MAX_CRITERIA_CHARS)


async def add_work(packet: EvidencePacket, context: Context, evidence: Evidence) -> None:
    """Adds what Waypost itself established: checks, the proof, findings and the diff."""
    workdir, base, changes = context.workdir, context.spec.base, context.change_set.changes
    await _add_checks(packet, context, evidence)
    if proof := evidence.proof:
        text = _fitted(packet, evidence_text.of_proof(proof), MAX_PROOF_CHARS)
        packet.add("proof", "What Waypost measured by running the checks", text, MAX_PROOF_CHARS)
    add_findings(packet, [*evidence.findings, *evidence.waivable])
    roles = await asyncio.to_thread(lambda: {c.path: role(c.path, ()) for c in changes})
    lines = [f"{c.status} {c.path} ({ROLE_WORDS[roles[c.path]]})" for c in changes]
    if "test" in roles.values() and "source" not in roles.values():
        lines.insert(0, "Tests changed, and no source file did.")
    text = "\n".join(lines) or "Nothing changed."
    packet.add("files", f"The {counted(len(changes), 'changed file')}", text, MAX_FILE_LIST_CHARS)
    artifacts = sorted(workdir.artifacts)
    tree = await workdir.snapshots.with_files_from(context.tree, base, artifacts)
    by_role = partial(sorted, key=lambda path: ROLE_ORDER.index(role(path, ())))
    if task := context.spec.task:
        await packet.withhold_renamed(task.base.tree, base)
    await packet.add_diff(base, tree, MAX_DIFF_CHARS, by_role, finder_for)


async def _add_checks(packet: EvidencePacket, context: Context, evidence: Evidence) -> None:
    if not evidence.checks:
        return
    text = _fitted(packet, list(map(evidence_text.of_check, evidence.checks)), MAX_CHECKS_CHARS)
    packet.add("check", "Checks that Waypost ran on this change", text, MAX_CHECKS_CHARS)
    ran = [result.check for result in evidence.checks if result.status != "notNeeded"]
    root, env = context.workdir.root, context.workdir.env
    if versions := await tool_versions(ran, root, env, context.reviewers.processes):
        title = "Versions of the checks' tools, as installed in the project or on the PATH"
        packet.add("tools", title, ", ".join(versions), MAX_CHECKS_CHARS)


def add_findings(packet: EvidencePacket, findings: Sequence[Finding]) -> None:
    """Adds the findings. A failing blind test is an item of its own, to be read whole."""
    findings = ranked(findings)
    tests = [f for f in findings if f.blocking and f.rule == blind_tests.RULE][:MAX_BLIND_TESTS]
    if others := [finding for finding in findings if finding not in tests]:
        # A pass has to name each finding that blocks, so their evidence gives way first.
        heads = sum(len(_finding_head(f)) + PART_OVERHEAD_CHARS for f in others if f.blocking)
        sizes = [
            min(len(f.evidence or ""), MAX_FINDING_EVIDENCE_CHARS) * f.blocking for f in others
        ]
        limits = share_out(sizes, max(MAX_FINDINGS_CHARS - heads, 0))
        text = "\n".join(_finding_text(f, packet, n) for f, n in zip(others, limits, strict=True))
        packet.add("findings", "Findings of Waypost's own rules", text, MAX_FINDINGS_CHARS)
    for test in tests:
        limit = MAX_BLIND_TEST_CHARS + MAX_FINDING_EVIDENCE_CHARS  # masks may lengthen it
        text = _finding_text(test, packet, limit)
        title = f"A failing test by another agent: {test.id}"
        packet.add("findings", title, text, limit + MAX_FINDING_EVIDENCE_CHARS)


def _finding_head(finding: Finding) -> str:
    label = f"BLOCKING {finding.id}" if finding.blocking else "note"
    place = f" {finding.path}:{finding.line or 1}" if finding.path else ""
    waived = f" {finding.waived}" if finding.waived else ""
    return f"{label}{place}: {finding.message}{waived}"


def _finding_text(finding: Finding, packet: EvidencePacket, evidence_chars: int) -> str:
    text = _finding_head(finding)
    if finding.evidence and evidence_chars:
        text += f"\n{packet.quote(finding.path or '', finding.evidence, evidence_chars)}"
    return text


def _fitted(packet: EvidencePacket, parts: Sequence[str], total: int) -> str:
    """Joins the parts, with long ones cut alike, so that none crowds out another."""
    room = max(total - PART_OVERHEAD_CHARS * len(parts), total // 2)
    limits = share_out([len(part) for part in parts], room)
    return "\n".join(packet.cut(part, n) for part, n in zip(parts, limits, strict=True))


async def add_agent_account(packet: EvidencePacket, context: Context) -> None:
    """Adds what the agent did and said. Independent mode holds this back until the end."""
    if task := context.spec.task:
        packet.add_log(await TaskLog(context.workdir.store, task, context.log_cutoff).latest())
    if report := context.spec.report:
        packet.add("report", "The agent's own report: a claim, not proof", report, MAX_REPORT_CHARS)
