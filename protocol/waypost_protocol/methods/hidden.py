"""`review/hidden`: what is kept from a task's worker, for the person."""

from waypost_protocol.base import Id, Model
from waypost_protocol.checks import Check, CheckResult
from waypost_protocol.methods.table import HUMAN, Method
from waypost_protocol.methods.task import FINDING, TaskParams
from waypost_protocol.reviews import BlindTest


class HiddenParams(TaskParams):
    review_id: Id | None = None
    """In place of the task: give the results of this review, and not the latest."""


class HiddenCheck(Model):
    """A hidden check, and how it ended."""

    check: Check
    result: CheckResult | None = None
    """Absent: it has not run."""
    problem: str | None = None
    """Why it counts as failed, or cannot start. A check that exited with 0 can have one."""
    output: str | None = None
    """Up to 1 MiB, with secrets masked."""


class RevealedBlindTest(BlindTest):
    """A blind test with its name and path, whether or not the worker was shown it."""

    command: str
    """Runs this test alone."""


class Hidden(Model):
    """What is kept from a task's worker."""

    task_id: str
    review_id: str | None = None
    """The review that the results are from. Absent: any result is from before the work began."""
    checks: list[HiddenCheck] = []
    blind_tests: list[RevealedBlindTest] = []
    """As they stand now, whichever review is asked for."""
    blind_test_files: dict[str, str] = {}
    """The text of each, by its path."""


HIDDEN = Method(
    "review/hidden",
    HiddenParams,
    Hidden,
    HUMAN,
    "Gives what is kept from a task's worker, which no other method tells.",
    FINDING,
)
