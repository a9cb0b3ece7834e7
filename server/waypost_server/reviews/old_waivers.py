"""Recognises what people accepted under release 0.1.0, whose ids were made from a message. Pure."""

import hashlib

from waypost_protocol.findings import Finding
from waypost_protocol.reviews import Review
from waypost_server.reviews.integrity import FileChange


def old_id(finding: Finding, review: Review, file: FileChange | None) -> str:
    """Returns the id that release 0.1.0 would give this finding, so worded, in this review."""
    # The text is that of `repr` in that release, spelt out so that no later class can change it.
    edit = file and (
        f"FileChange(path={file.path!r}, old_path={file.old_path!r}, "
        f"before={file.before!r}, after={file.after!r})"
    )
    scope = repr(review.task_id) if review.task_id else f"({review.repository!r}, {edit})"
    what = f"({scope}, {finding.rule!r}, {finding.path!r}, {finding.message!r})"
    return f"f-{hashlib.sha256(what.encode()).hexdigest()[:12]}"
