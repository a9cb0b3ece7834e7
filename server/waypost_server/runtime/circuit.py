"""Notices an agent going round in circles, as a pure fold over its finished calls.

A loop is the same action getting the same answer, close together, with nothing new between. All
three parts matter: healthy agents repeat a look many times with work between, rerun a failing test
after each edit, and wait on slow jobs. When in doubt the circuit is silent, so any call that might
have changed something is taken to have done so.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from waypost_protocol.base import Model
from waypost_protocol.tools import Tool, ToolStatus
from waypost_server.runtime import failures
from waypost_server.runtime.observations import Nature, Observation, observe, only_sleeps

WINDOW = 24
"""Calls that are remembered. Repeats further apart than this are no loop."""

FAILURES = 3
"""Two identical failures are as common in runs that succeed as in those that do not."""
NEARBY = 10
"""The calls within which those failures must fall."""
REJECTED_EDITS = 5
"""More than `FAILURES`, since an agent that varies its edit is still trying something."""
ROUNDS = 3
REPEATED_EDITS = 3
REPEATED_READS = 5
"""A look is cheap, and healthy agents do take the same one three times running."""
STALE_CALLS = 10
"""Going back over a few earlier calls is how finished work gets checked."""

PATIENT_SECONDS = 20
"""Looking again after this long is waiting."""
FASTEST_CALL_SECONDS = 0.5
"""No model issues calls faster. If they arrive so, the times are a replay's and say nothing."""
TIMED_POLLS = 15
UNTIMED_POLLS = 20
UNTIMED_WAITING_POLLS = 40
"""Polls that each waited a little, for a time that is not known, are the least certain."""
_POLLED_AT_ONCE = 4


class Step(NamedTuple):
    """A remembered call. A tuple, so that it is stored as a short JSON array."""

    call: str
    outcome: str
    nature: Nature
    failed: bool
    changed: bool
    """It may have changed something, and did not merely do the last change again."""
    at: float | None
    slept: float
    waited: float
    """Both include any bare `sleep` just before it."""
    streak: int = 1
    """Times running that it was repeated without patience and without news."""
    timed: bool = True
    """Whether the times of that streak can be real."""
    patient: bool = False
    """Whether it repeats a call after a proper wait."""
    stale: bool = False
    """Whether it repeats a remembered call, result and all."""


class Circuit(Model):
    """One session's state. It must outlive compaction, which is itself a cause of loops."""

    steps: tuple[Step, ...] = ()
    told: tuple[str, ...] = ()
    """The outcomes in loops that have had their notice."""
    slept: float = 0
    """Seconds of bare `sleep` since the last step."""


class _Loop(NamedTuple):
    length: int
    """How many of the last steps it spans."""
    fact: str


def after_call(
    circuit: Circuit,
    tool: Tool,
    status: ToolStatus,
    exit_code: int | None = None,
    output: str | None = None,
    at: datetime | None = None,
    cwd: str = ".",
    seen: Observation | None = None,
) -> tuple[Circuit, str | None]:
    """The state after a call that ran, and a notice if that call makes a loop certain.

    `seen` spares a second reading of the output, where the caller has made one.
    """
    output = output or ""
    if status == "interrupted" or (status == "error" and failures.was_declined(output)):
        return after_outside_change(circuit), None
    seen = seen or observe(tool, status, exit_code, output, cwd)
    if seen.nature == "watches" and only_sleeps(tool):
        return circuit.model_copy(update={"slept": circuit.slept + seen.slept}), None

    step = _step(circuit, seen, at.timestamp() if at else None)
    steps = (*circuit.steps[1 - WINDOW :], step)
    told = _still_told(circuit, step)
    notice = None
    if step.outcome not in told and (step.stale or step.failed) and (loop := _loop(steps, tool)):
        told = tuple(dict.fromkeys((*told, *(each.outcome for each in steps[-loop.length :]))))
        notice = loop.fact
    return circuit.model_copy(update={"steps": steps, "told": told, "slept": 0}), notice


def after_outside_change(circuit: Circuit) -> Circuit:
    """A person spoke, or something changed that no call shows: a repeat may now end differently.

    Neither compaction nor a prompt that a machine wrote is such a change.
    """
    return Circuit() if circuit.steps or circuit.slept else circuit


def unchanged_failures(circuit: Circuit, identity: str) -> int:
    """How often the call with this `call_identity` has failed as it last did, to no purpose.

    Its success, another failure shape, a possible change or a wait starts the count again.
    """
    return 0 if circuit.slept else len(_failures(circuit.steps, identity))


def _step(circuit: Circuit, seen: Observation, at: float | None) -> Step:
    steps = circuit.steps
    back = next(
        (
            distance
            for distance, other in enumerate(reversed(steps), 1)
            if other.call == seen.call and other.outcome == seen.outcome
        ),
        0,
    )
    slept, waited = seen.slept + circuit.slept, seen.waited + circuit.slept
    changed, streak, timed, patient = seen.may_change, 1, True, False
    if back:
        last, between = steps[-back], steps[len(steps) - back + 1 :]
        changed = changed and any(other.changed for other in between)
        gap = -1 if at is None or last.at is None else at - last.at
        least = max(FASTEST_CALL_SECONDS * back, 0.9 * (slept + sum(s.slept for s in between)))
        real = gap >= least
        pace = gap if real else waited + sum(other.waited for other in between)
        patient = pace >= PATIENT_SECONDS
        idle = last.streak == 1 or all(other.stale for other in between)
        if back <= _POLLED_AT_ONCE and idle and not patient:
            streak, timed = last.streak + 1, last.timed and real
    return Step(
        *(seen.call, seen.outcome, seen.nature, seen.failed, changed, at, slept, waited),
        *(streak, timed, patient, back > 0),
    )


