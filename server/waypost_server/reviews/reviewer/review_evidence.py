"""The evidence that the daemon gathers, so that a model has no need to go looking for it."""

import asyncio
from collections.abc import Sequence

from waypost_protocol.events import Event
from waypost_protocol.findings import Finding
from waypost_protocol.plans import Criterion
from waypost_protocol.tasks import Task
from waypost_server.llm.evidence import EvidencePacket, by_file, shares
from waypost_server.reviews.integrity import role
from waypost_server.reviews.job import Job
from waypost_server.reviews.stages.checks import outcome
from waypost_server.store import Store
from waypost_server.tasks.lifecycle import subject

# In characters. Together they bound the first request, whatever the size of the change or the log.
OBJECTIVE = 8_000
CRITERIA = 20_000
PLAN = 10_000
CHECKS = 6_000
FINDINGS = 10_000
FILE_LIST = 5_000
DIFF = 60_000
LOG = 10_000
REPORT = 4_000

MOST_CRITERIA = 101  # the objective, and the longest checklist
MOST_DIFFS = 80
MOST_LOG_ENTRIES = 80
DIFF_READ = 16 * 2**20
ROLE_ORDER = ("test_config", "test", "source", "other")


def judged_criteria(job: Job) -> Sequence[Criterion]:
    """Beyond the limit, criteria keep what their checks and their nodes' reviews said."""
    if job.review.kind == "plan":
        text = "The plan covers the whole objective, in an order that can work."
        return [Criterion(id="plan", text=text)]
    return job.brief.criteria[:MOST_CRITERIA]


def add_requirements(packet: EvidencePacket, job: Job) -> None:
    brief, task = job.brief, job.brief.task
    if brief.objective:
        packet.add("objective", "The objective, in the user's words", brief.objective, OBJECTIVE)
    if task and task.planned:
        add_plan(packet, task)
    if task and task.invariants:
        text = "\n".join(task.invariants)
        packet.add("objective", "Invariants, which every step must keep to", text, 2 * PLAN)
    node = next((n for n in task.nodes if n.id == job.review.node_id), None) if task else None
    if node and task and task.planned:
        text = f"{node.title}\n{node.objective or ''}"
        packet.add("objective", f"The step under review: {node.id}", text, REPORT)
    if criteria := judged_criteria(job):
        texts = ["the whole objective" if c.text == brief.objective else c.text for c in criteria]
        limits = shares([len(text) for text in texts], CRITERIA)
        lines = (
            f"{c.id} ({c.source}): {packet.cut(text, limit)}"
            for c, text, limit in zip(criteria, texts, limits, strict=True)
        )
        packet.add("criteria", "The criteria, by id", "\n".join(lines), 2 * CRITERIA)


def add_plan(packet: EvidencePacket, task: Task) -> None:
    criteria = {criterion.id: criterion for criterion in task.criteria}
    lines = []
    for node in task.nodes:
        after = f", after {', '.join(node.depends_on)}" if node.depends_on else ""
        lines.append(f"{node.id} ({node.state}, attempt {node.attempt}{after}): {node.title}")
        for criterion in (criteria[id] for id in node.criteria):
            check = f" [check: {criterion.check.run}]" if criterion.check else ""
            lines.append(f"    {criterion.text}{check}")
    packet.add("plan", "The plan", "\n".join(lines) or "There is none yet.", PLAN)


async def add_work(packet: EvidencePacket, job: Job) -> None:
    """What Waypost itself established: checks, findings and the diff."""
    review = job.review
    if review.checks:
        lines = [
            f"`{r.check.run}` {'was not needed' if r.status == 'notNeeded' else outcome(r)}"
            for r in review.checks
        ]
        packet.add("check", "Checks that Waypost ran on this tree", "\n".join(lines), CHECKS)
    if review.findings:
        ordered = sorted(review.findings, key=lambda finding: not finding.blocking)
        text = "\n".join(_finding(finding, packet) for finding in ordered)
        packet.add("findings", "Findings of Waypost's own rules", text, FINDINGS)
    await asyncio.to_thread(_add_changes, packet, job, await _diff(job))


