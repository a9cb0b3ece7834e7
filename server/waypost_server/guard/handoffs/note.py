"""The Markdown of a handoff.

Every piece of a user's or an agent's text is in an indented code block, which nothing inside it
can end, and has a budget. The budgets and our own words add up to less than `MOST_CHARACTERS`.
"""

from collections.abc import Sequence

from waypost_protocol.handoffs import Account, EvidenceEntry
from waypost_protocol.methods.guard import Evidence
from waypost_server.guard.excerpts import Redact, headline, printable, redacted_start
from waypost_server.guard.handoffs.trail import Trail, text_of
from waypost_server.guard.windows import Window

MOST_CHARACTERS = 12_000

_ORIGIN, _REQUEST, _PART, _CALLS, _JOBS = 800, 2_400, 700, 2_600, 400
_CUT = "    [cut]"


def write(
    handoff_id: str,
    window: Window,
    account: Account,
    trail: Trail,
    entries: Sequence[EvidenceEntry],
    redact: Redact,
) -> str:
    def block(text: str | None, budget: int) -> str:
        return _block(redacted_start(text, budget, redact), budget) if text else "Unknown."

    origin = {
        "session": window.session_id,
        "ticket": window.binding and window.binding.ticket,
        "folder": window.cwd,
        "about": window.about,
    }
    parts = [
        f"# Handoff {handoff_id}",
        "Work that was done in another window. Nothing has been merged or rolled back.",
        block("\n".join(f"{name}: {value}" for name, value in origin.items() if value), _ORIGIN),
        "## Request",
        block("\n\n".join(text_of(request.source) for request in trail.requests), _REQUEST),
        "## The agent's account",
        "These are the agent's own words, unchecked.",
    ]
    for name, text in account:
        parts += [f"### {name.replace('_', ' ').capitalize()}", block(text, _PART)]
    parts += ["## What the log shows", _tally(trail)]
    calls = [
        f"{entry.number}. {'[mixed] ' if entry.mixed else ''}{entry.title} => {step.outcome}"
        for entry, step in zip(entries, trail.steps, strict=True)
        if step.kind == "call"
    ]
    if calls:
        parts.append(_block("\n".join(calls), _CALLS))
    if trail.jobs:
        numbers = {id(step): number for number, step in enumerate(trail.steps, 1)}
        jobs = (
            f"{job}: {f'ended, see {numbers[id(end)]}' if end else 'unknown, no recorded end'}"
            for job, end in sorted(trail.jobs.items(), key=lambda job: bool(job[1]))
        )
        parts += ["Background jobs:", block("\n".join(jobs), _JOBS)]
    parts += [
        "## Evidence",
        f"The numbers refer to a frozen manifest of {len(entries)} records. Read them in full "
        f"from the original session: `/guard evidence {handoff_id}`.",
    ]
    return "\n\n".join(parts) + "\n"


def page(evidence: Evidence, command: str, one_entry: bool) -> str:
    """Evidence as the chat shows it. `command` with a cursor gives the next page."""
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


def title(text: str) -> str:
    return headline(text.strip().partition("\n")[0], 100)


def _tally(trail: Trail) -> str:
    calls = [step for step in trail.steps if step.kind == "call"]
    if not calls:
        return "No tool call is linked to the request."
    mixed = sum(step.mixed for step in calls)
    open_ended = sum(step.outcome == "no recorded result" for step in calls)
    return (
        f"Tool calls linked to the request: {len(calls)}. Mixed, having also served another "
        f"request: {mixed}. With no recorded result, and so unknown: {open_ended}."
    )


def _block(text: str, budget: int) -> str:
    indented = "\n".join(f"    {line}" for line in printable(text).strip("\n").split("\n"))
    if len(indented) <= budget and len(text) < budget:
        return indented
    return f"{indented[: budget - len(_CUT) - 1].rstrip()}\n{_CUT}"
