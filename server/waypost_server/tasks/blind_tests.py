"""A task's blind tests: when they are due, what is on record of them, and disputes. Pure."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from waypost_protocol.reviews import BlindTestState, Review
from waypost_protocol.tasks import Task
from waypost_server.tasks.commands import controls, later_words
from waypost_server.tasks.lifecycle import FINISH_STEP, Draft, is_conducted
from waypost_server.tasks.marked_lines import Reply, says_none
from waypost_server.tasks.record import BlindTests, StoredBlindTest, TaskRecord
from waypost_server.text import counted, one_line

RULE = "blindTestFailed"
MAX_TRIES = 3
"""Starts of the author for one objective. Only a pause or a restart calls for a second."""
MAX_DISPUTE_CHARS = 800
NONE = "The work goes on without blind tests."
WAY_OUT = (
    "A second agent wrote those tests from the objective alone, and they are not in your files. "
    "To try one, give its file another name. Mend the cause, and not only the cases shown. "
    "If one asks for what the objective does not, leave the code, and add a line to your reply "
    "that starts with `DISPUTE:` and gives its id and why."
)
_ENDS: dict[BlindTestState, str] = {
    "kept": "passed and kept",
    "passed": "passed",
    "failed": "still failing",
    "dropped": "dropped",
    "untried": "not run",
}


def checklist(task: Task) -> list[str]:
    """Returns what the user asked for beside the objective. A plan is no part of that."""
    texts = (c.text for c in task.criteria if not task.planned and c.id != FINISH_STEP)
    return [text for text in texts if text != task.objective]


def requirements_of(task: Task) -> str:
    """Returns a digest of what tests are written from."""
    return hashlib.sha256(repr([task.objective, checklist(task)]).encode()).hexdigest()[:16]


def current(task: Task | None) -> BlindTests | None:
    """Returns the tests for the objective as it is now, written or not."""
    found = task.internal.blind_tests if isinstance(task, TaskRecord) else None
    return found if task and found and found.requirements == requirements_of(task) else None


def are_awaited(task: Task) -> bool:
    """Whether the author has yet to deliver or to fail."""
    return task.blind_tests and (not (found := current(task)) or found.state == "writing")


def may_begin(task: TaskRecord) -> bool:
    """Whether work on the task has begun, so that its base is settled."""
    is_worked_on = task.session_id or (is_conducted(task) and any(n.base for n in task.nodes))
    is_active = task.state == "active" and not task.is_told_to_stop
    return _is_in_review(task) or bool(is_worked_on and is_active)


def must_stop(task: TaskRecord) -> bool:
    """Whether the author is to be ended. A question or a limit lets it finish."""
    is_stopped = task.is_told_to_stop and not _is_in_review(task)  # a person may still submit
    is_paused = task.pause is not None and task.pause.reason == "user"
    return is_stopped or is_paused or task.state in ("complete", "cancelled")


def begin(draft: Draft) -> None:
    """Records a start of the author, or gives up if there have been too many."""
    task = draft.task
    tries = found.tries if (found := current(task)) else 0
    if tries >= MAX_TRIES:
        give_up(draft, f"Their author was interrupted {counted(tries, 'time')}.")
        return
    task.internal.blind_tests = BlindTests(
        requirements=requirements_of(task), tries=tries + 1, words_heard=later_words.count(task)
    )
    draft.record("blindTests", "A second agent is writing blind tests")


def deliver(draft: Draft, files: Mapping[str, str], tests: Sequence[StoredBlindTest]) -> None:
    if found := current(draft.task):
        found.state, found.files, found.tests = "written", dict(files), list(tests)
        draft.record("blindTests", f"The second agent wrote {counted(len(tests), 'blind test')}")
        _warn_if_none_is_left(draft, found)


def give_up(draft: Draft, why: str) -> None:
    task = draft.task
    task.internal.blind_tests = BlindTests(
        requirements=requirements_of(task), state="failed", failure=why
    )
    task.warnings.append(warning := f"{NONE} {why}")
    draft.record("warned", warning)


def record_trial(draft: Draft, base: str, tests: Sequence[StoredBlindTest]) -> None:
    """Records what the tests did on the base."""
    if found := current(draft.task):
        found.tried_on, found.tests = base, list(tests)
        sound = sum(test.is_live for test in tests)
        total = counted(len(tests), "blind test")
        draft.record("blindTests", f"Of {total}, {sound} did on the base as they should")
        _warn_if_none_is_left(draft, found)


def begin_joining(draft: Draft, digests: Mapping[str, str]) -> None:
    """Records the files before they are written, so that they can be removed after a crash."""
    if found := current(draft.task):
        found.joining = dict(digests)
        draft.record("blindTests", "Adding the blind tests that passed, and checking again")


def leave_out_for_hook(draft: Draft) -> None:
    if found := current(draft.task):
        found.is_left_out_for_hook = True


def clear_of_hook(draft: Draft) -> None:
    """Lets them join again, since the hook objects to the work without them too."""
    if (found := current(draft.task)) and found.is_left_out_for_hook:
        found.joined, found.is_left_out_for_hook = [], False


def remember(task: TaskRecord, review: Review) -> None:
    """Keeps how the tests ended in a review that has a verdict."""
    if not (found := current(task)):
        return
    ended = {test.id: test for test in review.blind_tests}
    objected = {finding.id for finding in review.findings if finding.blocking}
    for test in found.tests:
        if outcome := ended.get(test.id):
            test.state, test.reason, test.dispute = outcome.state, outcome.reason, outcome.dispute
            test.is_shown = outcome.name is not None
            test.has_joined |= outcome.state == "kept"
            test.was_objected_to |= test.finding_id in objected
    kept = {test.path for test in review.blind_tests if test.state == "kept"}
    found.joined += [path for path in found.joining if path in kept and path not in found.joined]
    found.joining = {}


def summary(task: Task) -> str | None:
    """Returns one line on how they ended, for the outcome of the task."""
    if not task.blind_tests:
        return None
    found = current(task)
    if found and found.failure and not task.run:  # a run has said why
        return f"No blind tests were run. {found.failure}"
    counts = Counter(test.state for test in found.tests) if found else {}
    parts = [f"{counts[state]} {words}" for state, words in _ENDS.items() if state in counts]
    return f"Blind tests: {', '.join(parts)}" if parts else "No blind tests were run"


def label(test: StoredBlindTest) -> str:
    """Returns how a finding about the test begins."""
    return f"Blind test {test.id}, `{test.name}`,"


def failing(task: Task) -> list[StoredBlindTest]:
    """Returns those for which the work stands objected to."""
    tests = found.tests if (found := current(task)) else []
    return [test for test in tests if test.state == "failed" and test.was_objected_to]


def named_by_person(task: Task) -> list[StoredBlindTest]:
    """Returns those that fail, that no objection has shown, and that the person has spoken of."""
    tests, said = found.tests if (found := current(task)) else [], later_words.as_text(task)
    return [t for t in tests if t.state == "failed" and not t.was_objected_to and _names(said, t)]


def how_to_drop(task: Task, review: Review) -> str:
    """Says how a person drops the tests for which work waits, if nothing else blocks it."""
    if {finding.rule for finding in review.findings if finding.blocking} != {RULE}:
        return ""
    accept = f"`waypost review {review.id} --accept`"
    return f"If it is unfair, {accept} drops it, and `waypost resume {task.id}` goes on. "


def disputes(task: Task, report: str | None) -> dict[str, str]:
    """Returns the reasons on the report's `DISPUTE:` lines, by the id of the failing test.

    A line that names no test is about all that fail, if it has the marker in capitals.
    """
    reply, tests, reasons = Reply(report, WAY_OUT), failing(task), dict[str, str]()
    for at, mark in reply.marked("dispute") if tests else ():
        below = reply.below(at)
        said = re.sub(r"^(b\d+)[*_]+", r"\1", mark.rest) or (reply.lines[below] if below else "")
        named = [test for test in tests if _names(f"{mark.word} {said}", test)]
        is_about_all = mark.is_exact and not re.search(r"\bb\d+\b", f"{mark.word} {said}")
        if not named and (not is_about_all or says_none(said)):
            continue
        if below and mark.rest and not _without_names(said, named):
            said = f"{said} {reply.lines[below]}"
        if mark.separator and said.strip():
            reasons |= dict.fromkeys(
                (t.id for t in named or tests), one_line(said, MAX_DISPUTE_CHARS)
            )
    return reasons


def _is_in_review(task: Task) -> bool:
    return task.state == "reviewing" and any(each.kind != "plan" for each in task.pending_reviews)


def _names(text: str, test: StoredBlindTest) -> bool:
    return re.search(rf"(?<!\w)(?:{test.id}|{re.escape(test.name)})(?!\w)", text) is not None


def _without_names(text: str, tests: Sequence[StoredBlindTest]) -> str:
    for test in tests:
        text = text.replace(test.name, "").replace(test.id, "")
    return re.sub(r"\W", "", text)


def _warn_if_none_is_left(draft: Draft, found: BlindTests) -> None:
    if all(test.state == "dropped" for test in found.tests):
        reasons = " ".join(dict.fromkeys(test.reason or "" for test in found.tests))
        controls.warn(draft, f"{NONE} Each one was dropped: {reasons}")
