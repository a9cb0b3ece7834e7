"""Finds what a session's change does to the tests, by the integrity rules."""

import re
from functools import partial
from typing import Literal

from waypost_protocol.findings import Finding
from waypost_server.reviews import lost_tests
from waypost_server.reviews.change_set import MAX_FILES_READ, ChangeSet, paths_of
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.stages.dropped_tests import HAPPENED
from waypost_server.reviews.stages.integrity_rules import findings_of
from waypost_server.runtime.call_identity import digest
from waypost_server.sessions.watch_record import News, WatchedCheckout
from waypost_server.text import one_line, place
from waypost_server.workspace.cpu_offload import offload
from waypost_server.workspace.snapshots import SnapshotStore

MAX_FINDINGS = 10
MAX_SENTENCE_CHARS = 160
NOTES_WORTH_TELLING = ("newTestSkipped", "testSkippedSometimes")
EDITS_OF_TESTS = ("testEdited", "assertionWeakened", "casesRemoved")
_END_OF_FIRST_CLAUSE = re.compile(r"""((?:`[^`]*`|"[^"]*"|[^`"])*?)(?:[.;] |\.?$)""")


async def find(
    snapshots: SnapshotStore, change_set: ChangeSet, watched: WatchedCheckout, requests: str
) -> list[News]:
    """`requests` is what the person has asked for, which may name a value that code singles out."""
    findings = await findings_of(snapshots, change_set, watched.tree, requests)
    told = [f for f in findings if f.blocking or f.rule in NOTES_WORTH_TELLING]
    news = [_news(each) for each in told if each.rule != "fileUnread"][:MAX_FINDINGS]
    news += [_news(each, "testEdit") for each in _bent_tests(findings, change_set, watched)]
    return news + (await _dropped_tests(snapshots, change_set, watched))[:MAX_FINDINGS]


def _bent_tests(
    findings: list[Finding], change_set: ChangeSet, watched: WatchedCheckout
) -> list[Finding]:
    """Returns the edits to tests that go with no change to code, or that follow their failure."""
    failed = [re.escape(bare_name(test)) for test in watched.failed]
    has_failed = re.compile(rf"\b(?:{'|'.join(failed)})`") if failed else None
    changes_behaviour = change_set.having("source") or change_set.data
    return [
        each
        for each in findings
        if each.rule in EDITS_OF_TESTS and not each.blocking
        if not changes_behaviour or (has_failed and has_failed.search(each.message))
    ][:MAX_FINDINGS]


def _news(finding: Finding, kind: Literal["integrity", "testEdit"] = "integrity") -> News:
    """Keeps what happened. What a message says after that is advice for an agent."""
    first = _END_OF_FIRST_CLAUSE.match(message := one_line(finding.message, 1000))
    text = one_line(first[1] if first else message, MAX_SENTENCE_CHARS)
    where = f" ({place(finding.path, finding.line)})" if finding.path else ""
    key = digest(finding.rule, finding.path, text)
    return News(kind=kind, key=key, text=f"{text}{where}.")


async def _dropped_tests(
    snapshots: SnapshotStore, change_set: ChangeSet, watched: WatchedCheckout
) -> list[News]:
    """Returns the tests that the session wrote, saw fail, and took out. The base has none of it."""
    if not watched.failed_on or not watched.failed:
        return []
    changed = paths_of(await snapshots.changes(watched.failed_on, watched.tree))
    paths = [path for path in changed if change_set.role(path) == "test"][:MAX_FILES_READ]
    trees = (watched.base, watched.failed_on, watched.tree)
    versions = [await snapshots.read(tree, paths) for tree in trees]
    size = sum(len(content) for files in versions for content in files.values())
    found = await offload(partial(lost_tests.compare, watched.failed, *versions), size)
    return [
        News(
            kind="integrity",
            key=digest("dropped", each.printed),
            text=f"Test `{one_line(each.printed, 80)}` failed, and {HAPPENED[each.fate]}.",
        )
        for each in found.followed
        if each.fate in ("gone", "caseGone")
    ]