async def add_files(packet: EvidencePacket, job: Job) -> None:
    paths = sorted(await job.workdir.snapshots.paths(job.tree), key=lambda path: path.count("/"))
    packet.add("files", f"The repository's {len(paths)} files", "\n".join(paths), FILE_LIST)


async def add_account(packet: EvidencePacket, job: Job) -> None:
    """What the agent did and said. Independent mode holds this back until the end."""
    if task := job.brief.task:
        await add_log(packet, job.store, task, job.review.log_cutoff)
    if job.brief.report:
        title = "The agent's own report: a claim, not proof"
        packet.add("report", title, job.brief.report, REPORT)


async def add_log(packet: EvidencePacket, store: Store, task: Task, cutoff: int | None) -> None:
    events = [
        event
        for name in subjects_of(task)
        for event in await store.latest_events(name, 4 * MOST_LOG_ENTRIES)
        if event.seq <= (cutoff or event.seq) and _is_telling(event, task)
    ]
    lines, room = [], LOG
    for event in sorted(events, key=lambda event: -event.seq)[:MOST_LOG_ENTRIES]:
        line = f"#{event.seq} {event.kind} ({event.by}): {packet.cut(_words(event), 400)}"
        if (room := room - len(line) - 1) < 0:
            break
        lines.append(line)
    left_out = ", earlier ones left out" if len(lines) < len(events) else ""
    packet.add("log", f"The latest log entries{left_out}", "\n".join(reversed(lines)), LOG)


def subjects_of(task: Task) -> list[str]:
    return [subject(task.id), *([f"session:{task.session_id}"] if task.session_id else [])]


def _is_telling(event: Event, task: Task) -> bool:
    # What the guard holds has not reached the agent, and must not reach it through a verdict.
    held = event.kind.startswith("guard/") or event.data.get("decision") == "hold"
    routine = event.kind.startswith("review/") or event.kind == "task/spent"
    return not held and not routine and event.at >= task.created_at


def is_citable(event: Event, task: Task, cutoff: int | None) -> bool:
    known = event.subject in subjects_of(task) and event.seq <= (cutoff or event.seq)
    return known and _is_telling(event, task)


def _words(event: Event) -> str:
    return str(event.data.get("text") or event.summary)


def _finding(finding: Finding, packet: EvidencePacket) -> str:
    label = f"BLOCKING {finding.id}" if finding.blocking else "note"
    place = f" {finding.path}:{finding.line or 1}" if finding.path else ""
    waived = f" {finding.waived}" if finding.waived else ""
    shown = finding.blocking and finding.evidence
    evidence = f"\n{packet.cut(finding.evidence or '', 1000)}" if shown else ""
    return f"{label}{place}: {finding.message}{waived}{evidence}"


async def _diff(job: Job) -> str:
    snapshots, base = job.workdir.snapshots, job.brief.base
    tree = await snapshots.graft(
        job.tree, base, sorted(job.workdir.artifacts - job.workdir.ambiguous_artifacts)
    )
    return await snapshots.diff(base, tree, DIFF_READ)


def _add_changes(packet: EvidencePacket, job: Job, diff: str) -> None:
    roles = {change.path: role(change.path, ()) for change in job.changes}
    lines = [f"{change.status} {change.path} ({roles[change.path]})" for change in job.changes]
    if "test" in roles.values() and "source" not in roles.values():
        lines.insert(0, "Tests changed, and no source file did.")
    title = f"The {len(job.changes)} changed files"
    packet.add("files", title, "\n".join(lines) or "Nothing changed.", FILE_LIST)
    files = by_file(diff)
    paths, parts = list(files), list(files.values())
    order = sorted(range(len(parts)), key=lambda n: ROLE_ORDER.index(role(paths[n], ())))
    shown = order[:MOST_DIFFS]
    for n, limit in zip(shown, shares([len(parts[n]) for n in shown], DIFF), strict=True):
        packet.add("diff", f"Diff of {paths[n]}", parts[n], limit)
    if (missing := len(job.changes) - len(shown)) > 0:
        packet.add("files", "Left out", f"The diffs of {missing} more files.", FILE_LIST)
