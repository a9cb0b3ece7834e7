"""`review/*`: starting a review without a task, and reading any review."""

from pydantic import Field

from waypost_protocol.base import AbsolutePath, Id, Model, Page, PageParams, Text, WaitMs
from waypost_protocol.checks import CheckOrCommand, Command, InsidePath, NameOfTest
from waypost_protocol.methods.table import ANYONE, HUMAN, Method
from waypost_protocol.proofs import RequiredLevel
from waypost_protocol.reviews import Review, ReviewEvidence
from waypost_protocol.tasks import Task


class VerifyParams(Model):
    cwd: AbsolutePath
    base: Id = "HEAD"
    checks: list[CheckOrCommand] | None = Field(default=None, max_length=100)
    """Absent: those of `.waypost.toml`, which are all that an agent may ask for."""
    reviewer: Id | None = None
    """A name, or `none`. Absent: as configured."""
    reviewer_command: Command | None = None
    """Instead of `reviewer`. It gets each request on standard input, and prints the answer."""
    fresh: bool = False
    """Run every check, even one that has passed on this tree."""
    objective: Text | None = None
    """What the change is meant to do, for the reviewer."""
    independent: bool | None = None
    """Review in independent mode. Absent: as configured."""
    tolerate_failing: bool | None = None
    """Let failures pass that the base had too. Absent: as configured."""
    require: RequiredLevel | None = None
    """Accept no change to code whose proof is below this level. Absent: as configured."""
    must_pass: list[NameOfTest] = Field(default=[], max_length=100)
    """Tests that the checks must run and pass, whatever is tolerated."""
    accept: list[Id] = Field(default=[], max_length=1000)
    """Ids of findings that a person accepts. One that no finding has does nothing."""
    config_from: Id | None = None
    """A revision whose `.waypost.toml` applies in place of the checkout's, and needs no trust."""


class ReviewParams(Model):
    review_id: Id | None = None
    cwd: AbsolutePath | None = None
    """Without `reviewId`: the latest review in this repository."""


class WaitParams(ReviewParams):
    wait_ms: WaitMs = 30_000


class ListParams(PageParams):
    cwd: AbsolutePath | None = None
    """Only this repository's."""


class ReviewList(Page):
    reviews: list[Review]
    """Newest first."""


class OutputParams(Model):
    output_id: Id


class Output(Model):
    text: str
    """Up to 1 MiB, with secrets masked."""


class EvidenceList(Model):
    evidence: list[ReviewEvidence]


class FileParams(ReviewParams):
    path: InsidePath
    """As in the review's `changes`."""


class FileVersions(Model):
    before: str | None = None
    """In the review's `base`, under its old name if it was renamed. Absent: it was not there."""
    after: str | None = None
    """In the review's `tree`. Absent: it was not there."""


class AcceptParams(ReviewParams):
    finding_ids: list[Id] | None = None
    """Absent: every finding that has an id."""


class ReportParams(ReviewParams):
    task_id: Id | None = None
    """With neither id: the latest review in `cwd`, or its task if it has one."""


class Report(Model):
    markdown: str
    task: Task | None = None
    reviews: list[Review]
    """The reviews that the outcome rests on."""


VERIFY = Method(
    "review/verify",
    VerifyParams,
    Review,
    ANYONE,
    "Starts a review of the working tree, and returns at once.",
    ("notFound", "setup", "invalidConfig", "untrusted"),
)
GET = Method("review/get", ReviewParams, Review, ANYONE, "Gives a review.", ("notFound",))
WAIT = Method(
    "review/wait",
    WaitParams,
    Review,
    ANYONE,
    "Gives a review once it has ended, or after `waitMs`.",
    ("notFound",),
)
LIST = Method("review/list", ListParams, ReviewList, ANYONE, "Lists reviews.", ("setup",))
OUTPUT = Method(
    "review/output", OutputParams, Output, ANYONE, "Gives a check's output.", ("notFound",)
)
CANCEL = Method(
    "review/cancel",
    ReviewParams,
    Review,
    HUMAN,
    "Ends a review that `review/verify` started. A task's reviews end when it is paused.",
    ("notFound", "invalidState"),
)
EVIDENCE = Method(
    "review/evidence",
    ReviewParams,
    EvidenceList,
    ANYONE,
    "Gives all that the review's model was shown.",
    ("notFound",),
)
FILE = Method(
    "review/file",
    FileParams,
    FileVersions,
    HUMAN,
    "Gives a text file of up to 1 MiB as it was before and after the reviewed change, unmasked.",
    ("notFound", "setup", "limit"),
)
ACCEPT = Method(
    "review/accept",
    AcceptParams,
    Review,
    HUMAN,
    "Accepts findings, so that they are not raised again in that task, or for that same edit. "
    "`task/accept` accepts a task's work as a whole.",
    ("notFound", "invalidState"),
)
REPORT = Method(
    "review/report",
    ReportParams,
    Report,
    ANYONE,
    "Gives an account of a task or a review, with secrets masked.",
    ("notFound", "setup"),
)
