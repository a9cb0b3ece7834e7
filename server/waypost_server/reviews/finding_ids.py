"""Gives findings their ids, which are the same on any machine for the same edit. Pure.

An id is two digests. The short one stands for the place: the rule, the file and the line's text.
The long one covers that and the edits on which the finding rests. People keep ids in pull
requests, so nothing here may change what an id comes to, and no message goes into one.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from waypost_protocol.findings import Finding
from waypost_server.reviews import integrity
from waypost_server.reviews.change_set import paths_of
from waypost_server.reviews.edited_lines import digest, edit_digest, line_keys
from waypost_server.reviews.integrity import FileChange
from waypost_server.reviews.integrity.loosened import may_loosen

PLACE_DIGITS, EDIT_DIGITS = 8, 32
# These name one file, and were found by undoing the edits to all the tests.
_ABOUT_ALL_TESTS = ("failingTestEdited", "testMadeLenient", "failureHidden")
# Their line stands for the whole file, or is one of several, or counts in an earlier attempt.
_ABOUT_NO_LINE = (*_ABOUT_ALL_TESTS, "fileUnread", "failingTestDropped")


def with_ids(
    findings: Sequence[Finding], files: Sequence[FileChange], unread: Mapping[str, str]
) -> list[Finding]:
    """Gives an id to each finding that blocks and has none.

    `unread` has digests for files with no content.
    """
    by_path = {path: file for file in files for path in paths_of([file])}
    keys_of = cache(line_keys)

    @cache
    def edit_of(file: FileChange) -> str:
        return digest(file.old_path, unread.get(file.path) or edit_digest(file.before, file.after))

    @cache
    def edits_under(rule: str, path: str | None) -> str:
        own = by_path.get(path or "")
        causes = [file for file in files if not own or file is own or _contributes(rule, file)]
        return digest(sorted((file.path, edit_of(file)) for file in causes))

    identified = []
    messages: defaultdict[str, list[str]] = defaultdict(list)
    for finding in findings:
        if finding.blocking and not finding.id:
            content = _content_pointed_at(finding, by_path.get(finding.path or ""))
            place = digest(finding.rule, finding.path, keys_of(content).get(finding.line or 0))
            # Different findings in one place are told apart by their order.
            if finding.message not in messages[place]:
                messages[place].append(finding.message)
            nth = messages[place].index(finding.message)
            whole = digest(place, nth, edits_under(finding.rule, finding.path))
            id = f"f-{place[:PLACE_DIGITS]}{whole[:EDIT_DIGITS]}"
            finding = finding.model_copy(update={"id": id})
        identified.append(finding)
    return identified


def place_of(id: str | None) -> str:
    """Returns the part of an id that further edits to the file leave as it is."""
    return (id or "")[: len("f-") + PLACE_DIGITS]


def _contributes(rule: str, file: FileChange) -> bool:
    """Whether a finding of this rule may rest on this file, though it names another."""
    if rule == "checkLoosened":
        return may_loosen(file)
    if rule not in _ABOUT_ALL_TESTS:
        return False
    # With no commands, since another machine may run other checks.
    role = integrity.role(file.old_path or file.path, ())
    return role == "test_config" or (role == "test" and file.before is not None)


def _content_pointed_at(finding: Finding, file: FileChange | None) -> bytes:
    """Returns the version of the file in which the finding's line counts, if there is one."""
    if file and finding.rule == "testRemoved":
        return file.before or b""
    return (file.after or b"") if file and finding.rule not in _ABOUT_NO_LINE else b""
