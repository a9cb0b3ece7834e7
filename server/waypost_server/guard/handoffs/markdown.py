"""Writes a handoff's note in Markdown, and its evidence for the chat.

Every piece of a user's or an agent's text is in an indented code block, which nothing inside it
can end, and has a budget. The budgets and our own words add up to less than 12,000 characters.
"""

from collections.abc import Sequence

from waypost_protocol.handoffs import Account, EvidenceEntry
from waypost_protocol.methods.guard import Evidence
from waypost_server.guard.handoffs.linked_records import LinkedRecords, record_text
from waypost_server.guard.safe_text import Redact, printable, redacted_prefix
from waypost_server.guard.windows import GuardWindow
from waypost_server.text import counted

_MAX_ORIGIN, _MAX_REQUEST, _MAX_PART, _MAX_CALLS, _MAX_JOBS = 800, 2_400, 700, 2_600, 400
_CUT = "    [cut]"


def handoff_note(
    handoff_id: str,
    window: GuardWindow,
    account: Account,
    linked: LinkedRecords,
    entries: Sequence[EvidenceEntry],
    redact: Redact,
) -> str:
    def block(text: str | None, budget: int) -> str:
        return _code_block(redacted_prefix(text, budget, redact), budget) if text else "Unknown."

    details = {
        "session": window.session_id,
        "ticket": window.binding and window.binding.ticket,
        "folder": window.cwd,
        "about": window.about,
    }
    origin = "\n".join(f"{name}: {value}" for name, value in details.items() if value)
    request = "\n\n".join(record_text(request.source) for request in linked.requests)
    parts = [
        f"# Handoff {handoff_id}",
        "Work that was done in another window. Nothing has been merged or rolled back.",
        block(origin, _MAX_ORIGIN),
        "## Request",
        block(request, _MAX_REQUEST),
        "## The agent's account",
        "These are the agent's own words, unchecked.",
    ]
    for name, text in account:
        parts += [f"### {name.replace('_', ' ').capitalize()}", block(text, _MAX_PART)]
    parts += ["## What the log shows", _call_summary(linked)]
    calls = [
        f"{entry.number}. {'[mixed] ' if entry.mixed else ''}{entry.title} => {record.outcome}"
        for entry, record in zip(entries, linked.records, strict=True)
        if record.kind == "call"
    ]
    if calls:
        parts.append(_code_block("\n".join(calls), _MAX_CALLS))
    if linked.jobs:
        numbers = {id(record): number for number, record in enumerate(linked.records, 1)}
        jobs = (
            f"{job}: {f'ended, see {numbers[id(end)]}' if end else 'unknown, no recorded end'}"
            for job, end in sorted(linked.jobs.items(), key=lambda job: bool(job[1]))
        )
        parts += ["Background jobs:", block("\n".join(jobs), _MAX_JOBS)]
    parts += [
        "## Evidence",
        f"The numbers refer to a frozen manifest of {counted(len(entries), 'record')}. "
        f"Read them in full from the original session: `/guard evidence {handoff_id}`.",
    ]
    return "\n\n".join(parts) + "\n"


def evidence_page(evidence: Evidence, command: str, one_entry: bool) -> str:
    """Returns a page of evidence for the chat. `command` with a cursor gives the next page."""
    lines = [
        f"{entry.number}. {entry.kind}{', mixed' if entry.mixed else ''}: "
        + (entry.title if entry.available else "unavailable: the record is gone or has changed")
        for entry in evidence.entries
    ]
    if one_entry:
        lines.append(printable(evidence.text or ""))
    if evidence.next_cursor is not None:
        lines.append(f"More: {command} {evidence.next_cursor}")
    return "\n".join(lines)


def _call_summary(linked: LinkedRecords) -> str:
    calls = [record for record in linked.records if record.kind == "call"]
    if not calls:
        return "No tool call is linked to the request."
    mixed = sum(record.mixed for record in calls)
    unfinished = sum(record.outcome == "no recorded result" for record in calls)
    return (
        f"Tool calls linked to the request: {len(calls)}. Mixed, having also served another "
        f"request: {mixed}. With no recorded result, and so unknown: {unfinished}."
    )


def _code_block(text: str, budget: int) -> str:
    indented = "\n".join(f"    {line}" for line in printable(text).strip("\n").split("\n"))
    if len(indented) <= budget and len(text) < budget:
        return indented
    return f"{indented[: budget - len(_CUT) - 1].rstrip()}\n{_CUT}"
