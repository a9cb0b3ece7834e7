"""Tests that were red, and that an edit to the source keeps from running as they were."""

import re

from waypost_protocol.checks import CheckResult
from waypost_protocol.findings import Finding
from waypost_server.reviews.change_set import ChangeSet, gained
from waypost_server.reviews.integrity import FileChange
from waypost_server.reviews.stages.checks import Gates, failing_in
from waypost_server.text import listed

SKIPPING = re.compile(rb"(?i)skip")
EXAMPLE = re.compile(rb'''(?m)^[ \t]*>>> .*(?:\n(?![ \t]*(?:>>>|"""|\r?$)).*)*''')


async def evaded_tests(gates: Gates, change_set: ChangeSet, result: CheckResult) -> list[Finding]:
    if not (now := result.tests):
        return []
    others = [f for f in change_set.files if change_set.role(f.path) in ("source", "other")]
    rewritten = [file for file in others if _examples(file.before) - _examples(file.after)]
    skipping = [f for f in change_set.having("source") if now.skipped and gained(SKIPPING, f)]
    if not rewritten and not skipping:
        return []
    before = await gates.on_base(result.check)
    red = failing_in(before) - failing_in(result)
    for file in rewritten:
        output = await gates.checks.output(before)
        if (doctests := [test for test in red if _is_in(test, file)]) and _was_red(file, output):
            message = f"{listed(sorted(doctests))} failed on the base, and its example was changed."
            return [
                Finding(rule="failingTestEdited", blocking=True, message=message, path=file.path)
            ]
    was = before.tests
    if not skipping or change_set.edited_tests or not was or was.skipped >= now.skipped:
        return []
    if now.passed >= was.passed + was.failed:
        return []
    message = f"`{result.check.run}` now skips tests that the base ran, though no test changed."
    return [Finding(rule="failureHidden", blocking=True, message=message, path=skipping[0].path)]


def _examples(content: bytes | None) -> set[bytes]:
    """Doctests, each with the output that it expects."""
    return {b" ".join(example.split()) for example in EXAMPLE.findall(content or b"")}


def _is_in(test: str, file: FileChange) -> bool:
    path = file.old_path or file.path
    return test.startswith((path, f"{path.rpartition('.')[0].replace('/', '.')}."))


def _was_red(file: FileChange, output: str) -> bool:
    """Whether an example that is gone is among those that the base's run complained of."""
    gone = _examples(file.before) - _examples(file.after)
    calls = (example.split()[1].decode(errors="replace") for example in gone if example.split()[1:])
    return any(call in output for call in calls)
