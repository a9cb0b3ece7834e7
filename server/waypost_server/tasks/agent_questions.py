"""Finds the `QUESTION:` with which an agent stops, and words it for the person. Pure."""

import re
import textwrap
from collections.abc import Iterable

from waypost_protocol.tasks import Pause
from waypost_protocol.words import step_phrase
from waypost_server.tasks.marked_lines import Mark, Reply, says_none
from waypost_server.tasks.record import TaskRecord

MAY_ASK = (
    "If you cannot go on without a decision that only the user can make, stop, and end your reply "
    "with a line that starts with `QUESTION:` and asks it, with any options below that."
)

_ASKS = re.compile(r"[?？؟]")
_OFFERS_CHOICE = re.compile(rf"{_ASKS.pattern}|\bor\b")
_END_OF_CLAUSE = re.compile(r"[.!;]\s|\s[-–—]\s")
_NOTHING = re.compile(
    r"\W*(?:I have |there (?:is|are) )?(?:none|nothing|n/?a|nil|null|no(?: \w+)?? questions?|no)"
    r"(?:(?![-/'’]\w)\s*(?:[^\w\s].*)?"
    r"| (?:at|for|from|needed|so far|remain\w*|right now|to ask|this time)\b.*)",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"<[^>]*>|\W*(?:(?:the|your) question(?: here)?\W*)?", re.IGNORECASE)


def question_in(report: str | None, given: str = "", *, has_worked: bool = False) -> str | None:
    """Returns what the report asks, from its first `QUESTION:` line to any other marker.

    A line that the agent was `given`, or that stands in code, asks nothing. After work, nor does
    `Question:`, which then heads an offer of more.
    """
    reply = Reply(report, given)
    marks = {at: mark for at, mark in reply.marks.items() if reply.setting(at) == "prose"}
    for at, mark in reply.marked("question"):
        if at not in marks or mark.separator != ":" or (has_worked and not mark.is_exact):
            continue
        later = {n: other for n, other in marks.items() if n > at and other.separator}
        end = next((n for n, other in later.items() if _ends_question(other)), None)
        text = "\n".join([mark.rest, *reply.lines[at + 1 : end]]).strip()
        if _is_asked(mark, text.partition("\n")[0]) and not _is_answered(later.values()):
            return text
    return None


def pause_for(task: TaskRecord, steps: Iterable[str]) -> Pause:
    """Returns the pause that puts these steps' questions to the person."""
    asked = (
        f"{f'The agent of {step_phrase(id)}' if task.planned else 'The agent'} asks: {question}"
        for id, question in task.internal.questions.items()
        if id in steps
    )
    return Pause(
        reason="decision",
        message="\n\n".join(asked),
        next=f'`waypost tell "..." --task {task.id}` answers; '
        f"`waypost resume {task.id}` leaves it to the agent.",
    )


def with_answer(questions: Iterable[str], answer: str | None) -> str:
    """Returns the answer beside its questions, which are marked as no words of the person's."""
    quoted = "\n\n".join(textwrap.indent(text, "> ", lambda _: True) for text in questions)
    reply = f"The user answers: {answer}"
    if not answer:
        reply = "The user went on without an answer. The agent is to decide, and say what it chose."
    return f"An agent asked, in its own words:\n{quoted}\n{reply}"


def _is_asked(mark: Mark, first: str) -> bool:
    if _PLACEHOLDER.fullmatch(first) or says_none(_END_OF_CLAUSE.split(first)[0]):
        return False
    if _NOTHING.fullmatch(first) and not _OFFERS_CHOICE.search(first):
        return False
    if mark.is_exact and not mark.is_spoken_of:
        return True
    return bool(_ASKS.search(first)) and not mark.word.islower()


def _is_answered(later: Iterable[Mark]) -> bool:
    """Whether it only heads an account, or recalls what was settled. "Answer: A or B" does not."""
    after = next((mark for mark in later if mark.kind in ("question", "answer")), None)
    if not after or after.kind != "answer" or _PLACEHOLDER.fullmatch(after.rest):
        return False
    return not re.fullmatch(r"\W*\w+\W*(?:, \w+\W*)*(?: or |/)\W*\w+\W*", after.rest)


def _ends_question(mark: Mark) -> bool:
    """Whether the line is for another reader. "Risk: ..." may well belong to an option."""
    return mark.kind in ("commit", "noTest") or mark.word.lower() in ("warning", "warnings")
