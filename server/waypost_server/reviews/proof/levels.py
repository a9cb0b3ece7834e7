"""From what the runs have shown to a proof's level and its one line. Pure."""

from collections.abc import Sequence

from waypost_protocol.proofs import LineRange, Mutant, Proof
from waypost_server.reviews.locate_tests import bare_name
from waypost_server.reviews.proof.changed_code import ChangedCode, ChangedStatement
from waypost_server.reviews.proof.coverage import NOT_SEEN, Coverage
from waypost_server.reviews.proof.search import Shown
from waypost_server.text import counted, listed, one_line

MAX_TESTS = 20
MAX_RANGES = 200
MAX_NAME_CHARS = 80
OUT_OF_TIME = "the time for the proof ran out"


def unknown(reason: str) -> Proof:
    return Proof(level="unknown", summary=f"No proof was measured: {reason}", reason=reason)


def conclude(code: ChangedCode, coverages: Sequence[Coverage], shown: Shown) -> Proof:
    """Returns the proof of a change whose checks pass."""
    is_tolerated = any(each.result.tolerated for each in coverages)
    checks = "Checks fail only as before" if is_tolerated else "Checks pass"
    if not code.has_code:
        return Proof(level="noCode", summary=f"{checks}, and no code changed")
    ran = [each for each in code.statements if any(c.ran(each) for c in coverages)]
    unrun = [each for each in code.statements if not any(c.ran(each) for c in coverages)]
    gap = next((each.gap for each in coverages if each.gap and unrun), None)
    proof = Proof(level="unknown", summary="", statements=len(code.statements))
    if not gap and code.statements:
        proof.statements_run = len(ran)
        proof.unrun = _ranges([each for each in unrun if each.probe and each.line])
    proof.mutants_tried, proof.survivors = (
        len(shown.mutants.tried),
        _survivors(ran, coverages, shown),
    )
    total = counted(proof.statements, "changed statement")
    if shown.proving:
        proof.level, proof.tests = "proven", shown.proving[:MAX_TESTS]
        proof.summary = f"Proven: {_failing(shown.proving)} without this change"
        never = sum(1 for each in unrun if each.probe) if not gap else 0
        proof.summary += f"; nothing ran {never} of the {total}" if never else ""
    elif ran:
        proof.level = "exercised"
        proof.reason = shown.obstacle
        share = f"{'at least ' * bool(gap)}{len(ran)} of the {total}" if unrun else _all(len(ran))
        proof.summary = f"{checks}, and ran {share}; {proof.reason or _no_proof(coverages, shown)}"
    elif reason := (gap == NOT_SEEN and shown.obstacle) or gap or _unmeasured(code, unrun):
        proof.reason = reason
        proof.summary = f"{checks}, but what they ran of the change is unknown: {reason}"
    else:
        proof.level = "unexercised"
        share = (
            "did not run the changed statement" if len(unrun) == 1 else f"ran none of the {total}"
        )
        proof.summary = f"{checks}, but {share}"
    return proof


def _all(statements: int) -> str:
    few = {1: "the changed statement", 2: "both changed statements"}
    return few.get(statements, f"all {statements} changed statements")


def _failing(tests: Sequence[str]) -> str:
    names = list(dict.fromkeys(map(bare_name, tests)))
    first = one_line(names[0], MAX_NAME_CHARS)
    first = f'"{first}"' if " " in first else first
    return (
        f"{first} and {counted(len(names) - 1, 'more test')} fail"
        if names[1:]
        else f"{first} fails"
    )


def _no_proof(coverages: Sequence[Coverage], shown: Shown) -> str:
    if not any(each.result.tests for each in coverages):
        return "they name no test that could prove it"
    if shown.lacks_mutants:
        return "no mutant could be made that shows what the new tests check"
    return "no test is shown to depend on the change"


def _unmeasured(code: ChangedCode, unrun: Sequence[ChangedStatement]) -> str | None:
    paths = code.unmeasured + sorted({each.path for each in unrun})
    if code.unmeasured or not any(each.probe for each in unrun):
        return f"Waypost cannot put probes into {listed(code.unmeasured or paths, 2)}"
    return None


def _ranges(statements: Sequence[ChangedStatement]) -> list[LineRange]:
    ranges: list[LineRange] = []
    for each in statements:
        last = ranges[-1] if ranges else None
        if last and last.path == each.path and each.line <= last.end_line + 1:
            last.end_line = max(last.end_line, each.end_line)
        else:
            ranges.append(LineRange(path=each.path, line=each.line, end_line=each.end_line))
    return ranges[:MAX_RANGES]


def _survivors(
    ran: Sequence[ChangedStatement], coverages: Sequence[Coverage], shown: Shown
) -> list[Mutant]:
    """Returns the mutants that survived in every check that runs them."""
    return [
        Mutant(path=each.path, line=each.line, description=each.mutation.description)
        for each in ran
        if each.mutation and shown.mutants.survived[each] == sum(c.ran(each) for c in coverages)
    ]
