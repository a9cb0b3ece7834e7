"""What the results of blind tests mean for a review: findings, the proof, and the record. Pure."""

from collections.abc import Collection, Sequence

from waypost_protocol.findings import Finding
from waypost_protocol.proofs import Proof
from waypost_protocol.reviews import BlindTest
from waypost_server.reviews.evidence import EXCUSED, BlindTestResult, Evidence, blocker, note
from waypost_server.reviews.spec import ReviewSpec
from waypost_server.tasks import blind_tests
from waypost_server.tasks.blind_tests import RULE
from waypost_server.tasks.commands import later_words
from waypost_server.tasks.record import BlindTests, StoredBlindTest
from waypost_server.text import counted, paragraphs

MAX_SOURCE_CHARS = 2_800
MAX_OUTPUT_CHARS = 2_000
HOOK_OBJECTS = "A git hook rejected the commit with them."
TOO_LATE = "It did not pass yet when its file was added."
REMOVED = "Its file has been removed from the work."

_ABOUT = {
    "stated": "what the objective states",
    "implied": "a case that the objective implies",
    "existing": "what worked before the change",
}


def finding(test: StoredBlindTest, source: str, output: str, *, has_reviewer: bool) -> Finding:
    """Returns the finding for a test that fails. What is only implied needs a reviewer's word."""
    message = (
        f"{blind_tests.label(test)} fails. Its author says that it is about {_ABOUT[test.kind]}."
    )
    evidence = paragraphs(
        f"{test.path}:\n{_cut(source.strip(), MAX_SOURCE_CHARS)}",
        f"$ {_cut(test.command, 300)}\n{output.strip()}",
        test.dispute and f"The worker disputes it: {test.dispute}",
    )
    if test.kind == "implied" and not has_reviewer:
        return note(RULE, f"{message} No reviewer ruled on whether it is fair.", evidence=evidence)
    return blocker(RULE, message, evidence=evidence, id=test.finding_id)


def question(spec: ReviewSpec, findings: Sequence[Finding], evidence: Evidence) -> str | None:
    """Returns what to ask the person about a failing test, if no reviewer has ruled on it."""
    written = blind_tests.current(spec.task)
    if not spec.task or not written or evidence.ruling:
        return None
    ids = {finding.id for finding in findings if finding.blocking}
    for test in (result.test for result in evidence.blind_tests if result.test.finding_id in ids):
        label = blind_tests.label(test)
        if test.dispute:
            return f"{label} fails, and the agent disputes it: {test.dispute}"
        if test.was_objected_to:
            return f"{label} was sent back once, and still fails."
        if later_words.count(spec.task) > written.words_heard:
            return f"{label} fails, but was written before your latest message."
    return None


def settled(
    results: Sequence[BlindTestResult], findings: Sequence[Finding]
) -> tuple[list[BlindTest], list[Finding]]:
    """Returns the tests' record, and the findings less those of tests that were found unfair."""
    waived = [f for f in findings if f.rule == RULE and f.waived]
    unfair = {
        f.id: (f.waived or "").replace(EXCUSED, "The reviewer finds it unfair:", 1) for f in waived
    }
    record = [
        BlindTest(
            id=test.id,
            kind=test.kind,
            state="dropped" if test.finding_id in unfair else test.state,
            name=test.name if test.is_shown else None,
            path=test.path if test.is_shown else None,
            reason=unfair.get(test.finding_id) or test.reason,
            dispute=test.dispute,
        )
        for test in (result.test for result in results)
    ]
    return record, [f for f in findings if f not in waived]


def after_joining(
    result: BlindTestResult, written: BlindTests, present: Collection[str]
) -> BlindTestResult:
    """Says of a test that passes, and had joined the work, whether it is still `present` there."""
    if result.test.state != "passed" or result.test.path not in written.joined:
        return result
    if written.is_left_out_for_hook:
        return result.now("passed", HOOK_OBJECTS)
    if result.test.path in present:
        return result.now("kept") if result.test.has_joined else result.now("passed", TOO_LATE)
    return result.now("passed", REMOVED)


def with_proof(proof: Proof, results: Sequence[BlindTestResult]) -> Proof:
    """Returns the proof, raised to `proven` by blind tests. It names none that is hidden."""
    proving = [result.test for result in results if result.proves]
    if not proving or proof.level in ("proven", "noCode"):
        return proof
    tests = f"{counted(len(proving), 'blind test')} {'fail' if proving[1:] else 'fails'}"
    return Proof(
        level="proven",
        summary=f"Proven: {tests} without this change",
        tests=[test.name if test.is_shown else f"blind test {test.id}" for test in proving],
        statements=proof.statements,
    )


def _cut(text: str, limit: int) -> str:
    """Keeps both ends: a file's imports, and its test."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 3]}\n[…]\n{text[-2 * limit // 3 :]}"