def _still_told(circuit: Circuit, step: Step) -> tuple[str, ...]:
    """A loop is over once something new is changed, its call ends otherwise, or it is forgotten."""
    if not circuit.told or (step.changed and not step.stale):
        return ()
    live = {
        other.outcome
        for other in circuit.steps[1 - WINDOW :]
        if step.stale or other.call != step.call
    }
    return tuple(outcome for outcome in circuit.told if outcome in live)


def _loop(steps: Sequence[Step], tool: Tool) -> _Loop | None:
    for rule in (_same_failure, _rejected_edits, _same_answer, _cycle, _circling):
        if loop := rule(steps):
            return loop._replace(fact=loop.fact.format(call=label_of(tool)))
    return None


def _failures(steps: Sequence[Step], call: str) -> list[int]:
    """How far back each of a call's unchanged failures lies, nearest first."""
    found: list[int] = []
    outcome = None
    for distance, step in enumerate(reversed(steps), 1):
        if step.call == call:
            if not step.failed or outcome not in (None, step.outcome):
                break
            outcome = step.outcome
            found.append(distance)
            if step.patient and step.nature == "watches":
                break
        if step.changed or step.slept:
            break
    return found


def _same_failure(steps: Sequence[Step]) -> _Loop | None:
    found = _failures(steps[-NEARBY:], steps[-1].call)
    if len(found) < FAILURES:
        return None
    return _Loop(
        found[-1],
        f"{{call}} has failed the same way {len(found)} times, with nothing changed in between.",
    )


def _rejected_edits(steps: Sequence[Step]) -> _Loop | None:
    """Edits that vary, where the error shows that what varies is not the cause."""
    last = steps[-1]
    if last.nature != "edits" or not last.failed:
        return None
    calls: list[str] = []
    span = 0
    for distance, step in enumerate(reversed(steps[-NEARBY:]), 1):
        if step.changed:
            break
        if step.outcome == last.outcome:
            calls.append(step.call)
            span = distance
    # Edits issued together all fail before the model sees one error, but never include a repeat.
    if len(calls) < REJECTED_EDITS or len(set(calls)) == len(calls):
        return None
    return _Loop(span, f"{{call}} has been rejected {len(calls)} times with the same error.")


def _same_answer(steps: Sequence[Step]) -> _Loop | None:
    last = steps[-1]
    limit = {"edits": REPEATED_EDITS, "reads": REPEATED_READS}.get(last.nature)
    if limit and len(steps) >= limit:
        run = steps[-limit:]
        waits = last.nature == "reads" and any(step.slept or step.patient for step in run[1:])
        if _repeats(run, 1) and not waits:
            return _Loop(limit, f"{{call}} has run {limit} times in a row with the same result.")
    untimed = UNTIMED_WAITING_POLLS if last.waited else UNTIMED_POLLS
    if last.streak < (TIMED_POLLS if last.timed else untimed):
        return None
    pace = f", less than {PATIENT_SECONDS} seconds apart" if last.timed else ""
    return _Loop(
        2 * _POLLED_AT_ONCE,
        f"{{call}} has returned the same result {last.streak} times running{pace}.",
    )


def _cycle(steps: Sequence[Step]) -> _Loop | None:
    for period in range(2, len(steps) // ROUNDS + 1):
        if steps[-1].call != steps[-1 - period].call:
            continue
        run = steps[-period * ROUNDS :]
        if _repeats(run, period) and not _repeats(run, 1) and not _waiting(run[period:]):
            return _Loop(
                len(run),
                f"The same {period} calls, ending with {{call}}, have run {ROUNDS} times over "
                "with the same results each time.",
            )
    return None


def _circling(steps: Sequence[Step]) -> _Loop | None:
    """A cycle that keeps no fixed order."""
    run = steps[-STALE_CALLS:]
    if not all(step.stale for step in run) or _repeats(run, 1) or _waiting(run):
        return None
    return _Loop(
        len(steps),
        f"Each of the last {len(run)} calls, ending with {{call}}, repeated a recent call "
        "and got the same result.",
    )


def _repeats(run: Sequence[Step], period: int) -> bool:
    return all(
        (one.call, one.outcome) == (other.call, other.outcome)
        for one, other in zip(run, run[period:], strict=False)
    )


def _waiting(run: Sequence[Step]) -> bool:
    """Whether these repeats may be a watch on something outside, which only its pace can fault."""
    if any(step.nature == "edits" for step in run):
        return False
    # Time alone does not excuse rereading files or failing again: compaction and tests are slow.
    return any(
        step.nature == "watches"
        or step.slept
        or (step.patient and step.nature != "reads" and not any(each.failed for each in run))
        for step in run
    )


def label_of(tool: Tool) -> str:
    """A call in short, between backticks."""
    text = tool.command or " ".join([tool.name, *(tool.paths or ())[:1]])
    # Whole words only: the front half of a secret would get past the redactor.
    words = text[:400].split()
    shown = len(words)
    while shown > 1 and sum(map(len, words[:shown])) + shown > 80:
        shown -= 1
    label = " ".join(words[:shown])
    return f"`{label if len(label) <= 80 else tool.kind}{' ...' if shown < len(words) else ''}`"
